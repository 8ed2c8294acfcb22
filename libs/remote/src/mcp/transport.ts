import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { StringDecoder } from 'node:string_decoder';
import { isObject, type JsonObject } from '#core';
import { OutboundError, type Cutoff, type Reply, type RequestOptions } from '#outbound';

/** `Outbound.trustedRequest`, with the server's credentials added. */
export type Send = (url: URL, options: RequestOptions) => Promise<Reply>;

export interface Delivery {
  /** Where the transport has headers. */
  readonly headers?: Readonly<Record<string, string>>;
  /** Where a message has an exchange of its own, ends it. */
  readonly cutoff?: Cutoff;
  readonly timeout?: number;
}

/** Carries JSON-RPC messages to one server and back. */
export interface Transport {
  /** Whether a request is answered on an exchange of its own, which may then be cut to cancel it. */
  readonly hasExchanges: boolean;
  /** Rejects if the message was not delivered, or if it is a request whose exchange ended unanswered. */
  send(message: JsonObject, delivery?: Delivery): Promise<void>;
  /** Hears what the server says outside any exchange, where that must be asked for. Resolves to whether it can be. */
  listen?(headers: Delivery['headers'], signal: AbortSignal): Promise<boolean>;
  close(): Promise<void>;
}

export interface Receiver {
  /** @param via The request on whose exchange it came. */
  receive(message: JsonObject, via?: number): void;
  /** The answer to this request came, and could not be read. */
  spoil(id: number, error: unknown): void;
  closed(error: unknown): void;
}

export type Dial = (receiver: Receiver) => Transport | Promise<Transport>;

export function tooLarge(maxBytes: number): OutboundError {
  return new OutboundError('too_large', `The answer is larger than ${maxBytes} bytes.`, true);
}

export function parseMessage(text: string): JsonObject | undefined {
  try {
    const message: unknown = JSON.parse(text);
    return isObject(message) && message.jsonrpc === '2.0' ? message : undefined;
  } catch {
    return undefined;
  }
}

export function isEventStream({ status, headers }: Omit<Reply, 'body'>): boolean {
  return status === 200 && (headers['content-type']?.startsWith('text/event-stream') ?? false);
}

/** Takes the chunks of an event stream, and throws at an event that is too large. */
export function eventReader(maxBytes: number, onEvent: (event: EventSourceMessage) => void) {
  const decoder = new StringDecoder();
  const parser = createParser({
    maxBufferSize: maxBytes,
    onEvent(event) {
      if (event.data.length > maxBytes) throw tooLarge(maxBytes);
      onEvent(event);
    },
    onError({ type }) {
      if (type === 'max-buffer-size-exceeded') throw tooLarge(maxBytes);
    },
  });
  return (chunk: Buffer) => parser.feed(decoder.write(chunk));
}
