import { MAX_PAGE_ENTRIES } from '../driver.js';
import type { CountQuery, EncodedPut, LogQuery, RangeQuery, Row } from '../driver.js';
import type { Counters } from './counters.js';
import type { Database, Parameter } from './database.js';

/** A record's columns other than its key and value. `logged` is the length of its log. */
export type RecordMeta = [
  id: number,
  revision: number,
  expires: number | null,
  logged: number,
  indexes: string,
];

const META = 'id, revision, expires, logged, indexes';
const LIVE = '(expires IS NULL OR expires > ?)';
const IN_ENTRIES = 'name = ? AND position >= ? AND position < ?';
const IN_KEYS = 'key >= ?1 || ?2 AND key < ?1 || ?3';

/** A read of no more log entries, as a worker makes for each new task, first tries to do without their sizes. */
const FEW_ENTRIES = 16;

/** Sorts after every position. */
const MAX_POSITION = '\x7f';

/** An index whose name starts with this has no entries, only a size. The index of the records' keys stands in for it. */
const KEYS = 'keys/';

/** Records, their logs and their index entries. */
export class Records {
  private readonly sql;
  private readonly newLogEntries: BulkInsert;
  private readonly newIndexEntries: BulkInsert;
  /** The records whose new log and index entries have not been flushed yet. */
  private readonly buffered = new Set<number>();

  constructor(
    database: Database,
    private readonly counters: Counters,
  ) {
    this.newLogEntries = new BulkInsert(database, 'logs');
    this.newIndexEntries = new BulkInsert(database, 'entries');
    const listing = (position: string, from: string, within: string, sortedBy: string) => {
      const range = (order: string) =>
        database.prepare<[string, number, string]>(
          `SELECT ${position}, revision, value FROM ${from} WHERE ${within} AND ${LIVE} ORDER BY ${sortedBy} ${order} LIMIT ?`,
        );
      return { ascending: range('ASC'), descending: range('DESC') };
    };
    const fromLog = `FROM records CROSS JOIN logs ON record = id WHERE key = ? AND ${LIVE} AND place >= ? AND place < ?`;
    // The subquery follows the index. An ORDER BY in group_concat would sort again.
    const joined = (column: string) =>
      database.prepare<[string | null]>(
        `SELECT group_concat(line, char(10)) FROM (SELECT ${column} AS line ${fromLog} ORDER BY place)`,
      );
    this.sql = {
      meta: database.prepare<RecordMeta>(`SELECT ${META} FROM records WHERE key = ?`),
      expired: database.prepare<RecordMeta>(`SELECT ${META} FROM records WHERE expires <= ? LIMIT ?`),
      insert: database.prepare('INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)'),
      update: database.prepare(
        'UPDATE records SET revision = ?, expires = ?, logged = ?, indexes = ?, value = ? WHERE id = ?',
      ),
      remove: database.prepare('DELETE FROM records WHERE id = ?'),
      get: database.prepare<[number, string]>(
        `SELECT revision, value FROM records WHERE key = ? AND ${LIVE}`,
      ),
      removeLog: database.prepare('DELETE FROM logs WHERE record = ?'),
      logSizes: joined('octet_length(entry)'),
      log: joined('entry'),
      smallEntries: joined('iif(octet_length(entry) <= ?, entry, NULL)'),
      logEntry: database.prepare<[string]>(`SELECT entry ${fromLog}`),
      removeEntry: database.prepare('DELETE FROM entries WHERE name = ? AND position = ? AND record = ?'),
      entries: {
        ...listing('position', 'entries CROSS JOIN records ON id = record', IN_ENTRIES, 'position'),
        count: database.prepare<[number]>(`SELECT count(*) FROM entries WHERE ${IN_ENTRIES}`),
      },
      keys: {
        ...listing('substr(key, length(?1) + 1)', 'records', IN_KEYS, 'key'),
        count: database.prepare<[number]>(`SELECT count(*) FROM records WHERE ${IN_KEYS}`),
      },
    };
  }

  /** An expired record is removed, and reported as absent. */
  meta(key: string, now: number): RecordMeta | undefined {
    const meta = this.sql.meta.get(key);
    if (!meta || (meta[2] ?? Infinity) > now) return meta;
    this.remove(meta, now);
    return undefined;
  }

  put(change: EncodedPut, meta: RecordMeta | undefined, now: number): void {
    const { key, revision, next = revision + 1, value, indexes, append, ttl } = change;
    const [existing, , , logged = 0, oldIndexes = ''] = meta ?? [];
    const columns = [next, ttl === undefined ? null : now + ttl, logged + append.length, indexes, value];
    if (existing !== undefined) this.sql.update.run(...columns, existing);
    const id = existing ?? Number(this.sql.insert.runWithResult(key, ...columns).lastInsertRowid);
    if (this.buffered.has(id)) this.flush();
    this.buffered.add(id);
    append.forEach((entry, place) => this.newLogEntries.add(id, logged + place, entry));
    this.reindex(id, oldIndexes, indexes, now);
  }

  remove([id, , , logged, indexes]: RecordMeta, now: number): void {
    if (this.buffered.has(id)) this.flush();
    this.sql.remove.run(id);
    if (logged > 0) this.sql.removeLog.run(id);
    this.reindex(id, indexes, '', now);
  }

  sweep(now: number, limit: number): number {
    const expired = this.sql.expired.all(now, limit);
    for (const meta of expired) this.remove(meta, now);
    return expired.length;
  }

  get(key: string, now: number): Row {
    return this.sql.get.get(key, now) ?? [];
  }

  log({ key, skip, limit, bytes }: LogQuery, now: number): Row {
    if (limit <= FEW_ENTRIES) {
      const entries = this.sql.smallEntries
        .get(bytes / limit, key, now, skip, skip + limit)?.[0]
        ?.split('\n');
      if (entries?.length === limit) return [0, ...entries];
    }
    const read = (statement: 'log' | 'logEntry' | 'logSizes', count: number) =>
      count > 0 ? (this.sql[statement].get(key, now, skip, skip + count)?.[0]?.split('\n') ?? []) : [];
    const sizes = read('logSizes', Math.min(limit, MAX_PAGE_ENTRIES + 1)).map(Number);
    let total = 0;
    const fitting = sizes.slice(0, MAX_PAGE_ENTRIES).filter((size) => (total += size) <= bytes).length;
    // A large entry comes alone, and joining would copy it several times.
    return [sizes[fitting] ?? 0, ...read(fitting === 1 ? 'logEntry' : 'log', fitting)];
  }

  range({ index, above, below = MAX_POSITION, descending, limit }: RangeQuery, now: number): Row {
    const [sql, name] = this.sourceOf(index);
    return sql[descending ? 'descending' : 'ascending']
      .all(name, lowerBound(above), below, now, limit)
      .flat();
  }

  count({ index, above, below }: CountQuery, now: number): Row {
    if (above === undefined && below === undefined) return [this.counters.total(sizeCounter(index), now)];
    const [sql, name] = this.sourceOf(index);
    return sql.count.get(name, lowerBound(above), below ?? MAX_POSITION) ?? [0];
  }

  /** Must be called before a transaction commits. */
  flush(): void {
    this.newLogEntries.flush();
    this.newIndexEntries.flush();
    this.buffered.clear();
  }

  /** Drops what the last transaction buffered, whether or not it committed. */
  reset(): void {
    this.newLogEntries.reset();
    this.newIndexEntries.reset();
    this.buffered.clear();
  }

  private sourceOf(index: string) {
    const { keys, entries } = this.sql;
    return index.startsWith(KEYS) ? ([keys, index.slice(KEYS.length)] as const) : ([entries, index] as const);
  }

  private reindex(id: number, before: string, after: string, now: number): void {
    if (before === after) return;
    const added = parsePositions(after);
    for (const [index, position] of parsePositions(before)) {
      if (added.get(index) === position) {
        added.delete(index);
      } else {
        this.sql.removeEntry.run(index, position, id);
        this.counters.add(sizeCounter(index), -1, now);
      }
    }
    for (const [index, position] of added) {
      if (!index.startsWith(KEYS)) this.newIndexEntries.add(index, position, id);
      this.counters.add(sizeCounter(index), 1, now);
    }
  }
}

/** The inclusive form of an exclusive lower bound. */
function lowerBound(above: string | undefined): string {
  return above === undefined ? '' : `${above}\x01`;
}

/** The counter that holds an index's size. No encoded name has a line break, so it cannot collide with another counter. */
function sizeCounter(index: string): string {
  return `\n${index}`;
}

function parsePositions(indexes: string): Map<string, string> {
  const lines = indexes.split('\n');
  const byIndex = new Map<string, string>();
  for (let line = 1; line < lines.length; line += 2) byIndex.set(lines[line - 1] ?? '', lines[line] ?? '');
  return byIndex;
}

/**
 * Inserts many rows with each statement into a table of three columns, since a call into libsql costs as much as a row.
 * Without `OR FAIL`, SQLite would copy each page first, to undo that one statement. An error ends the transaction anyway.
 */
class BulkInsert {
  private values: Parameter[] = [];
  private readonly statements;

  constructor(database: Database, table: string) {
    this.statements = [16, 4, 1].map((rows) => ({
      size: rows * 3,
      insert: database.prepare(`INSERT OR FAIL INTO ${table} VALUES ${Array(rows).fill('(?, ?, ?)').join()}`),
    }));
  }

  add(...row: [Parameter, Parameter, Parameter]): void {
    this.values.push(...row);
  }

  flush(): void {
    const { values } = this;
    this.reset();
    let next = 0;
    for (const { size, insert } of this.statements) {
      for (; next + size <= values.length; next += size) insert.run(...values.slice(next, next + size));
    }
  }

  reset(): void {
    this.values = [];
  }
}
