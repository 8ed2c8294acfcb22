import { isIP, type LookupFunction } from 'node:net';
import type { Dispatcher } from 'undici';
import type { Target } from './guard.js';

/** Connections that are dialled only at the addresses given, so a name cannot change between check and use. */
export async function createAgent(
  addressesOf: (target: Target) => Promise<readonly string[]>,
): Promise<Dispatcher> {
  const { Agent, buildConnector } = await import('undici');
  return new Agent({
    // Each exchange has a deadline of its own, and a stream may be quiet for long.
    headersTimeout: 0,
    bodyTimeout: 0,
    connect(target, done) {
      addressesOf(target)
        .then((addresses) => {
          const all = addresses.map((address) => ({ address, family: isIP(address) }));
          const lookup: LookupFunction = (_name, _options, found) => setImmediate(found, null, all);
          buildConnector({ lookup, autoSelectFamily: true })(target, done);
        })
        .catch((error: unknown) => done(error as Error, null));
    },
  });
}
