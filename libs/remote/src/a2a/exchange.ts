import { ToolError } from '#core';
import { BAD_REQUEST, faultOfStatus, RemoteFault, type Fetch } from '../fault.js';

export function malformed(expected: string, cause?: unknown): RemoteFault {
  return new RemoteFault(`The answer is not ${expected}.`, true, cause);
}

/** The SDK words a failure that is not the protocol's own with the whole body, and keeps no status. */
export function withPlainFailures(fetch: Fetch): Fetch {
  return async (url, init) => {
    const response = await fetch(url, init);
    if (response.ok) return response;
    const { status, headers } = response;
    const text = await response.text();
    const isProtocolError = /"error"\s*:\s*\{/.test(text) && /"jsonrpc"|"details"/.test(text);
    if (isProtocolError && [...BAD_REQUEST, 404, 500].includes(status))
      return new Response(text, { status, headers });
    if (BAD_REQUEST.includes(status))
      throw new ToolError(`The agent refused the request with status ${status}.`);
    throw faultOfStatus(status);
  };
}
