import { LRUCache } from 'lru-cache';
import type { FetchOptions } from '#outbound';
import type { Fetch } from '../fault.js';

/** The gateway's identity, as far as a client needs it. */
export interface Signer {
  readonly did: string;
  sign(request: { method: string; url: URL; body?: Uint8Array; nonce?: string }): Record<string, string>;
}

/**
 * A fetch that speaks as the gateway: it signs, then shows the token that the signature earned until that is refused.
 * Sending a request again after a 401 is safe, as nothing was done with it.
 */
export function signing(fetch: Fetch, signer: Signer): Fetch {
  // By path as well as origin: agents that share a host must not see each other's tokens.
  const tokens = new LRUCache<string, string>({ max: 1000 });

  return async (resource, given = {}) => {
    const request = new Request(resource, given);
    const { method } = request;
    const url = new URL(request.url);
    const body = request.body ? new Uint8Array(await request.arrayBuffer()) : undefined;
    const signal = given.signal ?? (resource instanceof Request ? resource.signal : undefined);
    const place = url.origin + url.pathname;
    const send = (credentials: Record<string, string>) => {
      const headers = { ...Object.fromEntries(request.headers), ...credentials };
      const options: FetchOptions = { ...given, method, headers, body, signal };
      return fetch(url, options);
    };

    const token = request.headers.has('authorization') ? undefined : tokens.get(place);
    let response = await send(
      token ? { authorization: `Bearer ${token}` } : signer.sign({ method, url, body }),
    );
    if (response.status === 401) {
      tokens.delete(place);
      const nonce = parameter(response, 'www-authenticate', 'nonce');
      if (!token && !nonce) return response;
      await response.body?.cancel();
      response = await send(signer.sign({ method, url, body, nonce }));
    }
    const earned = parameter(response, 'authentication-info', 'access_token');
    if (earned) tokens.set(place, earned);
    return response;
  };
}

function parameter({ headers }: Response, header: string, name: string): string | undefined {
  return new RegExp(`\\b${name}="([!#-[\\]-~]{1,4096})"`).exec(headers.get(header) ?? '')?.[1];
}
