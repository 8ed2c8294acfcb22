// The messages between the SQLite driver, on the main thread, and its writer thread.
import type { Job, Query, Row, EncodedChange } from '../driver.js';

/** Requests that need a snapshot of the file. */
export type Read = Query | { readonly op: 'subscribe'; readonly channel: string };

/** Requests that need the file's write lock. */
export type Write =
  | { readonly op: 'commit'; readonly changes: readonly EncodedChange[] }
  | { readonly op: 'raiseFormat' }
  | ({ readonly op: 'enqueue' } & Job)
  | { readonly op: 'announce'; readonly id: string; readonly description: string };

/** Requests that change only the writer thread's own state, and so need no transaction. */
export type Control =
  | { readonly op: 'unsubscribe'; readonly channel: string }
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
  /** All are of the one `kind`. */
  readonly requests: readonly (Read | Write | Control)[];
  readonly kind: 'read' | 'write' | 'control';
  /** The `monotonicNow` time after which the writer must not start on it. */
  readonly deadline: number;
}

export type WriterRequest = Batch | 'close';

export type Delivery = readonly [consumer: number, ticket: number, id: string];

export type Message = readonly [channel: string, message: string];

/** The writer posts these in arrays. */
export type WriterEvent =
  | { readonly type: 'result'; readonly id: number; readonly rows: readonly Row[] }
  | { readonly type: 'failure'; readonly ids: readonly number[]; readonly reason: string }
  | { readonly type: 'deliveries'; readonly deliveries: readonly Delivery[] }
  | { readonly type: 'messages'; readonly messages: readonly Message[]; readonly missed: boolean }
  | { readonly type: 'room'; readonly isNearlyFull: boolean }
  | { readonly type: 'renewal'; readonly at: number };

/** The writer's first message: null if the file is open, or else why it cannot be opened. */
export type OpenResult = string | null;
