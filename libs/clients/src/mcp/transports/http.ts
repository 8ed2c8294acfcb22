import { setTimeout as sleep } from 'node:timers/promises';
import type { EventSourceMessage } from 'eventsource-parser';
import { asString, encodeJson, isObject, type JsonObject } from '#core';
import { USER_AGENT, type RequestAborter, type Reply, type RequestOptions } from '#outbound';
import { malformedAnswer, statusError, TransportError } from '../../errors.js';
import type { HttpRequest } from '../../http.js';
import { cookieOf, eventReader, isEventStream, parseMessage, tooLarge } from './transport.js';
import type { Receiver, SendOptions, Transport } from './transport.js';

/*
 * Streamable HTTP, modern and legacy: https://modelcontextprotocol.io/specification/2026-07-28/basic/transports
 *
 * The SDK's transport does not pass on which request's stream a message came on. It also puts every call through
 * `fetch`, web streams and a schema of the whole message, which the CPU budget of a proxied call has no room for.
 */

/** The server rejected a message with an HTTP status, and gave no JSON-RPC answer to it. */
export class RequestRejected extends TransportError {
  constructor(
    readonly status: number,
    /** Whether it has lost the session, as after a restart. */
    readonly sessionLost = false,
  ) {
    super(`The server answered with status ${status}.`, false);
  }
}

const POST_HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
  ...USER_AGENT,
};
const END_OF_EVENT = Buffer.from('\n\n');
const SESSION_HEADER = 'mcp-session-id';
const MAX_NOTICE_BYTES = 200;
const NO_SUCH_SESSION = /(?:unknown|no valid) session|session (?:id )?(?:is )?(?:unknown|not found)/i;
const RESUME_DELAY_MS = 500;
const MAX_RESUME_DELAY_MS = 60_000;
const CLOSE_DELAY_MS = 1000;

/** The state of one request and its response, which may be a stream. */
interface Exchange {
  readonly id?: number;
  answered?: boolean;
  lastEventId?: string;
  /** How long the server asks us to wait before we resume its stream. */
  retryMs?: number;
  /** Takes the chunks of the response, if that is a stream. */
  read?: (chunk: Buffer) => void;
  /** The lines of the stream that belong to no event. */
  unframed?: string;
  readonly cutoff?: RequestAborter;
  readonly onHead?: () => void;
  /** Aborts a stream that stays open after its answer. */
  closing?: NodeJS.Timeout;
}

/** A server need not allow it, and ends an idle session by itself or never, so a failure is ignored. */
export async function endSession(url: URL, request: HttpRequest, id: string, cookie?: string): Promise<void> {
  const headers = { [SESSION_HEADER]: id, ...(cookie && { cookie }) };
  await request(url, { method: 'DELETE', headers, timeout: 1000 }).catch(() => null);
}

/**
 * The specification says 404, but many servers say 400, and some 401 or 503. Only the message tells that from a call
 * that ran and failed, which must not be sent again. A proxy's 503 can follow such a call, and is not JSON-RPC.
 */
function isSessionLost({ status, body }: Reply, error: JsonObject | undefined): boolean {
  if (status === 404) return true;
  if (status !== 400 && status !== 401 && !(status === 503 && error)) return false;
  // A whole page may have the word for any reason.
  const message = asString(error?.message) ?? (body.length <= MAX_NOTICE_BYTES ? body.toString() : '');
  return (status === 503 ? NO_SUCH_SESSION : /session|server not initiali[sz]ed/i).test(message);
}

export class HttpTransport implements Transport {
  readonly isRequestScoped = true;
  cookie?: string;

  constructor(
    readonly url: URL,
    private readonly request: HttpRequest,
    private readonly maxBytes: number,
    private readonly receiver: Receiver,
    /** Given to go on with a session. Otherwise it is the one that the server names, if it does. */
    public sessionId?: string,
  ) {}

  async send(message: JsonObject, { headers, cutoff, timeout }: SendOptions = {}): Promise<void> {
    const id = message.method ? (message.id as number | undefined) : undefined;
    const exchange: Exchange = { id, cutoff };
    const body = encodeJson(message);
    const allHeaders = Object.assign({}, POST_HEADERS, headers);
    try {
      const reply = await this.exchange(
        exchange,
        { method: 'POST', body, signal: cutoff, timeout },
        allHeaders,
      );
      const answer = reply.body.length > 0 ? parseMessage(reply.body.toString()) : undefined;
      if (reply.status >= 300) this.throwForStatus(reply, exchange, answer);
      if (answer) this.deliver(answer, exchange);
      if (id !== undefined && !exchange.answered && !exchange.lastEventId)
        this.readMisframed(reply, exchange);

      // From 2025-11-25 a server may close the stream of a long call, and the client then resumes it.
      while (id !== undefined && !exchange.answered) {
        if (!exchange.lastEventId) throw malformedAnswer('a JSON-RPC response');
        await this.resume(exchange, exchange.lastEventId, headers);
      }
    } finally {
      clearTimeout(exchange.closing);
    }
  }

  async listen(
    headers: SendOptions['headers'],
    signal: RequestOptions['signal'],
    onHead?: () => void,
  ): Promise<boolean> {
    if (!this.sessionId) return false;
    const reply = await this.exchange({ onHead }, { signal }, { ...headers, accept: 'text/event-stream' });
    // A conflict means that another process has the session's stream for now.
    return isEventStream(reply) || reply.status === 409;
  }

  async close(): Promise<void> {
    if (this.sessionId) await endSession(this.url, this.request, this.sessionId, this.cookie);
  }

  /** @param headers A new object for each exchange, since the session's header is added to it. */
  private exchange(
    exchange: Exchange,
    { method, body, signal, timeout = Infinity }: RequestOptions,
    headers: Record<string, string>,
  ): Promise<Reply> {
    if (this.sessionId) headers[SESSION_HEADER] = this.sessionId;
    const stream: RequestOptions['stream'] = (head) => this.readerFor(head, exchange);
    return this.request(this.url, {
      method,
      headers,
      body,
      signal,
      timeout,
      maxBytes: this.maxBytes,
      stream,
    });
  }

  private readerFor(head: Omit<Reply, 'body'>, exchange: Exchange): ((chunk: Buffer) => void) | undefined {
    exchange.onHead?.();
    const session = this.sessionId === undefined && head.headers[SESSION_HEADER];
    if (typeof session === 'string' && head.status < 300) {
      this.sessionId = session;
      this.cookie = cookieOf(head);
    }
    return isEventStream(head) ? this.eventReaderFor(exchange) : undefined;
  }

  private eventReaderFor(exchange: Exchange): (chunk: Buffer) => void {
    const onEvent = ({ id, data }: EventSourceMessage) => {
      exchange.lastEventId = id ?? exchange.lastEventId;
      const message = data ? parseMessage(data) : undefined;
      if (message) this.deliver(message, exchange);
      else if (data) exchange.lastEventId = undefined;
      const { answered, cutoff } = exchange;
      if (answered && cutoff)
        exchange.closing ??= setTimeout(
          () => cutoff.abort(new Error('The stream stayed open.')),
          CLOSE_DELAY_MS,
        ).unref();
    };
    const onOtherLine = (line: string) => {
      exchange.unframed = (exchange.unframed ?? '') + line;
      if (exchange.unframed.length > this.maxBytes) throw tooLarge(this.maxBytes);
    };
    return (exchange.read = eventReader(
      this.maxBytes,
      onEvent,
      (ms) => (exchange.retryMs = ms),
      onOtherLine,
    ));
  }

  /** Some servers leave out the blank line that ends the last event, call their events JSON, or call JSON a stream. */
  private readMisframed({ body }: Reply, exchange: Exchange): void {
    (exchange.read ?? this.eventReaderFor(exchange))(Buffer.concat([body, END_OF_EVENT]));
    const answer = parseMessage(exchange.unframed ?? '');
    if (answer && body.length === 0) this.deliver(answer, exchange);
  }

  private deliver(message: JsonObject, exchange: Exchange): void {
    // An error with no id can only be about the request whose response it is.
    if (message.error) message.id ??= exchange.id;
    exchange.answered ||= message.method === undefined && message.id === exchange.id;
    this.receiver.receive(message, exchange.id);
  }

  /** Throws, unless the body is this request's JSON-RPC error, which a modern server sends with an error status. */
  private throwForStatus(reply: Reply, { id }: Exchange, answer: JsonObject | undefined): void {
    const { status } = reply;
    const error = isObject(answer?.error) ? answer.error : undefined;
    if (this.sessionId && isSessionLost(reply, error)) throw new RequestRejected(status, true);
    if (error && answer?.id === id && [400, 404, 500].includes(status)) return;
    throw status < 500 && status !== 429 ? new RequestRejected(status) : statusError(status);
  }

  private async resume(exchange: Exchange, from: string, headers: SendOptions['headers']): Promise<void> {
    await sleep(Math.min(exchange.retryMs ?? RESUME_DELAY_MS, MAX_RESUME_DELAY_MS));
    const allHeaders = { ...headers, accept: 'text/event-stream', 'last-event-id': from };
    const reply = await this.exchange(exchange, { signal: exchange.cutoff }, allHeaders).catch(
      () => undefined,
    );
    if (exchange.answered || (reply && isEventStream(reply))) return;
    throw new TransportError('The exchange broke off before the answer was complete.', true);
  }
}
