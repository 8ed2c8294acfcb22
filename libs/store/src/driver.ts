import type { Bounds, Consumer, EarlyJob, Log } from '#core';
import type { HealthMonitor } from './health.js';

export interface StoreOptions {
  /** The absolute path of a file, or the URL of a Redis or PostgreSQL server. */
  readonly location: string;
  /** What Redis keys start with, unless the URL says. By default `tercet`. */
  readonly prefix?: string;
  /** Accepts a server that may lose data. */
  readonly allowVolatile?: boolean;
  readonly log: Log;
}

/**
 * The newest version of the stored format, which docs/reference/stores.md describes. A store starts at 1, and is raised only
 * when a setting needs it, so that a deployment that uses none can go back to an older release.
 */
export const FORMAT_VERSION = 2;
export const FIRST_FORMAT_VERSION = 1;

/** The target of a copy has this record from before its first write until it is verified. No process starts on it meanwhile. */
export const UNFINISHED_COPY_KEY = 'store/unfinished-copy';

/** The source of a copy gets this record once the copy is verified. No process starts on it again. */
export const COPIED_KEY = 'store/copied';

/** New work is refused past this share of a store's room, so that the work that it holds can finish and expire. */
export const NEARLY_FULL = 0.85;

export function newerFormatMessage(version: number): string {
  return (
    `it has format version ${version}, and this release reads up to version ${FORMAT_VERSION}. ` +
    'Upgrade Tercet, or use another store'
  );
}

/**
 * The part of a store that depends on its database. All text arrives encoded, so a driver never sees NUL, a line
 * break or a lone surrogate. It must pass every request through `HealthMonitor.track`.
 */
export interface Driver {
  /** Whether it has used up `NEARLY_FULL` of its room, where it can tell. */
  readonly isNearlyFull?: boolean;
  readonly maxBytes?: number;
  /** Set where the data cannot be replaced under a running process, which then need not watch for that. */
  readonly isLocal?: boolean;
  /**
   * Resolves to `[n]` if the nth change (counting from 1) was refused, or else to `[0, ...counter totals]`, with
   * `ENQUEUED` in place of 0 if the driver has also enqueued the commit's job.
   */
  commit(changes: readonly EncodedChange[]): Promise<Row>;
  read(query: Query): Promise<Row>;
  subscribe(channel: string): Promise<unknown>;
  unsubscribe(channel: string): void;
  enqueue(job: Job): Promise<unknown>;
  consume(queue: string, deliver: (id: string) => Promise<void>, concurrency: number): Consumer;
  announce(id: string, description: string): Promise<unknown>;
  /** Never lowers the version. */
  raiseFormat(): Promise<unknown>;
  now(): number;
  close(): Promise<void>;
}

export const ENQUEUED = -1;

/** What a driver is given when it is opened, to report its failures and events. */
export interface DriverContext {
  readonly health: HealthMonitor;
  onMessage(channel: string, message: string): void;
  onMessagesMissed(): void;
  /** @param at The `monotonicNow` time at which this process renewed its presence lease. */
  onLeaseRenewed(at: number): void;
}

/** The result of one request, as a flat list. */
export type Row = readonly (string | number)[];

export type EncodedChange = EncodedPut | EncodedRemove | EncodedAdd | EncodedPublish;

/** Whether a commit frees room, and so must be taken by a store that is full. */
export function isRemoval(changes: readonly EncodedChange[]): boolean {
  return changes.some(({ op }) => op === 'remove') && changes.every(({ op }) => op !== 'put');
}

export function charactersOf(changes: readonly EncodedChange[]): number {
  let characters = 0;
  for (const change of changes) {
    if (change.op === 'publish') characters += change.message.length;
    if (change.op === 'put')
      characters += change.append.reduce((sum, { length }) => sum + length, change.value.length);
  }
  return characters;
}

export interface EncodedPut {
  readonly op: 'put';
  readonly key: string;
  readonly revision: number;
  /** The revision that the record gets, if not the following one. A copy keeps that of its original. */
  readonly next?: number;
  readonly value: string;
  /** Two lines for each index: its name, and the record's position in it. */
  readonly indexes: string;
  readonly append: readonly string[];
  readonly isFinished?: boolean;
  readonly job?: EarlyJob;
  readonly ttl?: number;
}

export interface EncodedRemove {
  readonly op: 'remove';
  readonly key: string;
  readonly revision: number;
}

export interface EncodedAdd {
  readonly op: 'add';
  readonly key: string;
  readonly amount: number;
  readonly max?: number;
  readonly ttl?: number;
}

export interface EncodedPublish {
  readonly op: 'publish';
  readonly channel: string;
  readonly message: string;
}

export type Query =
  /** Returns `[revision, value]`, or `[]`. */
  | { readonly op: 'get'; readonly key: string }
  | LogQuery
  | RangeQuery
  | CountQuery
  /** Returns the ids of the processes whose leases were valid `lookback` milliseconds ago. */
  | { readonly op: 'present'; readonly lookback: number }
  | { readonly op: 'describe'; readonly id: string; readonly lookback: number };

/** Returns the size of the first entry within `limit` that did not fit in `bytes` (or 0), and then those that did. */
export interface LogQuery {
  readonly op: 'log';
  readonly key: string;
  readonly skip: number;
  readonly limit: number;
  readonly bytes: number;
}

/** The most entries that a driver returns for one `LogQuery`. */
export const MAX_PAGE_ENTRIES = 500;

/** Returns `[position, revision, value]` for each record, joined into one row. */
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

export interface Job {
  readonly queue: string;
  readonly id: string;
  readonly delay: number;
  readonly priority: number;
}
