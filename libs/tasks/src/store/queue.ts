import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Consumer, EarlyJob, Queue, Store, Stored } from '#core';
import type { Clock } from '../clock.js';
import { RUN_QUEUE, waitingIndex } from '../model/keys.js';
import type { TaskRecord } from '../model/record.js';

/**
 * The queue from which workers take tasks: BullMQ on a server, a table on SQLite. It only delivers ids. The task's
 * record is the truth, so a job that is delivered twice or late does no harm, and the sweeper replaces a lost one.
 */
export class TaskQueue {
  private readonly queue: Queue;
  /** Each caller's unfinished tasks, as this process last saw the count. Reading it would cost a round trip. */
  private readonly backlogs: LRUCache<string, number>;

  constructor(
    private readonly store: Pick<Store, 'queue' | 'range'>,
    private readonly clock: Clock,
  ) {
    this.queue = store.queue(RUN_QUEUE);
    this.backlogs = new LRUCache({ max: 10_000, ttl: 2000, perf: { now: () => clock.monotonic() } });
  }

  /**
   * The priority of a caller's new task, so that a large batch waits behind everyone else's few tasks. It drops one
   * level for each power of ten in their backlog. Finer levels would let a batch's late tasks overtake its early ones.
   */
  nextPriority(caller: string): number {
    const size = (this.backlogs.get(caller) ?? 0) + 1;
    this.backlogs.set(caller, size);
    return priorityFor(size);
  }

  setBacklog(caller: string, size: number): void {
    this.backlogs.set(caller, size);
  }

  /** A new task's job, to go with its first commit if the caller's backlog turns out to fit the task's priority. */
  firstJob({ id, priority }: TaskRecord): EarlyJob {
    return { queue: RUN_QUEUE, id: jobId(id, 1), priority, maxTotal: 10 ** (priority + 1) - 1 };
  }

  /**
   * The job's id has the revision in it, so this does nothing while an equal job is waiting.
   * @param backlog The caller's unfinished tasks, where the store has just said how many there are.
   */
  enqueue({ revision, value: task }: Stored<TaskRecord>, backlog = 1): Promise<void> {
    const delay = Math.max(0, (task.notBefore ?? 0) - this.clock.now());
    return this.queue.enqueue(jobId(task.id, revision), {
      delay,
      priority: Math.max(task.priority, priorityFor(backlog)),
    });
  }

  /**
   * Gives back a job that a worker could not take, behind the tasks of callers with a backlog of the same size. An id
   * cannot be enqueued during its own delivery, so the job alternates between two, and the sweeper's adds no third.
   */
  giveBack({ revision, value: task }: Stored<TaskRecord>, job: string, delay = 0): Promise<void> {
    const usual = jobId(task.id, revision);
    return this.queue.enqueue(job === usual ? `${usual}.back` : usual, {
      delay,
      priority: task.priority + 1,
    });
  }

  /** Requeues the first of the tasks that wait for room under a tool's `concurrency`. */
  async requeueNextWaiting(tool: string): Promise<void> {
    const waiting = await this.store.range<TaskRecord>(waitingIndex(tool), { limit: 32 });
    const next = waiting.find(({ value }) => (value.notBefore ?? 0) <= this.clock.now());
    // With an id of its own, as the task's last job may still be in delivery and would swallow an equal one.
    if (next) await this.queue.enqueue(`${next.value.id}.${randomUUID()}`, { priority: next.value.priority });
  }

  consume(deliver: (job: string) => Promise<unknown>, concurrency: number): Consumer {
    return this.queue.consume((job) => deliver(job).then(() => undefined), concurrency);
  }
}

const jobId = (taskId: string, revision: number) => `${taskId}.${revision}`;

function priorityFor(backlog: number): number {
  return Math.min(Math.floor(Math.log10(backlog)), 9);
}
