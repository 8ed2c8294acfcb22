import type { Database } from './database.js';
import type { Message, WriterEvent } from './protocol.js';

/** A process that falls further behind than this is told that it has missed messages. */
const RETENTION_MS = 3000;

/** Publish and subscribe between the processes that share a file. All of a transaction's messages go in one row. */
export class Bus {
  private readonly channels = new Set<string>();
  private outgoing: Message[] = [];
  private lastReceivedId = 0;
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

  get hasSubscribers(): boolean {
    return this.channels.size > 0;
  }

  subscribe(channel: string): void {
    if (!this.hasSubscribers) this.lastReceivedId = this.lastId();
    this.channels.add(channel);
  }

  unsubscribe(channel: string): void {
    this.channels.delete(channel);
  }

  publish(channel: string, message: string): void {
    this.outgoing.push([channel, message]);
  }

  /** Returns whether there was anything to send. */
  flush(now: number): boolean {
    if (this.outgoing.length > 0) this.sql.send.run(now, JSON.stringify(this.outgoing));
    return this.outgoing.length > 0;
  }

  /** Drops what the last transaction buffered, whether or not it committed. */
  reset(): void {
    this.outgoing = [];
  }

  /** What any process, this one included, has published to the channels since the last call. */
  receive(): WriterEvent[] {
    const unread = this.hasSubscribers ? this.lastId() - this.lastReceivedId : 0;
    if (unread === 0) return [];
    const rows = this.sql.after.all(this.lastReceivedId);
    this.lastReceivedId += unread;
    const missed = rows.length < unread;
    const messages = rows.flatMap(([json]) =>
      (JSON.parse(json) as Message[]).filter(([channel]) => this.channels.has(channel)),
    );
    return missed || messages.length > 0 ? [{ type: 'messages', messages, missed }] : [];
  }

  sweep(now: number): void {
    const [oldest = now] = this.sql.oldest.get() ?? [];
    if (Math.abs(now - oldest) > 2 * RETENTION_MS) this.sql.sweep.run(now - RETENTION_MS, now + RETENTION_MS);
  }

  private lastId(): number {
    return this.sql.last.get()?.[0] ?? 0;
  }
}
