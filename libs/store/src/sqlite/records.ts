import type { CountQuery, PutStep, RangeQuery, Row } from '../driver.js';
import type { Counters } from './counters.js';
import type { Database } from './database.js';
import { Inserts } from './inserts.js';

/** What a write needs to know of a stored record, which may have expired. */
export type Head = [id: number, revision: number, expires: number | null, logged: number, indexes: string];

const HEAD = 'id, revision, expires, logged, indexes';
const LIVE = '(expires IS NULL OR expires > ?)';

/** Lies above every position. */
const TOP = '\x7f';

/** Records, their logs and their index entries. */
export class Records {
  private readonly sql;
  private readonly newLogEntries: Inserts;
  private readonly newIndexEntries: Inserts;
  /** The records whose new entries are not in the tables yet. */
  private readonly unsaved = new Set<number>();

  constructor(
    database: Database,
    private readonly counters: Counters,
  ) {
    this.newLogEntries = new Inserts(database, 'logs');
    this.newIndexEntries = new Inserts(database, 'entries');
    const range = (order: string) =>
      database.prepare<[string, number, string]>(
        `SELECT position, revision, value FROM entries CROSS JOIN records ON id = record
         WHERE name = ? AND position >= ? AND position < ? AND ${LIVE} ORDER BY position ${order} LIMIT ?`,
      );
    this.sql = {
      head: database.prepare<Head>(`SELECT ${HEAD} FROM records WHERE key = ?`),
      expired: database.prepare<Head>(`SELECT ${HEAD} FROM records WHERE expires <= ? LIMIT ?`),
      insert: database.prepare('INSERT INTO records VALUES (NULL, ?, 1, ?, ?, ?, ?)'),
      update: database.prepare(
        'UPDATE records SET revision = revision + 1, expires = ?, logged = ?, indexes = ?, value = ? WHERE id = ?',
      ),
      remove: database.prepare('DELETE FROM records WHERE id = ?'),
      get: database.prepare<[number, string]>(
        `SELECT revision, value FROM records WHERE key = ? AND ${LIVE}`,
      ),
      removeLog: database.prepare('DELETE FROM logs WHERE record = ?'),
      log: database.prepare<[string | null]>(
        `SELECT group_concat(entry, char(10) ORDER BY place) FROM records CROSS JOIN logs ON record = id
         WHERE key = ? AND ${LIVE} AND place >= ? AND place < ?`,
      ),
      unlist: database.prepare('DELETE FROM entries WHERE name = ? AND position = ? AND record = ?'),
      ascending: range('ASC'),
      descending: range('DESC'),
      count: database.prepare<[number]>(
        'SELECT count(*) FROM entries WHERE name = ? AND position >= ? AND position < ?',
      ),
    };
  }

  /** Removes the record if it has expired, so that what comes back is live. */
  head(key: string, now: number): Head | undefined {
    const head = this.sql.head.get(key);
    if (!head || (head[2] ?? Infinity) > now) return head;
    this.remove(head, now);
    return undefined;
  }

  put({ key, value, indexes, append, ttl }: PutStep, head: Head | undefined, now: number): void {
    const [existing, , , logged = 0, listed = ''] = head ?? [];
    const columns = [ttl === undefined ? null : now + ttl, logged + append.length, indexes, value];
    if (existing !== undefined) this.sql.update.run(...columns, existing);
    const id = existing ?? Number(this.sql.insert.run(key, ...columns).lastInsertRowid);
    if (this.unsaved.has(id)) this.save();
    this.unsaved.add(id);
    append.forEach((entry, place) => this.newLogEntries.add(id, logged + place, entry));
    this.relist(id, listed, indexes, now);
  }

  remove([id, , , logged, indexes]: Head, now: number): void {
    if (this.unsaved.has(id)) this.save();
    this.sql.remove.run(id);
    if (logged > 0) this.sql.removeLog.run(id);
    this.relist(id, indexes, '', now);
  }

  sweep(now: number, limit: number): number {
    const expired = this.sql.expired.all(now, limit);
    for (const head of expired) this.remove(head, now);
    return expired.length;
  }

  get(key: string, now: number): Row {
    return this.sql.get.get(key, now) ?? [];
  }

  log(key: string, skip: number, limit: number, now: number): Row {
    return this.sql.log.get(key, now, skip, skip + limit)?.[0]?.split('\n') ?? [];
  }

  range({ index, above, below = TOP, descending, limit }: RangeQuery, now: number): Row {
    return this.sql[descending ? 'descending' : 'ascending']
      .all(index, lowest(above), below, now, limit)
      .flat();
  }

  count({ index, above, below }: CountQuery, now: number): Row {
    if (above === undefined && below === undefined) return [this.counters.total(sizeOf(index), now)];
    return this.sql.count.get(index, lowest(above), below ?? TOP) ?? [0];
  }

  /** To be called before a transaction commits. */
  save(): void {
    this.newLogEntries.save();
    this.newIndexEntries.save();
    this.unsaved.clear();
  }

  /** To be called when a transaction ends, in whichever way. */
  forget(): void {
    this.newLogEntries.forget();
    this.newIndexEntries.forget();
    this.unsaved.clear();
  }

  private relist(id: number, before: string, after: string, now: number): void {
    if (before === after) return;
    const added = positions(after);
    for (const [index, position] of positions(before)) {
      if (added.get(index) === position) {
        added.delete(index);
      } else {
        this.sql.unlist.run(index, position, id);
        this.counters.add(sizeOf(index), -1, now);
      }
    }
    for (const [index, position] of added) {
      this.newIndexEntries.add(index, position, id);
      this.counters.add(sizeOf(index), 1, now);
    }
  }
}

function lowest(above: string | undefined): string {
  return above === undefined ? '' : `${above}\x01`;
}

/** The counter that holds an index's size. No encoded name has a line break, so it is nobody else's. */
function sizeOf(index: string): string {
  return `\n${index}`;
}

function positions(indexes: string): Map<string, string> {
  const lines = indexes.split('\n');
  const byIndex = new Map<string, string>();
  for (let line = 1; line < lines.length; line += 2) byIndex.set(lines[line - 1] ?? '', lines[line] ?? '');
  return byIndex;
}
