import type { Bounds, Consumer, Log } from '#core';
import type { Health } from './health.js';

export interface StoreOptions {
  /** The absolute path of a file, or a Redis URL. */
  readonly location: string;
  /** What Redis keys start with, unless the URL says. By default `tercet`. */
  readonly prefix?: string;
  /** Accepts a Redis that may lose data. */
  readonly allowVolatile?: boolean;
  readonly log: Log;
}

/**
 * What differs between SQLite and Redis. All text is already encoded, so a driver never meets NUL, a line
 * break or a lone surrogate. Its promises come from `Health.guard`.
 */
export interface Driver {
  /** Answers with the place of the step that was refused (from 1), or with 0 and then the counters' totals. */
  commit(steps: readonly Step[]): Promise<Row>;
  read(query: Query): Promise<Row>;
  listen(channel: string): Promise<unknown>;
  unlisten(channel: string): void;
  offer(offer: Offer): Promise<unknown>;
  consume(queue: string, deliver: (id: string) => Promise<void>, concurrency: number): Consumer;
  announce(id: string, description: string): Promise<unknown>;
  close(): Promise<void>;
}

/** What a driver reports to. */
export interface Owner {
  readonly health: Health;
  heard(channel: string, message: string): void;
  missedMessages(): void;
  /** This process renewed its presence at a `monotonic` time. */
  renewed(at: number): void;
}

export type Row = readonly (string | number)[];

export type Step = PutStep | RemoveStep | AddStep | PublishStep;

export interface PutStep {
  readonly op: 'put';
  readonly key: string;
  readonly revision: number;
  readonly value: string;
  /** Lines that alternate between the name of an index and the position in it. */
  readonly indexes: string;
  readonly append: readonly string[];
  readonly ttl?: number;
}

export interface RemoveStep {
  readonly op: 'remove';
  readonly key: string;
  readonly revision: number;
}

export interface AddStep {
  readonly op: 'add';
  readonly key: string;
  readonly amount: number;
  readonly max?: number;
  readonly ttl?: number;
}

export interface PublishStep {
  readonly op: 'publish';
  readonly channel: string;
  readonly message: string;
}

export type Query =
  /** Answers with the revision and the value, or with nothing. */
  | { readonly op: 'get'; readonly key: string }
  | { readonly op: 'log'; readonly key: string; readonly skip: number; readonly limit: number }
  | RangeQuery
  | CountQuery
  /** Answers with the ids whose leases held `lookback` milliseconds ago. */
  | { readonly op: 'present'; readonly lookback: number }
  | { readonly op: 'describe'; readonly id: string; readonly lookback: number };

/** Answers with the position, revision and value of one record after another. */
export interface RangeQuery extends Bounds {
  readonly op: 'range';
  readonly index: string;
  readonly descending?: boolean;
  readonly limit: number;
}

export interface CountQuery extends Bounds {
  readonly op: 'count';
  readonly index: string;
}

export interface Offer {
  readonly queue: string;
  readonly id: string;
  readonly delay: number;
  readonly priority: number;
}
