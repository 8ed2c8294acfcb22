import { decodeJson } from '#core';
import type { Json } from '#core';
import type { FetchOptions, Outbound, Reply, RequestOptions } from '#outbound';
import { toTransportError } from './errors.js';

/* A client opens no HTTP connection itself. It is given one of these, which adds the credentials and the limits. */

/** `Outbound.fetch` for a URL that a caller supplied, or `Outbound.trusted` for one that the operator wrote. */
export type Fetch = Outbound['fetch'];

/** `Outbound.trustedRequest`, which costs far less CPU than a `Fetch`. */
export type HttpRequest = (url: URL, options: RequestOptions) => Promise<Reply>;

/** A fetch that adds headers, which are made anew for each request. */
export function withHeaders(fetch: Fetch, make: () => Promise<Record<string, string>> | undefined): Fetch {
  return async (url, options) => {
    const given = Object.fromEntries(new Headers(options?.headers));
    return fetch(url, { ...options, headers: { ...given, ...(await make()) } });
  };
}

/**
 * Makes one request. `body` is absent if the answer is not JSON.
 * @throws TransportError
 */
export async function fetchJson(
  fetch: Fetch,
  url: string,
  options: FetchOptions = {},
): Promise<{ status: number; headers: Headers; body?: Json }> {
  try {
    const response = await fetch(url, options);
    return { status: response.status, headers: response.headers, body: tryParseJson(await response.text()) };
  } catch (error) {
    throw toTransportError(error);
  }
}

export function tryParseJson(text: string): Json | undefined {
  try {
    return decodeJson(text);
  } catch {
    return undefined;
  }
}
