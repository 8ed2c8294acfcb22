import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { mapStream, type ShellRequest } from 'tercet/shell';
import { authenticatedId, InFlight, TercetError, type CallerIdentity, type ReplyMemory } from '#core';
import { onceClosed, STALL_TIMEOUT_MS } from './connection.js';

const KEEP_ALIVE_INTERVAL_MS = 15_000;

/** Without a reason of its own, each abort would make an error and capture a stack. */
const CLOSED = new DOMException('The response has closed.', 'AbortError');
export const STREAM_HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache, no-transform',
  // Otherwise nginx holds events back until its buffer is full.
  'x-accel-buffering': 'no',
};

/** The requests of this process that stay open: their limit, their keep-alives, and their end at shutdown. */
export class OpenStreams {
  private readonly perCaller = new Map<string, number>();
  private readonly controllers = new InFlight<AbortController>();
  private ended = false;

  constructor(private readonly limit: number) {}

  get open(): number {
    return [...this.perCaller.values()].reduce((sum, count) => sum + count, 0);
  }

  /** Counts a stream until its response closes. */
  reserve(caller: CallerIdentity, response: ServerResponse): void {
    const id = authenticatedId(caller);
    const count = this.perCaller.get(id) ?? 0;
    if (count >= this.limit) {
      throw new TercetError(
        'quota_exceeded',
        `You are at the limit of ${this.limit} open streams (limits.streams).`,
      );
    }
    this.perCaller.set(id, count + 1);
    onceClosed(response, () => {
      const left = (this.perCaller.get(id) ?? 1) - 1;
      if (left > 0) this.perCaller.set(id, left);
      else this.perCaller.delete(id);
    });
  }

  /** Aborts when the response closes or the process is about to stop. */
  controllerFor(response: ServerResponse): AbortController {
    const controller = new AbortController();
    if (this.ended) controller.abort();
    const handle = this.controllers.add(controller);
    onceClosed(response, () => {
      this.controllers.remove(handle);
      controller.abort(CLOSED);
    });
    return controller;
  }

  endAll(): void {
    this.ended = true;
    for (const controller of this.controllers.values()) controller.abort();
  }
}

type StreamRequest = Pick<ShellRequest, 'signal' | 'reserveUnsent'> & Pick<ReplyMemory, 'releaseRoom'>;

/** Sends the events no faster than the client takes them. The response's head must have been written. */
export async function writeStream(
  response: ServerResponse,
  events: AsyncIterable<string | Uint8Array>,
  request: StreamRequest,
): Promise<void> {
  const { signal } = request;
  // Flushing makes V8 flatten the headers to one string. Otherwise their many fragments stay in memory with the stream.
  response.cork();
  response.flushHeaders();
  // A CDN may hold the headers back until the first byte of the body, and cut a stream that stays silent.
  keepAlive(response);
  response.uncork();
  const timer = setInterval(keepAlive, KEEP_ALIVE_INTERVAL_MS, response);
  try {
    const write = (event: string | Uint8Array) => response.write(toBytes(event));
    for await (const isSent of mapStream(events, write)) {
      if (response.destroyed) break;
      if (!isSent) await drain(response, request);
      request.releaseRoom();
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    clearInterval(timer);
    response.end();
  }
}

/** Node would keep a string on the heap beside its own copy, for as long as the client takes. */
function toBytes(event: string | Uint8Array): Uint8Array {
  return typeof event === 'string' ? Buffer.from(event) : event;
}

async function drain(response: ServerResponse, request: StreamRequest): Promise<void> {
  const release = request.reserveUnsent(response.writableLength);
  if (!release) response.destroy();
  response.setTimeout(STALL_TIMEOUT_MS);
  await once(response, 'drain', { signal: request.signal });
  response.setTimeout(0);
  release?.();
}

function keepAlive(response: ServerResponse): void {
  if (!response.writableNeedDrain) response.write(':\n\n');
}
