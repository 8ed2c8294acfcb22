import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import {
  authenticatedId,
  backoff,
  isFinal,
  MemoryBudget,
  type Consumer,
  type Log,
  type Queue,
  type Store,
  type Task,
  type TaskEvent,
} from '#core';
import { repeat, type Clock } from '../clock.js';
import { taskIdOfJob, taskKey } from '../model/keys.js';
import type { LogEntry } from '../model/log.js';
import type { TaskRecord } from '../model/record.js';
import { summaryOf } from '../model/views.js';
import type { TaskSettings } from '../settings.js';
import { logFailure } from '../store/outage.js';
import { SMALL_PAGE_BYTES, type TaskRepository } from '../store/repository.js';
import type { SubscriptionRecord, SubscriptionRecords } from './records.js';

const MAX_FAILURES = 10;
const LEASE_MS = 35_000;
/** An event is in memory as it was read, as its shell renders it, and as it is sent. */
const COPIES_OF_EVENT = 4;
const NO_ROOM_DELAY_MS = 1000;
const SCAN = { intervalMs: 5000, limit: 500 };

export interface DeliveryOptions {
  readonly store: Store;
  readonly tasks: TaskRepository;
  readonly clock: Clock;
  readonly log: Log;
  readonly settings: Pick<TaskSettings, 'concurrency' | 'retention' | 'backoff'>;
  /** This process, as presence names it. */
  readonly process: string;
}

type Send = (
  subscription: SubscriptionRecord,
  task: Task,
  event: TaskEvent,
  signal: AbortSignal,
) => Promise<void>;

/** Sends each task's events to its subscriptions: in order, at least once, and from whichever process is alive. */
export class WebhookDelivery implements Consumer {
  private readonly stopping = new AbortController();
  private readonly inFlight = new Set<Promise<unknown>>();
  private readonly memory = MemoryBudget.ofHeap(1 / 8);
  private readonly consumer: Consumer;
  private readonly stopScanning: () => Promise<void>;
  private scanCursor?: string;

  constructor(
    private readonly options: DeliveryOptions,
    private readonly records: SubscriptionRecords,
    private readonly queue: Queue,
    private readonly send: Send,
  ) {
    const { log, settings, clock } = options;
    setMaxListeners(0, this.stopping.signal);
    this.consumer = queue.consume(async (job) => {
      const delivering = this.deliverAll(taskIdOfJob(job)).catch(logFailure(log, "deliver a task's events"));
      this.inFlight.add(delivering);
      await delivering;
      this.inFlight.delete(delivering);
    }, settings.concurrency);
    this.stopScanning = repeat(
      SCAN.intervalMs,
      () => this.scan().catch(logFailure(log, 'look for undelivered events')),
      clock,
    );
  }

  /** Aborts the deliveries in flight and releases their leases, so that another process need not wait for the lease. */
  async stop(): Promise<void> {
    await Promise.all([this.stopScanning(), this.consumer.stop()]);
    this.stopping.abort();
    await Promise.all(this.inFlight);
  }

  /** A process can die before it enqueues a job, so all open subscriptions are checked, a page at a time. */
  private async scan(): Promise<void> {
    const page = await this.records.listOpen(this.scanCursor, SCAN.limit);
    this.scanCursor = page.length === SCAN.limit ? page.at(-1)?.position : undefined;
    const check = async ({ taskId, cursor, notBefore }: SubscriptionRecord) => {
      if (notBefore > this.options.clock.now()) return;
      const task = (await this.options.tasks.find(taskId))?.value;
      if (!task || isFinal(task.state) || task.cursor > cursor) await this.queue.enqueue(`${taskId}.scan`);
    };
    await Promise.all(page.map(({ value }) => check(value)));
  }

  private async deliverAll(taskId: string): Promise<void> {
    const subscriptions = await this.records.of(taskId);
    await Promise.all(subscriptions.map((subscription) => this.catchUp(subscription)));
  }

  /** The task is read again after each page, as a job that came during the lease was dropped. */
  private async catchUp(start: SubscriptionRecord): Promise<void> {
    const { tasks, settings } = this.options;
    for (let subscription: SubscriptionRecord | undefined = start; subscription && !subscription.keptUntil;) {
      const task: TaskRecord | undefined = (await tasks.find(subscription.taskId))?.value;
      if (!task) return this.records.remove(subscription);
      if (subscription.cursor >= task.cursor) {
        const keptUntil = task.changedAt + settings.retention;
        if (isFinal(task.state)) await this.records.update(subscription, (now) => ({ ...now, keptUntil }));
        return;
      }
      if (this.stopping.signal.aborted) return this.enqueue(task.id);
      const held = await this.acquireLease(subscription);
      subscription = held && (await this.deliverPage(held, task));
    }
  }

  private async acquireLease(seen: SubscriptionRecord): Promise<SubscriptionRecord | undefined> {
    const { store, process } = this.options;
    const { lease: theirs } = seen;
    if (
      theirs &&
      theirs.until > this.options.clock.now() &&
      (await store.presence.list()).includes(theirs.process)
    )
      return;
    const lease = { process, token: randomUUID(), until: this.options.clock.now() + LEASE_MS };
    return this.records.update(seen, (now) => {
      const isFree = !now.lease || now.lease.token === theirs?.token;
      return isFree && now.notBefore <= this.options.clock.now() ? { ...now, lease } : undefined;
    });
  }

  /** Resolves to the subscription once it is released, or to nothing if this job can do no more for it. */
  private async deliverPage(
    claimed: SubscriptionRecord,
    task: TaskRecord,
  ): Promise<SubscriptionRecord | undefined> {
    const { store } = this.options;
    const read = (bytes: number) => store.logPage<LogEntry>(taskKey(task.id), claimed.cursor, bytes);
    const { entries, nextBytes } = await read(SMALL_PAGE_BYTES);
    if (entries.length > 0 || nextBytes === 0) return this.deliverEntries(claimed, task, entries);

    const release = this.memory.tryReserve(authenticatedId(task.caller), nextBytes * COPIES_OF_EVENT);
    // To wait here would take the place of other callers' deliveries, and outlast the lease.
    if (!release) return this.retryLater(claimed, claimed.failures, NO_ROOM_DELAY_MS);
    try {
      return await this.deliverEntries(claimed, task, (await read(nextBytes)).entries);
    } finally {
      release();
    }
  }

  private async deliverEntries(
    claimed: SubscriptionRecord,
    task: TaskRecord,
    entries: readonly LogEntry[],
  ): Promise<SubscriptionRecord | undefined> {
    const { signal } = this.stopping;
    let held: SubscriptionRecord | undefined = claimed;
    for (const event of this.options.tasks.events(entries, claimed.cursor)) {
      // A dead address must not cost the full round of retries for each of thousands of reports.
      if (held.unreachable && event.type !== 'state') continue;
      let unreachable = false;
      try {
        await this.send(held, summaryOf(task), event, signal);
      } catch (err) {
        if (signal.aborted) return this.updateLeased(held, { lease: undefined });
        const failures = held.failures + 1;
        unreachable = failures >= MAX_FAILURES;
        this.options.log.warn(
          { err, taskId: task.id, failures, givenUp: unreachable },
          'A webhook did not take an event.',
        );
        if (!unreachable) return this.retryLater(held, failures);
      }
      held = await this.updateLeased(held, { cursor: event.cursor, failures: 0, unreachable });
      if (!held) return undefined;
    }
    return this.updateLeased(held, { cursor: claimed.cursor + entries.length, lease: undefined });
  }

  private async retryLater(
    held: SubscriptionRecord,
    failures: number,
    delay = backoff(failures, { first: this.options.settings.backoff }),
  ): Promise<undefined> {
    await this.updateLeased(held, {
      failures,
      notBefore: this.options.clock.now() + delay,
      lease: undefined,
    });
    // A little late, as the queue may keep time by the store's clock.
    await this.enqueue(held.taskId, delay + 10);
    return undefined;
  }

  /** Writes under the lease, and renews it. The subscription's data may have been replaced since, and is left as it is. */
  private updateLeased(
    held: SubscriptionRecord,
    changes: Partial<SubscriptionRecord>,
  ): Promise<SubscriptionRecord | undefined> {
    return this.records.update(held, (now) => {
      if (!now.lease || now.lease.token !== held.lease?.token) return undefined;
      return { ...now, lease: { ...now.lease, until: this.options.clock.now() + LEASE_MS }, ...changes };
    });
  }

  private enqueue(taskId: string, delay = 0): Promise<void> {
    return this.queue.enqueue(`${taskId}.${randomUUID()}`, { delay });
  }
}
