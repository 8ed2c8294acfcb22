import { WaitingError, type Job as BullJob, type JobsOptions, type Processor } from 'bullmq';
import type { Consumer } from '#core';
import type { Job } from '../driver.js';
import { MAINTENANCE_INTERVAL_MS } from '../timing.js';

/** BullMQ refuses job ids that are numbers, and an id such as `wait` would collide with one of its own keys. */
export const JOB_ID_PREFIX = '#';

/** To BullMQ, priority 0 means none. It runs such jobs first, which is what our priority 0 means too. */
export function jobOptions({ id, delay, priority }: Job): JobsOptions {
  return { jobId: JOB_ID_PREFIX + id, delay, priority };
}

export const WORKER_OPTIONS = {
  lockDuration: 4000,
  maxStalledCount: 2 ** 31 - 1,
  stalledInterval: 2000,
  drainDelay: 10,
  runRetryDelay: 100,
  removeOnComplete: { count: 0 },
  removeOnFail: { count: 0 },
};

/** An idle worker ends a wait for a job every `drainDelay`. It has stalled if this many checks in a row find none. */
const STALL_CHECKS = 5;
const STALL_CHECK_MS = 5000;

/** What a BullMQ worker offers on any of its backends. */
export interface QueueWorker {
  on(event: 'error', listener: (error: Error) => void): this;
  getBackend(): { waitForJob(seconds: number): Promise<unknown> };
  pause(doNotWaitActive: boolean): Promise<void>;
  close(force: boolean): Promise<void>;
}

export interface QueueClient {
  worker(queue: string, process: Processor, concurrency: number): QueueWorker;
}

interface Listeners {
  onError(error: Error): void;
  /** The worker has room, and neither takes jobs nor waits for them. Its client should be replaced. */
  onStall(): void;
}

/** Delivers a queue's ids through a BullMQ worker, which is replaced whenever the client is. */
export class BullConsumer implements Consumer {
  private worker?: QueueWorker;
  private restart?: NodeJS.Timeout;
  private stallCheck?: NodeJS.Timeout;
  /** Checks are counted, not timed, so that a process that was paused does not blame its worker. */
  private silentChecks = 0;
  private stopped = false;
  /** BullMQ limits concurrency for each worker, but a delivery can outlive the worker that began it. */
  private readonly inFlight = new Set<Promise<unknown>>();

  constructor(
    private readonly queue: string,
    private readonly deliver: (id: string) => Promise<void>,
    private readonly concurrency: number,
    private readonly listeners: Listeners,
  ) {}

  setClient(client: QueueClient | undefined): void {
    clearTimeout(this.restart);
    clearInterval(this.stallCheck);
    void this.worker?.close(true);
    this.worker = undefined;
    if (!client || this.stopped) return;

    const worker: QueueWorker = client.worker(
      this.queue,
      (job) => this.process(job, worker),
      this.concurrency,
    );
    this.worker = worker.on('error', (error) => {
      if (worker !== this.worker || isLostLock(error)) return;
      // Left running, the worker would retry a refused command in a tight loop.
      this.listeners.onError(new Error(error.message));
      this.setClient(undefined);
      this.restart = setTimeout(() => this.setClient(client), MAINTENANCE_INTERVAL_MS);
    });
    this.watchForStall(worker);
  }

  /** The worker stays, to keep the locks of the deliveries under way and to remove their jobs. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearInterval(this.stallCheck);
    await this.worker?.pause(true);
  }

  /** BullMQ reports no failure to connect, and waits without limit for a connection of its own that has hung. */
  private watchForStall(worker: QueueWorker): void {
    const backend = worker.getBackend();
    const waitForJob = backend.waitForJob.bind(backend);
    backend.waitForJob = async (seconds) => {
      const marker = await waitForJob(seconds);
      this.silentChecks = 0;
      return marker;
    };
    this.silentChecks = 0;
    this.stallCheck = setInterval(() => {
      if (this.inFlight.size >= this.concurrency) this.silentChecks = 0;
      else if (++this.silentChecks === STALL_CHECKS) this.listeners.onStall();
    }, STALL_CHECK_MS).unref();
  }

  private async process(job: BullJob, worker: QueueWorker): Promise<void> {
    this.silentChecks = 0;
    while (this.inFlight.size >= this.concurrency) await Promise.race(this.inFlight);
    if (this.stopped || worker !== this.worker) {
      await job.moveToWait(job.token);
      throw new WaitingError();
    }
    const delivery = this.deliver(String(job.id).slice(JOB_ID_PREFIX.length));
    this.inFlight.add(delivery);
    try {
      await delivery;
    } finally {
      this.inFlight.delete(delivery);
    }
  }
}

/** A job whose lock expired is delivered again, which does no harm. BullMQ gives such errors a numeric code. */
function isLostLock(error: Error): boolean {
  return typeof (error as { code?: unknown }).code === 'number' || error.message.includes('renew lock');
}
