import { setMaxListeners } from 'node:events';
import { Writable } from 'node:stream';
import { parseJson, rpcError, TercetError, toRpcError, type Gateway } from 'tercet/shell';
import type { Dispatcher } from './dispatcher.js';
import { frames } from './framing.js';
import { BACKLOG, type Line } from './line.js';
import { ASSUMED } from './protocol.js';
import type { Service } from './service.js';
import { newSession } from './sessions.js';

/** Serves one client until its input ends, and then answers what it had already asked. */
export async function serveStdio(
  service: Service,
  dispatcher: Dispatcher,
  gatewayFor: () => Gateway,
): Promise<void> {
  const { stdin, stdout } = process;
  const { limits } = service.site;
  const gone = new AbortController();
  const ending = new AbortController();
  setMaxListeners(0, gone.signal, ending.signal);
  stdout.on('error', () => gone.abort());

  // The command has pointed `stdout.write` at stderr, so that tools cannot write into the protocol.
  const write = (message: string) =>
    new Promise((resolve) => Writable.prototype.write.call(stdout, `${message}\n`, 'utf8', resolve));
  let session = newSession(gatewayFor().caller, ASSUMED, []);

  const newLine = (): Line => ({
    gateway: gatewayFor(),
    session,
    streams: true,
    disconnected: gone.signal,
    signal: ending.signal,
    begin(begun) {
      session = begun;
    },
    send(message) {
      if (stdout.writableLength > BACKLOG) return false;
      void write(JSON.stringify(message));
      return true;
    },
  });

  async function answer(frame: Buffer | undefined): Promise<string | undefined> {
    const line = newLine();
    try {
      if (frame) return (await dispatcher.serve(parseJson(frame, limits), line)).body;
      throw new TercetError(
        'too_large',
        `The message is past the limit of ${limits.body} bytes (limits.body).`,
      );
    } catch (error) {
      return rpcError(null, toRpcError(line.gateway.disclose(error)));
    }
  }

  const pending = new Set<Promise<unknown>>();
  for await (const frame of frames(stdin, limits.body)) {
    if (frame?.every((byte) => byte <= 0x20)) continue;
    const work = answer(frame).then((body) => body && write(body));
    pending.add(work);
    void work.finally(() => pending.delete(work));
  }
  ending.abort();
  await Promise.all(pending);
}
