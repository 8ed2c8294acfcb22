import type { Row, Step } from '../driver.js';
import { Bus } from './bus.js';
import { Counters } from './counters.js';
import type { Database } from './database.js';
import { Leases } from './leases.js';
import type { Control, Read, Write } from './messages.js';
import { Queues } from './queues.js';
import { Records, type Head } from './records.js';

/** How many expired records, and how many counters, one transaction removes. */
const SWEEP_LIMIT = 500;

/** Gives each request its meaning in terms of the file's tables. */
export class Tables {
  readonly bus: Bus;
  readonly queues: Queues;
  readonly leases: Leases;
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
  reading(work: (now: number) => void): boolean {
    this.counters.forget();
    return this.database.read(() => work(Date.now()));
  }

  /** See `Database.write`. */
  writing(work: (now: number) => void): boolean {
    this.counters.forget();
    this.bus.forget();
    this.records.forget();
    return this.database.write(() => {
      const now = Date.now();
      this.queues.removeFinished();
      work(now);
      this.records.save();
      this.counters.save();
      this.bus.save(now);
    });
  }

  read(query: Read, now: number): Row {
    switch (query.op) {
      case 'get':
        return this.records.get(query.key, now);
      case 'log':
        return this.records.log(query.key, query.skip, query.limit, now);
      case 'range':
        return this.records.range(query, now);
      case 'count':
        return this.records.count(query, now);
      case 'listen':
        this.bus.listen(query.channel);
        return [];
      case 'present':
        return this.leases.list(now - query.lookback);
      case 'describe':
        return this.leases.describe(query.id, now - query.lookback);
    }
  }

  write(request: Write, now: number): Row {
    if (request.op === 'commit') return this.commit(request.steps, now);
    if (request.op === 'offer') this.queues.offer(request, now);
    else this.leases.announce(request.id, request.description, now);
    return [];
  }

  control(request: Control): void {
    if (request.op === 'delivered') this.queues.delivered(request.consumer, request.ticket);
    else if (request.op === 'consume')
      this.queues.consume(request.consumer, request.queue, request.concurrency);
    else if (request.op === 'stop') this.queues.stop(request.consumer);
    else this.bus.unlisten(request.channel);
  }

  /** Renews this process's leases and removes what has expired. Returns whether it got through all of that. */
  upkeep(now: number): boolean {
    this.leases.renew(now);
    this.queues.renew(now);
    this.bus.sweep(now);
    return (
      Math.max(this.counters.sweep(now, SWEEP_LIMIT), this.records.sweep(now, SWEEP_LIMIT)) < SWEEP_LIMIT
    );
  }

  /** Checks every step before it applies any, so that a refusal has nothing to undo in its group. */
  private commit(steps: readonly Step[], now: number): Row {
    // An empty commit asks whether the file can be written, which only a write can tell.
    if (steps.length === 0) this.database.touch();
    const heads: (Head | undefined)[] = [];
    const refused = steps.findIndex((step, place) => {
      if (step.op === 'publish') return false;
      if (step.op === 'add') return this.counters.total(step.key, now) + step.amount > (step.max ?? Infinity);
      heads[place] = this.records.head(step.key, now);
      return (heads[place]?.[1] ?? 0) !== step.revision;
    });
    if (refused >= 0) return [refused + 1];

    const answer = [0];
    steps.forEach((step, place) => {
      const head = heads[place];
      if (step.op === 'put') this.records.put(step, head, now);
      else if (step.op === 'add') answer.push(this.counters.add(step.key, step.amount, now, step.ttl));
      else if (step.op === 'publish') this.bus.publish(step.channel, step.message);
      else if (head) this.records.remove(head, now);
    });
    return answer;
  }
}
