import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { updateRecord, type Log, type Losses, type Store } from '#core';
import type { HealthMonitor } from './health.js';
import { monotonicNow, PROBE_INTERVAL_MS } from './timing.js';

/** The record of when a loss was last noticed, and the channel that says to read it. */
const LOSS_KEY = 'store/last-loss';

/** How long after an outage the other processes get to reconnect, and to report what they miss. */
const REPORT_MS = 1000;

/** The store, with commits that are not checked. */
type Unchecked = Pick<Store, 'commit' | 'get' | 'subscribe' | 'now'>;

/**
 * Notices that a store was emptied or rolled back. Each process counts its own writes in the store, and a count that
 * does not go up shows that some are gone. Whoever sees that leaves a record for the others, who may have lost nothing.
 */
export class LossDetector implements Losses {
  lastAt = 0;
  private readonly counter = `writes/${randomUUID()}`;
  private readonly listeners: (() => Promise<unknown>)[] = [];
  /** The count as the store last gave it, and when. A loss starts a new one. */
  private known = { count: 0, at: 0 };
  /** Set from noticing a loss until that is on record: when the count was last right. */
  private unrecordedSince?: number;
  private countOfThisTurn?: Promise<void>;
  private untold = false;
  private polling?: Promise<void>;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly store: Unchecked,
    private readonly health: HealthMonitor,
    private readonly log: Log,
  ) {}

  onLoss(listener: () => Promise<unknown>): void {
    this.listeners.push(listener);
  }

  async watch(): Promise<void> {
    if (this.timer) return;
    this.timer = setInterval(() => this.poll(), PROBE_INTERVAL_MS).unref();
    await this.store.subscribe(LOSS_KEY, () => this.poll());
    this.lastAt = (await this.store.get<number>(LOSS_KEY))?.value ?? 0;
  }

  /** Makes a commit, and rejects if it met a store that has lost writes: it may rest on what is no longer true. */
  guard<T>(commit: () => Promise<T>): Promise<T> {
    if (!this.timer) return commit();
    if (this.unrecordedSince !== undefined) return Promise.reject(this.failure());
    return Promise.all([this.count(), commit()]).then(([, result]) => result);
  }

  /** Waits, if the store is just back from an outage, so that no queued task starts that another process knows to have run. */
  afterReports(work: () => Promise<void>): Promise<void> {
    const left = (this.health.lastFailure ?? -Infinity) + REPORT_MS - monotonicNow();
    return this.timer && left > 0 ? sleep(left).then(work) : work();
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
    this.timer = undefined;
    // Nothing is lost if this fails, and the counter stays.
    if (this.known.count > 0)
      await this.store.commit([{ add: this.counter, amount: -this.known.count }]).catch(() => undefined);
  }

  /** The commits of one turn of the event loop travel together, so they share one count. */
  private count(): Promise<void> {
    if (!this.countOfThisTurn) setImmediate(() => (this.countOfThisTurn = undefined));
    return (this.countOfThisTurn ??= this.increment());
  }

  private async increment(): Promise<void> {
    const { known } = this;
    const { count: before } = known;
    const commit = await this.store.commit([{ add: this.counter, amount: 1 }]);
    const [count = 0] = commit.applied ? commit.totals : [];
    if (known !== this.known) throw this.failure();
    if (count > before) {
      known.count = Math.max(known.count, count);
      known.at = this.store.now();
      return;
    }
    this.unrecordedSince ??= known.at;
    this.known = { count, at: this.store.now() };
    this.poll();
    throw this.failure();
  }

  /** The store logs its own outages, and the next poll tries again. */
  private poll(): void {
    const look = () => (this.timer ? this.look().catch(() => undefined) : undefined);
    this.polling = this.polling?.then(look) ?? look();
  }

  private async look(): Promise<void> {
    const since = this.unrecordedSince;
    const at = since === undefined ? await this.read() : await this.record(since);
    if (at > this.lastAt) {
      this.lastAt = at;
      this.untold = true;
      this.log.error(
        { lastIntactAt: since && new Date(since).toISOString() },
        'The store has lost writes: it was emptied or rolled back. Tasks may be gone, with their idempotency keys. ' +
          'Unfinished tasks that may have taken effect end as outcome_unknown.',
      );
    }
    if (since !== undefined) this.unrecordedSince = undefined;
    if (!this.untold) return;
    await Promise.all(this.listeners.map((listener) => listener()));
    this.untold = false;
  }

  /** It also counts, so that an idle process notices too. */
  private async read(): Promise<number> {
    const [stored] = await Promise.all([this.store.get<number>(LOSS_KEY), this.count()]);
    return stored?.value ?? 0;
  }

  /** A record from after `since` is of the same loss. Moving it on would put newer tasks in doubt. */
  private async record(since: number): Promise<number> {
    const { stored } = await updateRecord<number>(this.store, LOSS_KEY, (at = 0) =>
      at > since
        ? undefined
        : { value: Math.max(this.store.now(), since + 1), also: [{ publish: LOSS_KEY, message: '' }] },
    );
    return stored?.value ?? 0;
  }

  private failure(): Error {
    return this.health.recordFailure(new Error('The store has lost writes.'));
  }
}
