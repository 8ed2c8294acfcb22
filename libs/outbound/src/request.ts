import type { IncomingHttpHeaders } from 'node:http';
import type { Dispatcher } from 'undici';
import { Watch, type Caps } from './caps.js';
import type { Signal } from './cutoff.js';
import { toOutboundError } from './error.js';

export interface RequestOptions extends Caps {
  readonly method?: string;
  readonly headers?: Record<string, string>;
  readonly body?: string | Uint8Array;
  readonly signal?: Signal;
  /**
   * Sees the head of the answer, and may return a function that takes its body as it comes. The reply's own body is
   * then empty, and `maxBytes` is that function's to hold: what it throws ends the exchange.
   */
  readonly stream?: (head: Omit<Reply, 'body'>) => ((chunk: Buffer) => void) | undefined;
}

export interface Reply {
  readonly status: number;
  /** Names are in lower case. */
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

const EMPTY = Buffer.alloc(0);

function joined(chunks: readonly Buffer[]): Buffer {
  return chunks.length > 1 ? Buffer.concat(chunks) : (chunks[0] ?? EMPTY);
}

/** One buffered exchange, with no web streams, and no compression asked for or undone. */
export function cappedRequest(agent: Dispatcher, url: URL, options: RequestOptions): Promise<Reply> {
  const { method = 'GET', headers, body, signal } = options;
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let head: Omit<Reply, 'body'>;
    let exchange: Dispatcher.DispatchController | undefined;
    let take: ((chunk: Buffer) => void) | undefined;
    let stopped: Error | undefined;

    const watch = new Watch(options, signal, (reason) => {
      stopped = reason;
      watch.end();
      reject(reason);
      exchange?.abort(reason);
    });

    agent.dispatch(
      { origin: url.origin, path: url.pathname + url.search, method, headers, body },
      {
        onRequestStart(controller) {
          exchange = controller;
          if (stopped) controller.abort(stopped);
          else watch.sent = true;
        },
        onResponseStart(_controller, status, headers) {
          watch.refuseRedirect(status);
          head = { status, headers };
          take = options.stream?.(head);
        },
        onResponseData(_controller, chunk) {
          if (take) {
            take(chunk);
            return;
          }
          watch.count(chunk);
          chunks.push(chunk);
        },
        onResponseEnd() {
          watch.end();
          resolve({ status: head.status, headers: head.headers, body: joined(chunks) });
        },
        onResponseError(_controller, error) {
          watch.end();
          reject(toOutboundError(error, watch.sent));
        },
      },
    );
  });
}
