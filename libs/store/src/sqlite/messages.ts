import type { Offer, Query, Row, Step } from '../driver.js';

/** Requests that need a snapshot of the file. */
export type Read = Query | { readonly op: 'listen'; readonly channel: string };

/** Requests that need the file's write lock. */
export type Write =
  | { readonly op: 'commit'; readonly steps: readonly Step[] }
  | ({ readonly op: 'offer' } & Offer)
  | { readonly op: 'announce'; readonly id: string; readonly description: string };

/** Requests that change only what the writer thread does from now on. */
export type Control =
  | { readonly op: 'unlisten'; readonly channel: string }
  | {
      readonly op: 'consume';
      readonly consumer: number;
      readonly queue: string;
      readonly concurrency: number;
    }
  | { readonly op: 'delivered'; readonly consumer: number; readonly ticket: number }
  | { readonly op: 'stop'; readonly consumer: number };

export interface Batch {
  readonly id: number;
  /** A JSON array: of `Read` to read, of `Write` to write, of `Control` to control. */
  readonly requests: string;
  readonly to: 'read' | 'write' | 'control';
  /** The `monotonic` time after which the writer must not start on it. */
  readonly deadline: number;
}

export type ToWriter = Batch | 'close';

export type Delivery = readonly [consumer: number, ticket: number, id: string];

export type Message = readonly [channel: string, message: string];

/** One message from the writer holds a list of these. */
export type Report =
  | { readonly is: 'answer'; readonly id: number; readonly rows: readonly Row[] }
  | { readonly is: 'failure'; readonly ids: readonly number[]; readonly reason: string }
  | { readonly is: 'deliveries'; readonly deliveries: readonly Delivery[] }
  | { readonly is: 'messages'; readonly messages: readonly Message[]; readonly missed: boolean }
  | { readonly is: 'renewal'; readonly at: number };

/** The writer's first message: nothing once the file is open, or what is wrong with it. */
export type Opening = string | null;
