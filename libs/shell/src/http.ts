import { STATUS_CODES, type IncomingHttpHeaders } from 'node:http';
import type { ErrorCode, Json, TercetError } from '#core';
import type { Gateway } from './gateway.js';

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

export interface Route<Request = ShellRequest> {
  readonly method: Method;
  /** With `:name` for a parameter and `::` for a colon. It is served with and without the prefix of `publicUrl`. */
  readonly path: string;
  /** Needs no credentials, though wrong ones are still refused. */
  readonly public?: boolean;
  handle(request: Request): Reply | Promise<Reply>;
}

/** A request that has passed the guards. */
export interface ShellRequest {
  /** The tools and tasks of whoever sent it. */
  readonly gateway: Gateway;
  readonly method: string;
  /** The path of the route that matched, as the shell wrote it. */
  readonly path: string;
  readonly params: Readonly<Record<string, string | undefined>>;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  readonly body: Uint8Array;
  /** Aborts when the client has gone. Made on first use. */
  readonly disconnected: AbortSignal;
  /** Aborts when the client has gone or the server is about to stop: the end of any wait or stream. */
  readonly signal: AbortSignal;

  /** @throws TercetError `malformed_json`, or `too_large` past the depth limit. */
  json(): Json;

  /**
   * Counts the request as one of its caller's open streams, which replying with a stream does too.
   * Call it first where the stream follows work that should not start without it.
   * @throws TercetError `quota_exceeded`
   */
  reserveStream(): void;
}

/** Parts of a body, which spare a large one that is kept as bytes from being copied. */
export type Pieces = readonly (string | Buffer)[];

export interface Reply {
  /** The default is 200. */
  readonly status?: number;
  /** Lower-case names. The default `content-type` is JSON for a body, and server-sent events for a stream. */
  readonly headers?: Readonly<Record<string, string>>;
  readonly body?: string | Uint8Array | Pieces;
  /** Whole events, in place of a body. The host sends the first byte at once, and keep-alives between them. */
  readonly stream?: AsyncIterable<string | Uint8Array>;
}

export const HTTP_STATUS: Readonly<Record<ErrorCode, number>> = {
  malformed_json: 400,
  invalid_request: 400,
  invalid_input: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  unknown_tool: 404,
  unknown_task: 404,
  key_conflict: 409,
  wrong_state: 409,
  too_large: 413,
  rate_limited: 429,
  quota_exceeded: 429,
  unsupported: 400,
  unavailable: 503,
  tool_error: 422,
  timeout: 504,
  outcome_unknown: 500,
  crashed: 500,
  tool_unavailable: 503,
  expired: 410,
  canceled: 409,
  rejected: 403,
  internal: 500,
};

export function json(value: unknown, init: Omit<Reply, 'body' | 'stream'> = {}): Reply {
  return { ...init, body: JSON.stringify(value) };
}

/** The status of an error, and `Retry-After` where it says when to come back. */
export function statusFor({ code, retryAfterMs }: TercetError): Pick<Reply, 'status' | 'headers'> {
  const headers =
    retryAfterMs === undefined ? undefined : { 'retry-after': String(Math.ceil(retryAfterMs / 1000)) };
  return { status: HTTP_STATUS[code], headers };
}

/** An error as RFC 9457 problem details, for routes whose protocol has no form of its own. */
export function problem(error: TercetError): Reply {
  const { status, headers } = statusFor(error);
  const { code, message: detail, issues } = error;
  // With no `type`, the title is the status phrase: https://www.rfc-editor.org/rfc/rfc9457#section-4.2.1
  const details = { title: STATUS_CODES[HTTP_STATUS[code]], status, code, detail, issues };
  return json(details, { status, headers: { ...headers, 'content-type': 'application/problem+json' } });
}

/** One server-sent event. `data` is a line of JSON. */
export function sseEvent(data: string, { event, id }: { event?: string; id?: number } = {}): string {
  return `${event ? `event: ${event}\n` : ''}${id === undefined ? '' : `id: ${id}\n`}data: ${data}\n\n`;
}
