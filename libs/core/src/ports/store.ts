/**
 * All that Tercet keeps: records with a log each, ordered indexes, counters, a bus, queues and presence.
 *
 * Every method rejects with the code `unavailable` within 2 s when the store cannot serve it, and the store
 * recovers by itself. Keys and the names of indexes, counters and channels may hold any text at all.
 */
export interface Store {
  /**
   * Applies all of the changes, durably, or none of them. A key or counter appears at most once in a commit.
   * A store that is full still takes a commit that removes records and puts none.
   * After a rejection they may have been applied, but will not be applied later.
   */
  commit(changes: readonly Change[]): Promise<Commit>;

  get<T>(key: string): Promise<Stored<T> | undefined>;

  /**
   * Reads a record and commits what `change` makes of it. When another writer gets there first, it reads again and
   * calls `change` again. `change` returns nothing to leave the record as it is.
   * @param lastSeen Stands in for the first read, where the caller has just seen the record or expects none.
   */
  update<T>(key: string, change: Updater<T>, lastSeen?: Stored<T> | 'absent'): Promise<Updated<T>>;

  /** The entries of a record's log that follow the first `skip`. It reads them in pages, between other requests. */
  log<T>(key: string, skip?: number, limit?: number): Promise<T[]>;

  /** Some of those entries: at most `bytes` of them as JSON, and so none if the first is larger than that. */
  logPage<T>(key: string, skip: number, bytes: number): Promise<LogPage<T>>;

  /** Records in the order of their positions in an index. Fewer than `limit` means that there are no more. */
  range<T>(index: string, range: Range): Promise<Listed<T>[]>;

  /**
   * How many entries an index has, in constant time; or how many lie between two positions.
   * A record that has just expired may still be counted.
   */
  count(index: string, bounds?: Bounds): Promise<number>;

  /**
   * Hears a channel from every process, in order, starting before the promise resolves.
   * The listener is called with no message when some may have been missed. Returns the way to stop.
   */
  subscribe(channel: string, listener: (message?: string) => void): Promise<() => void>;

  /** @param name Lower-case letters, digits and hyphens. */
  queue(name: string): Queue;

  readonly presence: Presence;

  readonly losses: Losses;

  /** The size in bytes to which it is limited, if it is. */
  readonly maxBytes?: number;

  /** The time by the store's own clock, on which all processes agree whatever their machines say. */
  now(): number;

  /** The newest version of the stored format that this release reads. The store's own may be lower. */
  readonly formatVersion: number;

  /** Gives the store that version, after which older releases refuse to open it. */
  raiseFormat(): Promise<void>;

  /** Resolves if the store can take writes, new work included. */
  ping(): Promise<void>;

  close(): Promise<void>;
}

export type Change = Put | Remove | Add | Publish;

export interface Put {
  readonly put: string;
  /** The revision that the record must have, 0 for absent. It gets the next one. */
  readonly revision: number;
  /** Anything that `JSON.stringify` keeps. */
  readonly value: unknown;
  /**
   * The record's position in each index that lists it, replacing those it had: printable ASCII, unique there.
   * An index `keys/<prefix>` must list every record whose key is that prefix and an id, with the id as its position.
   * A store that keeps its keys in order then needs no entries for it.
   */
  readonly indexes?: Readonly<Record<string, string>>;
  /** Entries to add to the record's log, each a value or an `EncodedJson`. */
  readonly append?: readonly unknown[];
  /** Milliseconds after which the record is absent, with its log and index entries. Without it, it stays. */
  readonly ttl?: number;
  /** A store that is nearly full refuses such a record, to keep room for the work that it has taken. */
  readonly isNewWork?: boolean;
  /** The record will hardly change again, so the store may keep it in a form that is smaller but slower to change. */
  readonly isFinished?: boolean;
  /** A store whose queues are tables of its own enqueues this in the same write, and says so in `isEnqueued`. */
  readonly job?: EarlyJob;
}

/** As for `Queue.enqueue`. It is left out if the total of the commit's first counter is past `maxTotal`. */
export interface EarlyJob {
  readonly queue: string;
  readonly id: string;
  readonly priority: number;
  readonly maxTotal: number;
}

/** A value that its owner has had to encode already, which the store then need not do again. */
export class EncodedJson {
  readonly text: string;

  constructor(value: object) {
    this.text = JSON.stringify(value);
  }
}

export interface Remove {
  readonly remove: string;
  readonly revision: number;
}

/** A counter that is absent counts as 0, and one that reaches 0 takes no room. */
export interface Add {
  readonly add: string;
  readonly amount: number;
  /** Refuses the commit if the total would pass this. */
  readonly max?: number;
  /** Milliseconds from the counter's creation after which it is absent. */
  readonly ttl?: number;
}

export interface Publish {
  readonly publish: string;
  readonly message: string;
}

export type Commit =
  /** `totals` has the new value of each counter, in the order of the `add` changes. */
  | { readonly applied: true; readonly totals: readonly number[]; readonly isEnqueued?: true }
  /** `refusedBy` is the first change whose revision or `max` did not hold. */
  | { readonly applied: false; readonly refusedBy: Change };

export type Updater<T> = (current: T | undefined) => Update<T> | undefined | Promise<Update<T> | undefined>;

/** A record's next value, or its removal. The changes in `also` are in the same commit. */
export type Update<T> = (
  ({ readonly value: T } & Omit<Put, 'put' | 'revision' | 'value'>) | { readonly remove: true }
) & { readonly also?: readonly Change[] };

export interface Updated<T> {
  readonly applied: boolean;
  /** The record as the update left it. */
  readonly stored?: Stored<T>;
  /** The new value of each counter in `also`, if the update was applied. */
  readonly totals: readonly number[];
  readonly isEnqueued?: true;
  /** The counter in `also` that would have passed its `max`. */
  readonly refusedBy?: Add;
}

export interface Stored<T> {
  readonly revision: number;
  readonly value: T;
}

export interface LogPage<T> {
  readonly entries: T[];
  /** The size of the entry after these, or 0 at the end of the log. */
  readonly nextBytes: number;
}

export interface Listed<T> extends Stored<T> {
  readonly position: string;
}

/** A time as the start of a position, so that an index is in the order of time. */
export const timePosition = (time: number) => String(Math.max(0, Math.floor(time))).padStart(13, '0');

/** Both bounds are exclusive, and compare byte by byte. */
export interface Bounds {
  readonly above?: string;
  readonly below?: string;
}

export interface Range extends Bounds {
  readonly descending?: boolean;
  readonly limit: number;
}

/** Delivers ids at least once. It is never the truth: whoever enqueues an id must be able to enqueue it again. */
export interface Queue {
  /**
   * Does nothing while the same id is waiting or being delivered.
   * Among ids that are due, a lower priority (0 to 9, by default 0) goes first, then the one enqueued first.
   * @param id Letters, digits, `.`, `_` and `-`.
   */
  enqueue(id: string, options?: { delay?: number; priority?: number }): Promise<void>;

  /**
   * Hands ids to `deliver`, which must not reject, with up to `concurrency` unresolved at a time.
   * An id whose process died before `deliver` resolved is delivered again within 8 s.
   */
  consume(deliver: (id: string) => Promise<void>, concurrency: number): Consumer;
}

export interface Consumer {
  /** Takes no more ids. It does not wait for deliveries under way. */
  stop(): Promise<void>;
}

/** Which processes are alive. */
export interface Presence {
  /**
   * Lists this process until the store is closed, or for at most 4 s after the process dies or is frozen.
   * The lease is renewed off the main thread, so a blocked event loop does not lose it.
   * A later call with the same id replaces the description.
   */
  announce(id: string, description: unknown): Promise<void>;

  list(): Promise<string[]>;

  describe(id: string): Promise<unknown>;
}

/** Tells when the store has been emptied or rolled back, and so lacks writes that it had acknowledged. */
export interface Losses {
  /** Starts to watch, until the store is closed. A commit that meets a loss is then rejected. */
  watch(): Promise<void>;

  /** When any process last noticed one, by the store's clock, or 0. */
  readonly lastAt: number;

  /** @param listener Called after each loss, and again for as long as any listener rejects. */
  onLoss(listener: () => Promise<unknown>): void;
}

/** `Store.update`, in terms of `get` and `commit`. */
export async function updateRecord<T>(
  store: Pick<Store, 'get' | 'commit'>,
  key: string,
  change: Updater<T>,
  lastSeen?: Stored<T> | 'absent',
): Promise<Updated<T>> {
  let stored = lastSeen === 'absent' ? undefined : (lastSeen ?? (await store.get<T>(key)));
  for (; ; stored = await store.get<T>(key)) {
    const update = await change(stored?.value);
    if (!update) return { applied: false, stored, totals: [] };

    const revision = stored?.revision ?? 0;
    const { also = [] } = update;
    const own: Change =
      'remove' in update
        ? { remove: key, revision }
        : {
            put: key,
            revision,
            value: update.value,
            indexes: update.indexes,
            append: update.append,
            ttl: update.ttl,
            isNewWork: update.isNewWork,
            isFinished: update.isFinished,
            job: update.job,
          };
    const commit = await store.commit([own, ...also]);
    if (commit.applied) {
      const left = 'remove' in update ? undefined : { revision: revision + 1, value: update.value };
      return { applied: true, stored: left, totals: commit.totals, isEnqueued: commit.isEnqueued };
    }
    if ('add' in commit.refusedBy) return { applied: false, stored, totals: [], refusedBy: commit.refusedBy };
  }
}
