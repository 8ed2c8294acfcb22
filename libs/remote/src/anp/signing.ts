import { LRUCache } from 'lru-cache';
import type { Fetch } from '../fault.js';

/** The gateway's identity, as far as a client needs it. */
export interface Signer {
  readonly did: string;
  sign(request: { method: string; url: URL; body?: Uint8Array; nonce?: string }): Record<string, string>;
}

export interface SigningOptions {
  /** Goes without credentials to a server that takes no DID of ours, in case it is open to anyone. */
  readonly orAnonymously?: boolean;
}

type Credentials = Readonly<Record<string, string>>;

const ANONYMOUS_FOR_MS = 60_000;

/**
 * A fetch that speaks as the gateway: it signs, then shows the token that the signature earned until that is refused.
 * Sending a request again is safe once its credentials have been refused, as nothing was done with it.
 */
export function signing(fetch: Fetch, signer: Signer, { orAnonymously }: SigningOptions = {}): Fetch {
  // By path as well as origin: agents that share a host must not see each other's tokens.
  const remembered = new LRUCache<string, Credentials>({ max: 1000 });

  return async (resource, given = {}) => {
    const request = new Request(resource, { ...given, signal: null });
    const { method } = request;
    const url = new URL(request.url);
    const body = request.body ? new Uint8Array(await request.arrayBuffer()) : undefined;
    const signal = given.signal ?? (resource instanceof Request ? resource.signal : undefined);
    const send = async (credentials: Credentials, refused?: Response) => {
      await refused?.body?.cancel();
      const headers = { ...Object.fromEntries(request.headers), ...credentials };
      return fetch(url, { ...given, method, headers, body, signal });
    };

    const place = url.origin + url.pathname;
    const hasOwn = request.headers.has('authorization');
    const known = hasOwn ? undefined : remembered.get(place);
    let response = await send(known ?? signer.sign({ method, url, body }));
    const nonce = parameter(response, 'www-authenticate', 'nonce');
    if (response.status === 401 && (known ?? nonce)) {
      remembered.delete(place);
      response = await send(signer.sign({ method, url, body, nonce }), response);
    }
    if (orAnonymously && takesNoDidOfOurs(response)) {
      const unsigned = await send({});
      const [kept, dropped] = unsigned.status === 401 ? [response, unsigned] : [unsigned, response];
      await dropped.body?.cancel();
      if (kept === unsigned) remembered.set(place, {}, { ttl: ANONYMOUS_FOR_MS });
      return kept;
    }
    const token = parameter(response, 'authentication-info', 'access_token');
    if (token && !hasOwn) remembered.set(place, { authorization: `Bearer ${token}` });
    return response;
  };
}

/** As opposed to a refusal that may pass, such as when our DID document could not be fetched. */
function takesNoDidOfOurs({ status, headers }: Response): boolean {
  const challenge = headers.get('www-authenticate') ?? '';
  return status === 401
    ? !/\bDIDWba\b/i.test(challenge)
    : status === 403 && challenge.includes('"forbidden_did"');
}

function parameter({ headers }: Response, header: string, name: string): string | undefined {
  return new RegExp(`\\b${name}="([!#-[\\]-~]{1,4096})"`).exec(headers.get(header) ?? '')?.[1];
}
