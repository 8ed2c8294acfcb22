import type { Job } from '../driver.js';
import type { Database } from './database.js';
import type { Delivery } from './protocol.js';

const DELIVERY_LEASE_MS = 5000;

interface Consumer {
  readonly queue: string;
  concurrency: number;
  /** The tickets (row ids) of the jobs that it is working on. */
  readonly active: Set<number>;
}

/** The queues. A job is hidden while it is delayed or being delivered, and ready when `hidden_until` is 0. */
export class Queues {
  private readonly consumers = new Map<number, Consumer>();
  private finished: number[] = [];
  private readonly sql;

  constructor(database: Database) {
    const TICKETS = 'ticket IN (SELECT value FROM json_each(?))';
    this.sql = {
      enqueue: database.prepare('INSERT OR IGNORE INTO offers VALUES (NULL, ?, ?, ?, ?)'),
      next: database.prepare<[number | null]>('SELECT min(hidden_until) FROM offers WHERE queue = ?'),
      markReady: database.prepare(
        'UPDATE OR FAIL offers SET hidden_until = 0 WHERE queue = ? AND hidden_until BETWEEN 1 AND ?',
      ),
      ready: database.prepare<[number, string]>(
        'SELECT ticket, id FROM offers WHERE queue = ? AND hidden_until = 0 ORDER BY priority, ticket LIMIT ?',
      ),
      hide: database.prepare(`UPDATE OR FAIL offers SET hidden_until = ? WHERE ${TICKETS}`),
      remove: database.prepare(`DELETE FROM offers WHERE ${TICKETS}`),
    };
  }

  get hasConsumers(): boolean {
    return this.consumers.size > 0;
  }

  enqueue({ queue, id, priority, delay }: Job, now: number): void {
    this.sql.enqueue.run(queue, id, priority, delay > 0 ? now + delay : 0);
  }

  consume(consumer: number, queue: string, concurrency: number): void {
    this.consumers.set(consumer, { queue, concurrency, active: new Set() });
  }

  stop(id: number): void {
    const consumer = this.consumers.get(id);
    if (consumer) consumer.concurrency = 0;
  }

  delivered(consumer: number, ticket: number): void {
    this.consumers.get(consumer)?.active.delete(ticket);
    this.finished.push(ticket);
  }

  /** From when `take` would find a job. Unlike `take`, this needs no write lock. */
  nextJobAt(): number {
    return Math.min(...[...this.consumers.values()].map((consumer) => this.nextJobFor(consumer)));
  }

  /** If the transaction fails, these jobs are delivered again, which consumers must expect anyway. */
  removeFinished(): void {
    if (this.finished.length > 0) this.sql.remove.run(JSON.stringify(this.finished.splice(0)));
  }

  /** Hides as many jobs as the consumers have room for. Pass them to `markActive` once that is committed. */
  take(now: number): Delivery[] {
    return [...this.consumers].flatMap(([number, consumer]) => {
      if (this.nextJobFor(consumer) > now) return [];
      const { queue, concurrency, active } = consumer;
      this.sql.markReady.run(queue, now);
      const ready = this.sql.ready.all(queue, concurrency - active.size);
      this.sql.hide.run(now + DELIVERY_LEASE_MS, JSON.stringify(ready.map(([ticket]) => ticket)));
      return ready.map(([ticket, id]): Delivery => [number, ticket, id]);
    });
  }

  markActive(deliveries: readonly Delivery[]): void {
    for (const [consumer, ticket] of deliveries) this.consumers.get(consumer)?.active.add(ticket);
  }

  renew(now: number): void {
    for (const [consumer, { concurrency, active }] of this.consumers) {
      if (active.size > 0) this.sql.hide.run(now + DELIVERY_LEASE_MS, JSON.stringify([...active]));
      else if (concurrency === 0) this.consumers.delete(consumer);
    }
  }

  private nextJobFor({ queue, concurrency, active }: Consumer): number {
    return active.size < concurrency ? (this.sql.next.get(queue)?.[0] ?? Infinity) : Infinity;
  }
}
