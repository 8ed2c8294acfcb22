import type { ServerResponse } from 'node:http';

let waiting: [ServerResponse, string | Uint8Array | undefined][] = [];

/**
 * Ends a response once the event loop's turn has read and answered whatever else had arrived. Writing to a socket
 * is the dearest part of a small call, and costs much less when a turn's writes follow one another.
 */
export function endWithTurn(response: ServerResponse, body: string | Uint8Array | undefined): void {
  if (waiting.push([response, body]) === 1) setImmediate(flush);
}

function flush(): void {
  const replies = waiting;
  waiting = [];
  for (const [response, body] of replies) response.end(body);
}
