import type { Fetch } from '#remote';
import type { Link } from './source.js';

/** For reading a description, a card or the state of a task. */
export const QUICK = 30_000;

/**
 * Where to call an endpoint that an agent's card or description names: its path, at the origin that the operator
 * wrote. Cards often name a container's own address, and one that names another host must not be sent credentials.
 */
export function pinned(endpoint: string | URL, origin: string): URL {
  const { pathname, search } = new URL(endpoint, origin);
  return Object.assign(new URL(origin), { pathname, search });
}

export function agentFetch({ credentials, maxBytes }: Link, origin: string, timeout: number): Fetch {
  return (url, options) =>
    credentials.fetch(pinned(url instanceof Request ? url.url : url, origin), {
      ...options,
      timeout,
      maxBytes,
    });
}
