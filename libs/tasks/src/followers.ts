import { randomUUID } from 'node:crypto';
import { isFinal, TercetError, type Consumer, type Json, type Listed, type Secrets } from '#core';
import type { Stored, Task, TaskEvent } from '#core';
import { followQueue } from './layout.js';
import { logFault } from './outage.js';
import type { TaskRecord } from './record.js';
import { repeat } from './repeat.js';
import type { Services } from './services.js';
import { eventsOf, summaryOf } from './snapshot.js';

/** Someone to whom a shell delivers a task's events, such as a webhook. */
export interface Follower {
  readonly id: string;
  /** Whatever the shell needs to reach them. It is stored encrypted. */
  readonly data: Json;
}

/** Delivers one event, within 30 s. If it rejects, the event is tried again later and those after it wait. */
export type Deliver = (follower: Follower, task: Task, event: TaskEvent) => Promise<void>;

interface FollowerRecord {
  readonly id: string;
  readonly taskId: string;
  readonly sealed: string;
  readonly position: string;
  /** The last entry dealt with. */
  readonly cursor: number;
  readonly failures: number;
  /** Until then a process is delivering, or the last failure is being waited out. */
  readonly busyUntil: number;
  readonly done?: boolean;
}

const PURPOSE = 'followers';
const MOST_FOLLOWERS = 10;
const MOST_FAILURES = 10;
const DELIVERY_LEASE = 35_000;
const PATROL = { interval: 5000, limit: 500 };

/** The followers that one shell has registered, and the delivery of events to them: in order, at least once. */
export class Followers {
  constructor(
    private readonly services: Services,
    private readonly secrets: Secrets,
    private readonly shell: string,
  ) {}

  /** Registers a follower for the events after a cursor, in place of any with its id. */
  async put(taskId: string, { id, data }: Follower, cursor: number): Promise<void> {
    const others = (await this.records(taskId)).filter(({ value }) => value.id !== id);
    if (others.length >= MOST_FOLLOWERS) {
      throw new TercetError('quota_exceeded', `A task may have at most ${MOST_FOLLOWERS} followers.`);
    }
    const { store, ledger } = this.services;
    const fresh = { id, taskId, position: randomUUID(), cursor, failures: 0, busyUntil: 0 };
    const sealed = this.secrets.seal(PURPOSE, data);
    let saved;
    while (!saved) {
      const earlier = await store.get<FollowerRecord>(this.key(taskId, id));
      saved = await this.save(earlier ?? { revision: 0, value: { ...fresh, sealed } }, {
        sealed,
        failures: 0,
      });
    }
    const { applied } = await ledger.update(taskId, () => ({ type: 'follow', shell: this.shell }));
    if (!applied) await this.offer(taskId);
  }

  async list(taskId: string): Promise<Follower[]> {
    return (await this.records(taskId)).flatMap(({ value }) => this.open(value) ?? []);
  }

  async remove(taskId: string, id: string): Promise<void> {
    const { store } = this.services;
    const key = this.key(taskId, id);
    for (let stored; (stored = await store.get(key));)
      await store.commit([{ remove: key, revision: stored.revision }]);
  }

  /** Starts delivering from this process. */
  consume(deliver: Deliver): Consumer {
    const { store, log, settings } = this.services;
    const serve = async (offer: string) => {
      const followers = await this.records(offer.split('.', 1).join());
      await Promise.all(followers.map((follower) => this.catchUp(follower, deliver)));
    };
    const consumer = store
      .queue(followQueue(this.shell))
      .consume((offer) => serve(offer).catch(logFault(log, "deliver a task's events")), settings.concurrency);

    // An offer can be lost with its process, so all open followers are looked at in turn.
    let above: string | undefined;
    const patrol = async () => {
      const page = await store.range<FollowerRecord>(`following/${this.shell}`, {
        above,
        limit: PATROL.limit,
      });
      above = page.length === PATROL.limit ? page.at(-1)?.position : undefined;
      await Promise.all(
        page.map(({ value }) => store.queue(followQueue(this.shell)).offer(`${value.taskId}.patrol`)),
      );
    };
    const stopPatrol = repeat(PATROL.interval, () =>
      patrol().catch(logFault(log, 'look for undelivered events')),
    );
    return { stop: () => stopPatrol().then(() => consumer.stop()) };
  }

  private async catchUp(start: Stored<FollowerRecord>, deliver: Deliver): Promise<void> {
    const { ledger } = this.services;
    const { taskId, id, done, busyUntil } = start.value;
    if (done || busyUntil > Date.now()) return;
    let held: Stored<FollowerRecord> | undefined = start;
    // The head is read again after each release, as an offer that came during the lease was dropped.
    while (held && held.value.busyUntil <= Date.now()) {
      const task = (await ledger.read(taskId))?.value;
      if (!task) return this.remove(taskId, id);
      if (held.value.cursor >= task.cursor) {
        if (isFinal(task.state)) await this.save(held, { done: true });
        return;
      }
      held = await this.deliverPage(held, task, deliver);
    }
  }

  private async deliverPage(start: Stored<FollowerRecord>, task: TaskRecord, deliver: Deliver) {
    const { ledger, log, settings } = this.services;
    const { cursor } = start.value;
    const entries = await ledger.entries(task.id, cursor, 100);
    let held: Stored<FollowerRecord> | undefined = start;
    let reached = { cursor, failures: start.value.failures };
    for (const event of eventsOf(entries, cursor)) {
      held = await this.save(held, { ...reached, busyUntil: Date.now() + DELIVERY_LEASE });
      const follower = held && this.open(held.value);
      if (!held || !follower)
        return held && this.save(held, { done: true, busyUntil: Number.MAX_SAFE_INTEGER });
      try {
        await deliver(follower, summaryOf(task), event);
      } catch (err) {
        const failures = held.value.failures + 1;
        log.warn({ err, taskId: task.id, failures }, 'A follower did not take an event.');
        if (failures < MOST_FAILURES) {
          const delay = settings.backoff * 2 ** (failures - 1);
          await this.save(held, { failures, busyUntil: Date.now() + delay });
          await this.offer(task.id, delay + 10);
          return undefined;
        }
      }
      reached = { cursor: event.cursor, failures: 0 };
    }
    return this.save(held, { cursor: cursor + entries.length, failures: 0, busyUntil: 0 });
  }

  private async save({ revision, value: before }: Stored<FollowerRecord>, changes: Partial<FollowerRecord>) {
    const value = { ...before, ...changes };
    const { taskId, id, position, done } = value;
    const indexes = {
      [this.index(taskId)]: position,
      ...(!done && { [`following/${this.shell}`]: position }),
    };
    const ttl = done ? this.services.settings.retention : undefined;
    const { applied } = await this.services.store.commit([
      { put: this.key(taskId, id), revision, value, indexes, ttl },
    ]);
    return applied ? { revision: revision + 1, value } : undefined;
  }

  /** Nothing, if the secret that sealed it has been dropped from the configuration. */
  private open({ id, sealed }: FollowerRecord): Follower | undefined {
    const data = this.secrets.open(PURPOSE, sealed);
    return data === undefined ? undefined : { id, data };
  }

  private offer(taskId: string, delay = 0): Promise<void> {
    return this.services.store.queue(followQueue(this.shell)).offer(`${taskId}.${randomUUID()}`, { delay });
  }

  private records(taskId: string): Promise<Listed<FollowerRecord>[]> {
    return this.services.store.range<FollowerRecord>(this.index(taskId), { limit: MOST_FOLLOWERS * 2 });
  }

  private index(taskId: string): string {
    return `followers/${this.shell}/${taskId}`;
  }

  private key(taskId: string, id: string): string {
    return `follower/${this.shell}/${taskId}/${id}`;
  }
}
