import type { IncomingHttpHeaders } from 'node:http';
import type { Pieces, Reply, ShellRequest } from 'tercet/shell';
import type { Session } from '../sessions/sessions.js';

/** The way back to the client that sent a message, over HTTP or stdio. */
export interface Line extends Pick<ShellRequest, 'gateway' | 'signal'> {
  /** Absent over stdio. */
  readonly headers?: IncomingHttpHeaders;
  /** Absent over stdio, where a client that has gone ends the whole process. */
  readonly disconnected?: AbortSignal;
  readonly session?: Session;
  /** Whether the client takes messages ahead of its answer. */
  readonly streams: boolean;

  /** Hands the client the session that `initialize` made. */
  begin(session: Session): void;

  /**
   * Readies the line for a request whose whole point is what is sent ahead of its answer.
   * @throws TercetError if the client takes no stream or has none to spare.
   */
  hold(): void;

  /**
   * Sends a message ahead of the answer.
   * @returns False if the client takes none, is at its limit of streams, or has stopped reading.
   */
  send(message: object): boolean;
}

/** The line for one message of a batch, which has an idempotency key of its own. */
export function inBatch(line: Line, index: number): Line {
  const { headers, session, streams, signal, disconnected } = line;
  return {
    ...{ headers, session, streams, signal, disconnected },
    gateway: line.gateway.inBatch(index),
    begin: (begun) => line.begin(begun),
    hold: () => line.hold(),
    send: (message) => line.send(message),
  };
}

/** A reply whose body, if it has one, is a JSON-RPC message or a batch of them. */
export interface Answer extends Pick<Reply, 'status' | 'headers'> {
  readonly body?: string | Pieces;
}

export function textOf(body: string | Pieces): string {
  return typeof body === 'string' ? body : body.join('');
}

/** For a message that has no answer. */
export const ACCEPTED: Answer = { status: 202 };

/** The most bytes that may wait for a client before what is sent ahead of its answer is dropped. */
export const BACKLOG = 4 * 2 ** 20;
