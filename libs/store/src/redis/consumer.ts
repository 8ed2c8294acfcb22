import { WaitingError, Worker, type Job, type JobsOptions } from 'bullmq';
import type { Consumer } from '#core';
import type { Offer } from '../driver.js';
import { UPKEEP_MS } from '../timing.js';
import type { Session } from './session.js';

/** BullMQ refuses job ids that are numbers, and would take one such as `wait` for a key of its own. */
const ID_MARK = '#';

/** BullMQ runs jobs with no priority, which it writes as 0, before all others: just the order that is wanted. */
export function jobOptions({ id, delay, priority }: Offer): JobsOptions {
  return { jobId: ID_MARK + id, delay, priority };
}

/** Delivers a queue's ids through one BullMQ worker after another, as sessions come and go. */
export class RedisConsumer implements Consumer {
  private worker?: Worker;
  private restart?: NodeJS.Timeout;
  private stopped = false;
  /** Counted here as well, since deliveries outlive the worker that began them. */
  private readonly underWay = new Set<Promise<unknown>>();

  constructor(
    private readonly queue: string,
    private readonly deliver: (id: string) => Promise<void>,
    private readonly concurrency: number,
    private readonly onError: (error: Error) => void,
  ) {}

  moveTo(session: Session | undefined): void {
    clearTimeout(this.restart);
    void this.worker?.close(true);
    this.worker = undefined;
    if (!session || this.stopped) return;

    // Opening the queue stores its settings, which a worker alone would leave at their defaults.
    session.queue(this.queue);
    const worker: Worker = new Worker(this.queue, (job) => this.process(job, worker), {
      connection: session.commands,
      prefix: session.queuePrefix,
      concurrency: this.concurrency,
      lockDuration: 4000,
      stalledInterval: 1000,
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      drainDelay: 1,
      runRetryDelay: 100,
      removeOnComplete: { count: 0 },
      removeOnFail: { count: 0 },
    });
    this.worker = worker.on('error', (error) => {
      if (worker !== this.worker || lostItsJob(error)) return;
      // Left running, a worker asks a server that refuses it again and again without a pause.
      this.onError(new Error(error.message));
      this.moveTo(undefined);
      this.restart = setTimeout(() => this.moveTo(session), UPKEEP_MS);
    });
  }

  /** The worker stays, to keep the locks of the deliveries under way and to remove their jobs. */
  async stop(): Promise<void> {
    this.stopped = true;
    await this.worker?.pause(true);
  }

  private async process(job: Job, worker: Worker): Promise<void> {
    while (this.underWay.size >= this.concurrency) await Promise.race(this.underWay);
    if (this.stopped || worker !== this.worker) {
      await job.moveToWait(job.token);
      throw new WaitingError();
    }
    const delivery = this.deliver(String(job.id).slice(ID_MARK.length));
    this.underWay.add(delivery);
    try {
      await delivery;
    } finally {
      this.underWay.delete(delivery);
    }
  }
}

/** A job whose lock lapsed is delivered again, which does no harm. BullMQ numbers the errors that say so. */
function lostItsJob(error: Error): boolean {
  return typeof (error as { code?: unknown }).code === 'number' || error.message.includes('renew lock');
}
