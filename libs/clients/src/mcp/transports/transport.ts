import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { StringDecoder } from 'node:string_decoder';
import { isObject, type JsonObject } from '#core';
import { OutboundError, type RequestAborter, type Reply } from '#outbound';
import { tryParseJson } from '../../http.js';

export interface SendOptions {
  /** Ignored on stdio. */
  readonly headers?: Readonly<Record<string, string>>;
  /** Aborts the message's own HTTP request, if it has one. */
  readonly cutoff?: RequestAborter;
  readonly timeout?: number;
}

/** Carries JSON-RPC messages to one server and back. */
export interface Transport {
  /** Whether each request is answered on an HTTP response of its own, which can be aborted to cancel it. */
  readonly isRequestScoped: boolean;
  readonly sessionId?: string;
  /** What the server set as the session began. A load balancer may route by it, so it goes with every later message. */
  readonly cookie?: string;
  /** Rejects if the message was not delivered, or if it is a request whose HTTP response ended without the answer. */
  send(message: JsonObject, delivery?: SendOptions): Promise<void>;
  /** Reads the stream of messages that belong to no request, until it ends. Resolves to whether there was one. */
  listen?(headers: SendOptions['headers'], signal: AbortSignal): Promise<boolean>;
  close(): Promise<void>;
}

export interface Receiver {
  /** @param streamId The id of the request on whose response stream it came. */
  receive(message: JsonObject, streamId?: number): void;
  /** Rejects one request, as when its answer came but could not be read. */
  fail(id: number, error: unknown): void;
  closed(error: unknown): void;
}

export type TransportFactory = (receiver: Receiver) => Transport | Promise<Transport>;

export function tooLarge(maxBytes: number): OutboundError {
  return new OutboundError('too_large', `The answer is larger than ${maxBytes} bytes.`, true);
}

/** Also reads an answer with a byte order mark, in a batch of one, with no `jsonrpc`, or with its id in quotes. */
export function parseMessage(text: string): JsonObject | undefined {
  const parsed = tryParseJson(text.startsWith('\uFEFF') ? text.slice(1) : text);
  const message = Array.isArray(parsed) && parsed.length === 1 ? parsed[0] : parsed;
  if (!isObject(message)) return undefined;
  const isAnswer =
    message.method === undefined && 'id' in message && isObject(message.result ?? message.error);
  if (isAnswer && typeof message.id === 'string' && /^\d+$/.test(message.id)) message.id = Number(message.id);
  return isAnswer || message.jsonrpc === '2.0' ? message : undefined;
}

/** The `Cookie` header that returns what a response set. */
export function cookieOf({ headers }: Omit<Reply, 'body'>): string | undefined {
  const pairs = [headers['set-cookie'] ?? []].flat().map((line) => line.replace(/;.*/s, '').trim());
  return pairs.filter((pair) => /^[^=]+=./.test(pair)).join('; ') || undefined;
}

export function isEventStream({ status, headers }: Omit<Reply, 'body'>): boolean {
  return status === 200 && /^text\/event-stream/i.test(headers['content-type'] ?? '');
}

/**
 * Returns a function that takes the chunks of an event stream. That throws if an event is too large.
 * @param onOtherLine Gets each line that is no part of an event.
 */
export function eventReader(
  maxBytes: number,
  onEvent: (event: EventSourceMessage) => void,
  onRetry?: (ms: number) => void,
  onOtherLine?: (line: string) => void,
) {
  const decoder = new StringDecoder();
  const parser = createParser({
    maxBufferSize: maxBytes,
    onRetry,
    onEvent(event) {
      if (event.data.length > maxBytes) throw tooLarge(maxBytes);
      onEvent(event);
    },
    onError({ type, line = '' }) {
      if (type === 'max-buffer-size-exceeded') throw tooLarge(maxBytes);
      onOtherLine?.(line);
    },
  });
  return (chunk: Buffer) => parser.feed(decoder.write(chunk));
}
