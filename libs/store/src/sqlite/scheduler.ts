import type { Row } from '../driver.js';
import { monotonic, UPKEEP_MS } from '../timing.js';
import type { Batch, Control, Delivery, Read, Report, Write } from './messages.js';
import type { Tables } from './tables.js';

/** How often the file is checked for other processes' messages and offers. */
const POLL_MS = 20;

/** Bounds how long a group holds the write lock. */
const GROUP_MS = 50;

/** Decides what the writer thread does next. All writes that are waiting share a transaction, and its fsync. */
export class Scheduler {
  private waiting: Batch[] = [];
  private nextUpkeep = 0;
  private sweptAll = true;
  /** Whether another process had the write lock at the last attempt. */
  private blocked = false;
  private timer?: NodeJS.Timeout;
  private immediate?: NodeJS.Immediate;
  private onIdle?: () => void;

  constructor(
    private readonly tables: Tables,
    private readonly send: (reports: Report[]) => void,
  ) {
    this.soon();
  }

  accept(batch: Batch): void {
    if (batch.to === 'control') {
      const requests = JSON.parse(batch.requests) as Control[];
      for (const request of requests) this.tables.control(request);
      this.send([{ is: 'answer', id: batch.id, rows: requests.map(() => []) }]);
    } else {
      this.waiting.push(batch);
    }
    this.soon();
  }

  /** Serves what is waiting, withdraws this process's presence, and stops. */
  close(closed: () => void): void {
    this.onIdle = () => {
      const giveUp = monotonic() + UPKEEP_MS;
      const withdraw = () => this.tables.writing(() => this.tables.leases.withdraw());
      while (!this.attempt([], withdraw) && monotonic() < giveUp);
      closed();
    };
    this.soon();
  }

  private soon(): void {
    this.immediate ??= setImmediate(() => this.turn());
  }

  private turn(): void {
    clearTimeout(this.timer);
    this.immediate = undefined;
    const due = this.serveReads();
    this.dropLate();
    this.blocked = !this.serveWrites(due);
    if (this.onIdle && this.waiting.length === 0) {
      this.onIdle();
      return;
    }
    const polling = this.tables.bus.listening || this.tables.queues.consuming;
    const pause = Math.min(polling ? POLL_MS : Infinity, this.nextUpkeep - monotonic());
    this.timer = setTimeout(
      () => this.soon(),
      this.blocked || this.waiting.length > 0 ? 1 : Math.max(pause, 1),
    );
  }

  private dropLate(): void {
    const now = monotonic();
    const late = this.waiting.filter(({ deadline }) => deadline < now);
    if (late.length > 0)
      this.fail(late, 'The file stayed locked by another process, or its disk is too slow.');
  }

  /** Returns whether offers are due for this process's consumers. */
  private serveReads(): boolean {
    const batches = this.waiting.filter(({ to }) => to === 'read');
    // A write is followed by a look at the bus and the queues in any case.
    if (batches.length === 0 && this.waiting.length > 0 && !this.blocked) return false;
    let due = false;
    this.attempt(batches, () =>
      this.tables.reading((now) => {
        const answers = batches.map((batch) =>
          answer(batch, (query) => this.tables.read(query as Read, now)),
        );
        due = this.tables.queues.hasDue(now);
        this.report(batches, [...this.tables.bus.receive(), ...answers]);
      }),
    );
    return due;
  }

  /** Returns false if another process has the lock. */
  private serveWrites(due: boolean): boolean {
    const batches = this.waiting.filter(({ to }) => to === 'write');
    const upkeep = monotonic() >= this.nextUpkeep;
    if (batches.length === 0 && !due && !upkeep) return true;
    if (!this.attempt(batches, () => this.writeGroup(batches, upkeep))) return false;
    if (upkeep) this.nextUpkeep = monotonic() + (this.sweptAll ? UPKEEP_MS : POLL_MS);
    this.attempt([], () => this.tables.database.checkpoint());
    return true;
  }

  private writeGroup(batches: readonly Batch[], upkeep: boolean): boolean {
    const { tables } = this;
    const started = monotonic();
    const reports: Report[] = [];
    let deliveries: Delivery[] = [];
    const written = tables.writing((now) => {
      for (const batch of batches) {
        reports.push(answer(batch, (write) => tables.write(write as Write, now)));
        if (monotonic() - started > GROUP_MS) break;
      }
      if (upkeep) this.sweptAll = tables.upkeep(now);
      if (!this.onIdle) deliveries = tables.queues.take(now);
    });
    if (!written) return false;

    const served = batches.slice(0, reports.length);
    tables.queues.hold(deliveries);
    if (deliveries.length > 0) reports.push({ is: 'deliveries', deliveries });
    if (upkeep && tables.leases.announced) reports.push({ is: 'renewal', at: started });
    if (tables.bus.listening)
      this.attempt([], () => tables.reading(() => reports.unshift(...tables.bus.receive())));
    this.report(served, reports);
    return true;
  }

  /** Fails the batches if `work` throws. Returns false if `work` does, which means that it met a lock. */
  private attempt(batches: readonly Batch[], work: () => unknown): boolean {
    try {
      return work() !== false;
    } catch (error) {
      this.fail(batches, String(error));
      return true;
    }
  }

  private fail(batches: readonly Batch[], reason: string): void {
    this.report(batches, [{ is: 'failure', ids: batches.map(({ id }) => id), reason }]);
  }

  private report(served: readonly Batch[], reports: Report[]): void {
    const done = new Set(served);
    this.waiting = this.waiting.filter((batch) => !done.has(batch));
    if (reports.length > 0) this.send(reports);
  }
}

function answer({ id, requests }: Batch, serve: (request: unknown) => Row): Report {
  return { is: 'answer', id, rows: (JSON.parse(requests) as unknown[]).map(serve) };
}
