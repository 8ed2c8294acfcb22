import { sseEvent, type Gateway, type TercetError } from 'tercet/shell';
import type { Streamed } from './method.js';

/** How a binding wraps what it sends on a stream. */
export interface Framing {
  result(json: string): string;
  error(error: TercetError): string;
}

export async function* framesOf(
  streamed: Streamed,
  gateway: Gateway,
  framing: Framing,
): AsyncGenerator<string> {
  try {
    for await (const event of streamed.events)
      yield sseEvent(framing.result(JSON.stringify(streamed.write(event))));
  } catch (error) {
    yield sseEvent(framing.error(gateway.disclose(error)), { event: 'error' });
  }
}
