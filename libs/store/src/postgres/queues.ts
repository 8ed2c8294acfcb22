import { PostgresConnection, PostgresQueueBackend, Queue, Worker } from 'bullmq';
import type { BackendFactory, PostgresConnectionOptions, Processor } from 'bullmq';
import type { Pool } from 'pg';
import type { Job } from '../driver.js';
import { jobOptions, WORKER_OPTIONS, type QueueWorker } from '../server/consumer.js';

/** Deletes a job by its id. A count of 0 to keep, which workers have, would search the queue each time. */
const REMOVE = { removeOnComplete: true, removeOnFail: true };

/**
 * Plans made for an empty queue walk all of it for each job, and autovacuum takes up to a minute to notice a burst.
 * A small sample is enough, and takes milliseconds.
 */
const ANALYZE = 'SET LOCAL default_statistics_target = 3; ANALYZE (SKIP_LOCKED) job (queue, state)';
const JOBS_PER_ANALYZE = 500;

/** Given a pool, BullMQ would look for its tables in a schema named `bullmq`. Ours were checked by `migrate`. */
class MigratedConnection extends PostgresConnection {
  override waitUntilReady(): Promise<void> {
    return Promise.resolve();
  }
}

class Backend extends PostgresQueueBackend {
  /** Otherwise a worker that knows of a delayed job may wait an hour without a look at its queue. */
  override get maximumBlockTimeout(): number {
    return WORKER_OPTIONS.drainDelay;
  }

  /** The connection is shared, so it stays open, but a worker's wait for a job must end. */
  override close(): Promise<void> {
    return this.disconnectBlocking();
  }

  /** BullMQ's own way creates temporary tables each time, which bloats the catalog and needs a further privilege. */
  override async addJobs(entries: Parameters<PostgresQueueBackend['addJobs']>[0]): Promise<string[]> {
    const queueName = this.qualifiedName;
    const flow = entries.map(({ job, jobId }) => ({
      queueName,
      prefix: '',
      jobData: job,
      jobId,
      parentKeyOpts: {},
    }));
    return (await this.addFlow(flow)).map(([error, id]) => {
      if (error) throw error;
      return String(id);
    });
  }
}

/** A process's BullMQ queues and workers. They share one pool, and one connection of it to listen on. */
export class Queues {
  private readonly connection: PostgresConnection;
  private readonly queues = new Map<string, ReturnType<Queues['open']>>();
  private readonly backend: BackendFactory<Backend, PostgresConnectionOptions> = (name, options) =>
    new Backend(this.connection, name, options, false);
  private addedSinceAnalyze = 0;

  constructor(private readonly pool: Pool) {
    this.connection = new MigratedConnection(pool);
  }

  onError(listener: (error: Error) => void): void {
    this.connection.on('error', listener);
  }

  async add(jobs: readonly Job[]): Promise<void> {
    for (const name of new Set(jobs.map(({ queue }) => queue))) {
      const own = jobs.filter(({ queue }) => queue === name);
      await this.queue(name).addBulk(
        own.map((job) => ({ name: '', data: undefined, opts: { ...jobOptions(job), ...REMOVE } })),
      );
    }
    this.addedSinceAnalyze += jobs.length;
    if (this.addedSinceAnalyze < JOBS_PER_ANALYZE) return;
    this.addedSinceAnalyze = 0;
    await this.pool.query(ANALYZE);
  }

  worker(queue: string, process: Processor, concurrency: number): QueueWorker {
    // Opening the queue stores its settings, which a worker alone would leave at their defaults.
    this.queue(queue);
    return new Worker(
      queue,
      process,
      { ...WORKER_OPTIONS, concurrency, connection: this.pool },
      this.backend,
    );
  }

  close(): void {
    this.connection.close().catch(() => undefined);
    this.pool.end().catch(() => undefined);
  }

  private queue(name: string) {
    const queue = this.queues.get(name) ?? this.open(name);
    this.queues.set(name, queue);
    return queue;
  }

  private open(name: string) {
    // Nobody reads the events, but here a length of 0 would keep them all.
    const queue = new Queue(
      name,
      { connection: this.pool, streams: { events: { maxLen: 1 } } },
      this.backend,
    );
    // Any error also rejects the `add` that it affects, and is reported there.
    return queue.on('error', () => undefined);
  }
}
