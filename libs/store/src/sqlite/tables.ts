import { ENQUEUED, type EncodedChange, type Job, type Row } from '../driver.js';
import { Bus } from './bus.js';
import { Counters } from './counters.js';
import type { Database, Durability } from './database.js';
import { Leases } from './leases.js';
import type { Control, Read, Write } from './protocol.js';
import { Queues } from './queues.js';
import { Records, type RecordMeta } from './records.js';

/** How many expired records, and how many counters, one transaction removes. */
const SWEEP_LIMIT = 500;

/** Routes each request to the table that serves it, and runs the transactions that span them. */
export class Tables {
  readonly bus: Bus;
  readonly queues: Queues;
  readonly leases: Leases;
  /** Whether the last write has a message or a job for other processes. */
  hasNews = false;
  private readonly counters: Counters;
  private readonly records: Records;

  constructor(readonly database: Database) {
    this.bus = new Bus(database);
    this.queues = new Queues(database);
    this.leases = new Leases(database);
    this.counters = new Counters(database);
    this.records = new Records(database, this.counters);
  }

  /** See `Database.read`. */
  inReadTransaction(work: (now: number) => void): boolean {
    this.counters.reset();
    return this.database.read(() => work(Date.now()));
  }

  /** See `Database.write`. */
  inWriteTransaction(work: (now: number) => void, durability: Durability = 'synced'): boolean {
    this.counters.reset();
    this.hasNews = false;
    this.bus.reset();
    this.records.reset();
    return this.database.write(() => {
      const now = Date.now();
      this.queues.removeFinished();
      work(now);
      this.records.flush();
      this.counters.flush();
      if (this.bus.flush(now)) this.hasNews = true;
    }, durability);
  }

  read(query: Read, now: number): Row {
    switch (query.op) {
      case 'get':
        return this.records.get(query.key, now);
      case 'log':
        return this.records.log(query, now);
      case 'range':
        return this.records.range(query, now);
      case 'count':
        return this.records.count(query, now);
      case 'subscribe':
        this.bus.subscribe(query.channel);
        return [];
      case 'present':
        return this.leases.list(now - query.lookback);
      case 'describe':
        return this.leases.describe(query.id, now - query.lookback);
    }
  }

  write(request: Write, now: number): Row {
    if (request.op === 'commit') return this.commit(request.changes, now);
    if (request.op === 'enqueue') this.enqueue(request, now);
    else if (request.op === 'raiseFormat') this.database.raiseFormat();
    else this.leases.announce(request.id, request.description, now);
    return [];
  }

  control(request: Control): void {
    if (request.op === 'delivered') this.queues.delivered(request.consumer, request.ticket);
    else if (request.op === 'consume')
      this.queues.consume(request.consumer, request.queue, request.concurrency);
    else if (request.op === 'stop') this.queues.stop(request.consumer);
    else this.bus.unsubscribe(request.channel);
  }

  /** Renews this process's leases and removes what has expired. Returns false if more remains to be removed. */
  maintain(now: number): boolean {
    this.leases.renew(now);
    this.queues.renew(now);
    this.bus.sweep(now);
    return (
      Math.max(this.counters.sweep(now, SWEEP_LIMIT), this.records.sweep(now, SWEEP_LIMIT)) < SWEEP_LIMIT
    );
  }

  /** Checks every change before it applies any, so that a refused commit needs no rollback of the shared transaction. */
  private commit(changes: readonly EncodedChange[], now: number): Row {
    // An empty commit is a ping. Only a real write shows whether the file can be written.
    if (changes.length === 0) this.database.touch();
    const metas: (RecordMeta | undefined)[] = [];
    const refused = changes.findIndex((change, i) => {
      if (change.op === 'publish') return false;
      if (change.op === 'add')
        return this.counters.total(change.key, now) + change.amount > (change.max ?? Infinity);
      metas[i] = this.records.meta(change.key, now);
      return (metas[i]?.[1] ?? 0) !== change.revision;
    });
    if (refused >= 0) return [refused + 1];

    const row = [0];
    changes.forEach((change, i) => {
      const meta = metas[i];
      if (change.op === 'put') this.records.put(change, meta, now);
      else if (change.op === 'add') row.push(this.counters.add(change.key, change.amount, now, change.ttl));
      else if (change.op === 'publish') this.bus.publish(change.channel, change.message);
      else if (meta) this.records.remove(meta, now);
    });
    for (const change of changes) {
      if (change.op !== 'put' || !change.job || (row[1] ?? 0) > change.job.maxTotal) continue;
      this.enqueue({ ...change.job, delay: 0 }, now);
      row[0] = ENQUEUED;
    }
    return row;
  }

  private enqueue(job: Job, now: number): void {
    this.queues.enqueue(job, now);
    this.hasNews = true;
  }
}
