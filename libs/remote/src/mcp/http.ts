import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, type JsonObject } from '#core';
import type { Cutoff, Reply, RequestOptions } from '#outbound';
import { faultOfStatus, RemoteFault } from '../fault.js';
import { eventReader, isEventStream, parseMessage } from './transport.js';
import type { Delivery, Receiver, Send, Transport } from './transport.js';

/* Streamable HTTP, in both eras: https://modelcontextprotocol.io/specification/2026-07-28/basic/transports */

/** The server turned a message away unread, with no JSON-RPC answer to it. */
export class Refusal extends RemoteFault {
  constructor(
    readonly status: number,
    /** Whether it has forgotten the session, as after a restart. */
    readonly sessionLost = false,
  ) {
    super(`The server answered with status ${status}.`, false);
  }
}

const POST = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
const RESUME_PAUSE = 500;
const CLOSE_PATIENCE = 1000;

/** What has come so far on the exchange of one request. */
interface Exchange {
  readonly id?: number;
  answered?: boolean;
  lastEventId?: string;
  readonly cutoff?: Cutoff;
  /** Cuts off a stream that has no more to say and yet stays open. */
  closing?: NodeJS.Timeout;
}

export class HttpTransport implements Transport {
  readonly hasExchanges = true;
  private session?: Record<string, string>;

  constructor(
    private readonly url: URL,
    private readonly request: Send,
    private readonly maxBytes: number,
    private readonly receiver: Receiver,
  ) {}

  async send(message: JsonObject, { headers, cutoff, timeout }: Delivery = {}): Promise<void> {
    const id = message.method ? (message.id as number | undefined) : undefined;
    const exchange: Exchange = { id, cutoff };
    const body = JSON.stringify(message);
    const posting = Object.assign({}, POST, headers);
    const reply = await this.exchange(exchange, { method: 'POST', body, signal: cutoff, timeout }, posting);
    const answer = reply.body.length > 0 ? parseMessage(reply.body.toString()) : undefined;
    if (reply.status >= 300) this.refuse(reply.status, exchange, answer);
    if (answer) this.take(answer, exchange);

    // From 2025-11-25 a server may close the stream of a long call, for the client to come back to.
    while (id !== undefined && !exchange.answered) {
      if (!exchange.lastEventId) throw new RemoteFault('The answer is not a JSON-RPC response.', true);
      await this.resume(exchange, exchange.lastEventId, headers);
    }
  }

  async listen(headers: Delivery['headers'], signal: AbortSignal): Promise<boolean> {
    if (!this.session) return false;
    const reply = await this.exchange({}, { signal }, { ...headers, accept: 'text/event-stream' });
    return isEventStream(reply);
  }

  async close(): Promise<void> {
    if (!this.session) return;
    await this.request(this.url, { method: 'DELETE', headers: this.session, timeout: 1000 }).catch(
      () => null,
    );
  }

  /** @param headers This exchange's own, which are added to. */
  private async exchange(
    exchange: Exchange,
    { method, body, signal, timeout = Infinity }: RequestOptions,
    headers: Record<string, string>,
  ): Promise<Reply> {
    try {
      return await this.request(this.url, {
        method,
        headers: Object.assign(headers, this.session),
        body,
        signal,
        timeout,
        maxBytes: this.maxBytes,
        stream: (head) => this.readerFor(head, exchange),
      });
    } finally {
      clearTimeout(exchange.closing);
    }
  }

  private readerFor(head: Omit<Reply, 'body'>, exchange: Exchange): ((chunk: Buffer) => void) | undefined {
    const session = head.headers['mcp-session-id'];
    if (typeof session === 'string' && head.status < 300) this.session ??= { 'mcp-session-id': session };
    if (!isEventStream(head)) return undefined;
    return eventReader(this.maxBytes, ({ id, data }) => {
      exchange.lastEventId = id ?? exchange.lastEventId;
      const message = data ? parseMessage(data) : undefined;
      if (message) this.take(message, exchange);
      else if (data) exchange.lastEventId = undefined;
      const { answered, cutoff } = exchange;
      if (answered && cutoff)
        exchange.closing ??= setTimeout(
          () => cutoff.cut(new Error('The stream stayed open.')),
          CLOSE_PATIENCE,
        ).unref();
    });
  }

  private take(message: JsonObject, exchange: Exchange): void {
    exchange.answered ||= message.method === undefined && message.id === exchange.id;
    this.receiver.receive(message, exchange.id);
  }

  /** Throws, unless the body is the JSON-RPC error of this very request, which 2026-07-28 sends with a status. */
  private refuse(status: number, { id }: Exchange, answer: JsonObject | undefined): void {
    const error = isObject(answer?.error) ? answer.error : undefined;
    // The specification says 404. Servers written from the SDK's first examples say 400.
    const isForgotten = status === 404 || (status === 400 && /session/i.test(JSON.stringify(error?.message)));
    if (this.session && isForgotten) throw new Refusal(status, true);
    if (error && answer?.id === id && [400, 404, 500].includes(status)) return;
    throw status < 500 && ![401, 403, 429].includes(status) ? new Refusal(status) : faultOfStatus(status);
  }

  private async resume(exchange: Exchange, from: string, headers: Delivery['headers']): Promise<void> {
    await sleep(RESUME_PAUSE);
    const resuming = { ...headers, accept: 'text/event-stream', 'last-event-id': from };
    const reply = await this.exchange(exchange, { signal: exchange.cutoff }, resuming).catch(() => undefined);
    if (exchange.answered || (reply && isEventStream(reply))) return;
    throw new RemoteFault('The exchange broke off before the answer was complete.', true);
  }
}
