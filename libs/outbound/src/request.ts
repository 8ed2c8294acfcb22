import type { IncomingHttpHeaders } from 'node:http';
import type { Transform } from 'node:stream';
import { createBrotliDecompress, createGunzip, createInflate, createInflateRaw } from 'node:zlib';
import type { Dispatcher } from 'undici';
import { CapEnforcer, type Caps, type Signal } from './caps.js';
import { toOutboundError } from './error.js';

export interface RequestOptions extends Caps {
  readonly method?: string;
  readonly headers?: Record<string, string>;
  readonly body?: string | Uint8Array;
  readonly signal?: Signal;
  /** Returns a redirect, which is otherwise an error. */
  readonly redirect?: 'manual';
  /**
   * Gets the status and headers, and may return a function that takes the body chunk by chunk. The reply's own body
   * is then empty and `maxBytes` is not applied: that function must limit the size, by throwing.
   */
  readonly stream?: (head: Omit<Reply, 'body'>) => ((chunk: Buffer) => void) | undefined;
}

export interface Reply {
  readonly status: number;
  /** Names are in lower case. */
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** Many firewalls refuse a request that has no `User-Agent`. A request that brings its own is spared a copy of its headers. */
export const USER_AGENT = { 'user-agent': 'tercet' };

const EMPTY = Buffer.alloc(0);

function concat(chunks: readonly Buffer[]): Buffer {
  return chunks.length > 1 ? Buffer.concat(chunks) : (chunks[0] ?? EMPTY);
}

/** Some servers compress without being asked to. Some proxies decompress and leave the header, so the first byte counts too. */
function decoderFor(encoding: string, firstByte = 0): Transform | undefined {
  if (/^(?:x-)?gzip$/i.test(encoding)) return firstByte === 0x1f ? createGunzip() : undefined;
  // With or without zlib's header: https://www.rfc-editor.org/rfc/rfc9110#section-8.4.1.2
  if (/^deflate$/i.test(encoding)) return (firstByte & 0x0f) === 8 ? createInflate() : createInflateRaw();
  return /^br$/i.test(encoding) ? createBrotliDecompress() : undefined;
}

/** Sends a request and buffers the response, without the cost of web streams. It does not ask for compression. */
export function cappedRequest(agent: Dispatcher, url: URL, options: RequestOptions): Promise<Reply> {
  const { method = 'GET', body, signal } = options;
  const headers = options.headers?.['user-agent'] ? options.headers : { ...USER_AGENT, ...options.headers };
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let head: Omit<Reply, 'body'>;
    let inFlight: Dispatcher.DispatchController | undefined;
    let onChunk: ((chunk: Buffer) => void) | undefined;
    let stopped: Error | undefined;
    let decoder: Transform | undefined;
    /** Until the first chunk has come, since an answer with no body may still name one. */
    let encoding: string | undefined;

    const stop = (reason: Error) => {
      stopped = reason;
      enforcer.end();
      decoder?.destroy();
      reject(reason);
      inFlight?.abort(reason);
    };
    const enforcer = new CapEnforcer(options, signal, stop);
    const fail = (error: unknown) => stop(toOutboundError(error, enforcer.sent));
    const take = (chunk: Buffer) => {
      if (onChunk) {
        onChunk(chunk);
        return;
      }
      enforcer.count(chunk);
      chunks.push(chunk);
    };
    const finish = () => {
      enforcer.end();
      resolve({ status: head.status, headers: head.headers, body: concat(chunks) });
    };
    const decode = (controller: Dispatcher.DispatchController, name: string, [firstByte]: Buffer) =>
      decoderFor(name, firstByte)
        ?.on('data', (chunk: Buffer) => {
          try {
            take(chunk);
          } catch (error) {
            fail(error);
          }
        })
        .on('drain', () => controller.resume())
        .on('end', finish)
        .on('error', fail);

    agent.dispatch(
      { origin: url.origin, path: url.pathname + url.search, method, headers, body },
      {
        onRequestStart(controller) {
          inFlight = controller;
          if (stopped) controller.abort(stopped);
          else enforcer.sent = true;
        },
        onResponseStart(_controller, status, headers) {
          if (!options.redirect) enforcer.refuseRedirect(status);
          head = { status, headers };
          encoding = head.headers['content-encoding'];
          onChunk = options.stream?.(head);
        },
        onResponseData(controller, chunk) {
          if (encoding !== undefined) decoder = decode(controller, encoding, chunk);
          encoding = undefined;
          if (!decoder) take(chunk);
          else if (!decoder.write(chunk)) controller.pause();
        },
        onResponseEnd() {
          if (decoder) decoder.end();
          else finish();
        },
        onResponseError(_controller, error) {
          inFlight = undefined;
          fail(error);
        },
      },
    );
  });
}
