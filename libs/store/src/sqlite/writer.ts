// The thread that owns the connection to the file, so that neither fsync nor a lock blocks the main thread.
import { parentPort, type MessagePort } from 'node:worker_threads';
import type { Row } from '../driver.js';
import { MAINTENANCE_INTERVAL_MS, monotonicNow } from '../timing.js';
import { Database, NOT_A_STORE } from './database.js';
import type {
  Batch,
  Control,
  Delivery,
  OpenResult,
  Read,
  WriterEvent,
  WriterRequest,
  Write,
} from './protocol.js';
import { Tables } from './tables.js';
import { WriteSignal } from './write-signal.js';

/** How often the file is checked for other processes' messages and jobs, where they cannot signal their writes. */
const POLL_MS = 20;
/** The same where they can, in case a signal is lost or the writer is of a release that sends none. */
const SLOW_POLL_MS = 250;

/** How long one transaction goes on taking further batches, while it holds the write lock. */
const MAX_GROUP_MS = 50;

/** Decides what the writer thread does next. All writes that are waiting share a transaction, and its fsync. */
class Scheduler {
  private waiting: Batch[] = [];
  private nextMaintenance = 0;
  private sweptAll = true;
  private isNearlyFull = false;
  /** Whether another process had the write lock at the last attempt. */
  private blocked = false;
  private timer?: NodeJS.Timeout;
  private immediate?: NodeJS.Immediate;
  private onDrained?: () => void;
  /** When this process's consumers next have a job to take, as far as it has seen. */
  private nextJobAt = Infinity;
  private readonly signal: WriteSignal;

  constructor(
    private readonly tables: Tables,
    private readonly send: (events: WriterEvent[]) => void,
  ) {
    this.signal = new WriteSignal(tables.database.path, () => this.schedule());
    this.schedule();
  }

  accept(batch: Batch): void {
    const { id, kind, requests } = batch;
    if (kind === 'control') {
      for (const request of requests) this.tables.control(request as Control);
      this.send([{ type: 'result', id, rows: requests.map(() => []) }]);
    } else {
      this.waiting.push(batch);
    }
    this.schedule();
  }

  /** Serves what is waiting, removes this process's leases, and stops. */
  close(closed: () => void): void {
    this.onDrained = () => {
      this.signal.close();
      const deadline = monotonicNow() + MAINTENANCE_INTERVAL_MS;
      const removeOwnLeases = () => this.tables.inWriteTransaction(() => this.tables.leases.removeOwn());
      while (!this.attempt([], removeOwnLeases) && monotonicNow() < deadline);
      closed();
    };
    this.schedule();
  }

  private schedule(): void {
    this.immediate ??= setImmediate(() => this.tick());
  }

  private tick(): void {
    clearTimeout(this.timer);
    this.immediate = undefined;
    this.serveReads();
    this.failOverdue();
    this.blocked = !this.serveWrites();
    if (this.onDrained && this.waiting.length === 0) {
      this.onDrained();
      return;
    }
    const polling = this.tables.bus.hasSubscribers || this.tables.queues.hasConsumers;
    const delay = Math.min(
      polling ? (this.signal.works ? SLOW_POLL_MS : POLL_MS) : Infinity,
      this.nextJobAt - Date.now(),
      this.nextMaintenance - monotonicNow(),
    );
    this.timer = setTimeout(
      () => this.schedule(),
      this.blocked || this.waiting.length > 0 ? 1 : Math.max(delay, 1),
    );
  }

  private failOverdue(): void {
    const now = monotonicNow();
    const overdue = this.waiting.filter(({ deadline }) => deadline < now);
    if (overdue.length > 0)
      this.fail(overdue, 'The file stayed locked by another process, or its disk is too slow.');
  }

  private serveReads(): void {
    const batches = this.waiting.filter(({ kind }) => kind === 'read');
    // With only writes waiting, no read is needed: the bus and the queues are checked after each write.
    if (batches.length === 0 && this.waiting.length > 0 && !this.blocked) return;
    this.attempt(batches, () =>
      this.tables.inReadTransaction((now) => {
        const results = batches.map((batch) =>
          resultOf(batch, (query) => this.tables.read(query as Read, now)),
        );
        this.nextJobAt = this.tables.queues.nextJobAt();
        this.finish(batches, [...this.tables.bus.receive(), ...results]);
      }),
    );
  }

  /** Returns false if another process has the lock. */
  private serveWrites(): boolean {
    const batches = this.waiting.filter(({ kind }) => kind === 'write');
    const maintenanceDue = monotonicNow() >= this.nextMaintenance;
    if (batches.length === 0 && this.nextJobAt > Date.now() && !maintenanceDue) return true;
    // Found again by the write. If that fails, the next poll tries again.
    this.nextJobAt = Infinity;
    if (!this.attempt(batches, () => this.writeGroup(batches, maintenanceDue))) return false;
    if (maintenanceDue)
      this.nextMaintenance = monotonicNow() + (this.sweptAll ? MAINTENANCE_INTERVAL_MS : POLL_MS);
    this.attempt([], () => this.tables.database.checkpoint());
    return true;
  }

  private checkRoom(): void {
    const isNearlyFull = this.tables.database.isNearlyFull();
    if (isNearlyFull !== this.isNearlyFull) this.send([{ type: 'room', isNearlyFull }]);
    this.isNearlyFull = isNearlyFull;
  }

  private writeGroup(batches: readonly Batch[], maintenanceDue: boolean): boolean {
    const { tables } = this;
    const started = monotonicNow();
    const events: WriterEvent[] = [];
    let deliveries: Delivery[] = [];
    const write = (now: number) => {
      if (maintenanceDue) tables.database.fitRoom();
      this.checkRoom();
      for (const batch of batches) {
        events.push(resultOf(batch, (write) => tables.write(write as Write, now)));
        if (monotonicNow() - started > MAX_GROUP_MS) break;
      }
      if (maintenanceDue) this.sweptAll = tables.maintain(now);
      if (!this.onDrained) deliveries = tables.queues.take(now);
    };
    // Without a request in it, a transaction has only leases and removals, which are made again if a power cut loses them.
    if (!tables.inWriteTransaction(write, batches.length > 0 ? 'synced' : 'unsynced')) return false;
    if (tables.hasNews) this.signal.send();

    const served = batches.slice(0, events.length);
    tables.queues.markActive(deliveries);
    if (deliveries.length > 0) events.push({ type: 'deliveries', deliveries });
    if (maintenanceDue && tables.leases.hasAnnounced) events.push({ type: 'renewal', at: started });
    this.attempt([], () =>
      tables.inReadTransaction(() => {
        events.unshift(...tables.bus.receive());
        this.nextJobAt = tables.queues.nextJobAt();
      }),
    );
    this.finish(served, events);
    return true;
  }

  /** Fails the batches if `work` throws. Returns false if `work` does, which means that the file was locked. */
  private attempt(batches: readonly Batch[], work: () => unknown): boolean {
    try {
      return work() !== false;
    } catch (error) {
      this.fail(batches, String(error));
      return true;
    }
  }

  private fail(batches: readonly Batch[], reason: string): void {
    this.finish(batches, [{ type: 'failure', ids: batches.map(({ id }) => id), reason }]);
  }

  /** Removes batches from those waiting, and sends the events to the main thread. */
  private finish(served: readonly Batch[], events: WriterEvent[]): void {
    const done = new Set(served);
    this.waiting = this.waiting.filter((batch) => !done.has(batch));
    if (events.length > 0) this.send(events);
  }
}

function resultOf({ id, requests }: Batch, serve: (request: unknown) => Row): WriterEvent {
  return { type: 'result', id, rows: requests.map(serve) };
}

function serve(port: MessagePort, path: string): OpenResult {
  try {
    const database = new Database(path);
    const scheduler = new Scheduler(new Tables(database), (events) => port.postMessage(events));
    port.on('message', (message: WriterRequest) => {
      if (message !== 'close') {
        scheduler.accept(message);
        return;
      }
      scheduler.close(() => {
        database.close();
        port.close();
      });
    });
    return null;
  } catch (error) {
    const { message } = error as Error;
    return message.includes('not a database') ? NOT_A_STORE : message;
  }
}

parentPort?.once('message', (path: string) => parentPort?.postMessage(serve(parentPort, path)));
