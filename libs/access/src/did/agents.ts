import type { Caller } from '#core';
import { isServedBy, parseDid } from './did.js';
import { didCaller, documentUrlOf, type DidSettings } from './settings.js';

/** The caller that a DID would be if it signed a request now. */
export function agentOf(id: string, settings: DidSettings | undefined): Caller | undefined {
  const did = parseDid(id);
  return did && settings && documentUrlOf(did, settings) ? didCaller(id, settings) : undefined;
}

/** The caller that a DID would be here, provided that the endpoint is its own. For claims that came second-hand. */
export function agentAt(id: string, endpoint: string, settings: DidSettings | undefined): Caller | undefined {
  const did = parseDid(id);
  const url = URL.parse(endpoint);
  return did && url && isServedBy(did, url) ? didCaller(id, settings) : undefined;
}
