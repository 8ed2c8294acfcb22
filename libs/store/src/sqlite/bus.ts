import type { Database } from './database.js';
import type { Message, Report } from './messages.js';

/** A process that falls further behind than this is told that it has missed messages. */
const KEPT_MS = 3000;

/** Messages between the processes that share a file: one row for all that a transaction publishes. */
export class Bus {
  private readonly channels = new Set<string>();
  private outgoing: Message[] = [];
  private heardUpTo = 0;
  private readonly sql;

  constructor(database: Database) {
    this.sql = {
      send: database.prepare('INSERT INTO bus VALUES (NULL, ?, ?)'),
      last: database.prepare<[number]>("SELECT seq FROM sqlite_sequence WHERE name = 'bus'"),
      after: database.prepare<[string]>('SELECT messages FROM bus WHERE id > ? ORDER BY id'),
      oldest: database.prepare<[number]>('SELECT sent FROM bus ORDER BY id LIMIT 1'),
      sweep: database.prepare('DELETE FROM bus WHERE sent NOT BETWEEN ? AND ?'),
    };
  }

  get listening(): boolean {
    return this.channels.size > 0;
  }

  listen(channel: string): void {
    if (!this.listening) this.heardUpTo = this.last();
    this.channels.add(channel);
  }

  unlisten(channel: string): void {
    this.channels.delete(channel);
  }

  publish(channel: string, message: string): void {
    this.outgoing.push([channel, message]);
  }

  save(now: number): void {
    if (this.outgoing.length > 0) this.sql.send.run(now, JSON.stringify(this.outgoing));
  }

  /** To be called when a transaction ends, in whichever way. */
  forget(): void {
    this.outgoing = [];
  }

  /** What any process, this one included, has published to the channels since the last call. */
  receive(): Report[] {
    const unheard = this.listening ? this.last() - this.heardUpTo : 0;
    if (unheard === 0) return [];
    const rows = this.sql.after.all(this.heardUpTo);
    this.heardUpTo += unheard;
    const missed = rows.length < unheard;
    const messages = rows.flatMap(([json]) =>
      (JSON.parse(json) as Message[]).filter(([channel]) => this.channels.has(channel)),
    );
    return missed || messages.length > 0 ? [{ is: 'messages', messages, missed }] : [];
  }

  sweep(now: number): void {
    const [oldest = now] = this.sql.oldest.get() ?? [];
    if (Math.abs(now - oldest) > 2 * KEPT_MS) this.sql.sweep.run(now - KEPT_MS, now + KEPT_MS);
  }

  private last(): number {
    return this.sql.last.get()?.[0] ?? 0;
  }
}
