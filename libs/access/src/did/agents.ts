import type { Caller } from '#core';
import { isServedBy, parseDid } from './did.js';
import { didCaller, type DidSettings } from './settings.js';

/** The caller that a DID would be here, provided that the endpoint is its own. For claims that came second-hand. */
export function agentAt(id: string, endpoint: string, settings: DidSettings | undefined): Caller | undefined {
  const did = parseDid(id);
  const url = URL.parse(endpoint);
  return did && url && isServedBy(did, url) ? didCaller(id, settings) : undefined;
}
