import type { Json } from '#core';
import type { FetchOptions } from '#outbound';
import { asFault, type Fetch } from './fault.js';

/**
 * One exchange. `body` is absent where the answer is not JSON.
 * @throws RemoteFault
 */
export async function fetchJson(
  fetch: Fetch,
  url: string,
  options: FetchOptions,
): Promise<{ status: number; body?: Json }> {
  let status = 0;
  try {
    const response = await fetch(url, options);
    status = response.status;
    return { status, body: JSON.parse(await response.text()) as Json };
  } catch (error) {
    if (error instanceof SyntaxError) return { status };
    throw asFault(error);
  }
}
