import { setTimeout as sleep } from 'node:timers/promises';
import { isObject, type JsonObject } from '#core';
import type { Reply, RequestOptions } from '#outbound';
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
  readonly cut?: () => void;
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

  async send(message: JsonObject, { headers, signal, cut }: Delivery = {}): Promise<void> {
    const exchange: Exchange = { id: message.method ? (message.id as number | undefined) : undefined, cut };
    const body = JSON.stringify(message);
    const reply = await this.exchange(exchange, { method: 'POST', body, signal }, { ...POST, ...headers });
    const answer = reply.body.length > 0 ? parseMessage(reply.body.toString()) : undefined;
    if (reply.status >= 300) this.refuse(reply.status, exchange, answer);
    if (answer) this.take(answer, exchange);

    // From 2025-11-25 a server may close the stream of a long call, for the client to come back to.
    while (exchange.id !== undefined && !exchange.answered) {
      if (!exchange.lastEventId) throw new RemoteFault('The answer is not a JSON-RPC response.', true);
      await this.resume(exchange, exchange.lastEventId, { headers, signal });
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

  private exchange(exchange: Exchange, options: RequestOptions, headers: object): Promise<Reply> {
    const { maxBytes } = this;
    const reply = this.request(this.url, {
      ...options,
      headers: { ...headers, ...this.session },
      timeout: Infinity,
      maxBytes,
      stream: (head) => {
        const session = head.headers['mcp-session-id'];
        if (typeof session === 'string' && head.status < 300) this.session ??= { 'mcp-session-id': session };
        if (!isEventStream(head)) return undefined;
        return eventReader(maxBytes, ({ id, data }) => {
          exchange.lastEventId = id ?? exchange.lastEventId;
          const message = data ? parseMessage(data) : undefined;
          if (message) this.take(message, exchange);
          else if (data) exchange.lastEventId = undefined;
          if (exchange.answered && exchange.cut)
            exchange.closing ??= setTimeout(exchange.cut, CLOSE_PATIENCE);
        });
      },
    });
    return reply.finally(() => clearTimeout(exchange.closing));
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

  private async resume(exchange: Exchange, from: string, { headers, signal }: Delivery): Promise<void> {
    await sleep(RESUME_PAUSE, undefined, { signal });
    const resuming = { ...headers, accept: 'text/event-stream', 'last-event-id': from };
    const reply = await this.exchange(exchange, { signal }, resuming).catch(() => undefined);
    if (exchange.answered || (reply && isEventStream(reply))) return;
    throw new RemoteFault('The exchange broke off before the answer was complete.', true);
  }
}
