import { realpathSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import type Libsql from 'libsql';
import { FIRST_FORMAT_VERSION, FORMAT_VERSION, NEARLY_FULL, newerFormatMessage } from '../driver.js';
import { MAX_WAL_BYTES, measureRoom } from './room.js';

// Importing it would load Node's CommonJS lexer on this thread too, which takes megabytes.
const Connection = createRequire(import.meta.url)('libsql') as typeof Libsql;

/** "Terc", in the header field that SQLite keeps for telling whose file it is. */
const APPLICATION_ID = 0x54657263;

const OPEN_TIMEOUT_MS = 10_000;

/** Not `WITHOUT ROWID`: a search of such a table reads each row that it passes in full, and an entry may be megabytes. */
const CREATE_LOGS =
  'CREATE TABLE logs (record INTEGER, place INTEGER, entry TEXT NOT NULL, PRIMARY KEY (record, place));';

/** For a file whose `logs` are `WITHOUT ROWID`. The columns stay as they are, so an older release can go on using it. */
const REBUILD_LOGS = `
  ALTER TABLE logs RENAME TO old_logs;
  ${CREATE_LOGS}
  INSERT INTO logs SELECT * FROM old_logs;
  DROP TABLE old_logs;`;

/** Part of the stored format. `offers` holds the queues' jobs, and `entries` the indexes' entries. */
const SCHEMA = `
  CREATE TABLE records (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL, expires INTEGER,
    logged INTEGER NOT NULL, indexes TEXT NOT NULL, value TEXT NOT NULL);
  CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL;
  ${CREATE_LOGS}
  CREATE TABLE entries (
    name TEXT, position TEXT, record INTEGER, PRIMARY KEY (name, position, record)) WITHOUT ROWID;
  CREATE TABLE counters (name TEXT PRIMARY KEY, total INTEGER NOT NULL, expires INTEGER) WITHOUT ROWID;
  CREATE INDEX counters_by_expiry ON counters (expires) WHERE expires IS NOT NULL;
  CREATE TABLE bus (id INTEGER PRIMARY KEY AUTOINCREMENT, sent INTEGER NOT NULL, messages TEXT NOT NULL);
  CREATE TABLE offers (
    ticket INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, id TEXT NOT NULL,
    priority INTEGER NOT NULL, hidden_until INTEGER NOT NULL, UNIQUE (queue, id));
  CREATE INDEX offers_in_order ON offers (queue, hidden_until, priority);
  CREATE TABLE leases (id TEXT PRIMARY KEY, expires INTEGER NOT NULL) WITHOUT ROWID;
  CREATE TABLE descriptions (id TEXT PRIMARY KEY REFERENCES leases ON DELETE CASCADE, description TEXT NOT NULL);
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FIRST_FORMAT_VERSION};`;

/** Whether a transaction waits for the disk. One that does not is still atomic, and is synced by the next that does. */
export type Durability = 'synced' | 'unsynced';

/** A connection to a store's file. It never waits for a lock, which would keep its thread from serving reads. */
export class Database {
  private readonly connection: Libsql.Database;
  /** Holds the write lock during a checkpoint, which SQLite does not allow inside a transaction. */
  private readonly lock: Libsql.Database;
  readonly path: string;
  private readonly pageBytes: number;
  private readonly pages: Record<'all' | 'free', Statement<[number]>>;
  private durability: Durability = 'synced';
  private room = { fileBytes: Infinity, walBytes: MAX_WAL_BYTES };

  constructor(path: string) {
    this.connection = new Connection(path);
    this.lock = new Connection(path);
    this.path = realpathSync(path);
    const deadline = Date.now() + OPEN_TIMEOUT_MS;
    // SQLite's own busy timeout does not cover two processes that switch a new file to WAL at once.
    while (!tryUnlessBusy(() => this.setUp())) {
      if (Date.now() > deadline)
        throw new Error('another process keeps it locked. Resume or end that process');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 10);
    }
    [this.pageBytes] = this.prepare<[number]>('PRAGMA page_size').get() ?? [1];
    this.pages = { all: this.prepare('PRAGMA page_count'), free: this.prepare('PRAGMA freelist_count') };
  }

  /** Keeps the files within the room that they have now. Must be called inside a transaction, as must the next. */
  fitRoom(): void {
    this.room = measureRoom(this.path);
    const maxPages = Math.min(Math.max(Math.floor(this.room.fileBytes / this.pageBytes), 1), 2 ** 31 - 1);
    this.connection.exec(
      `PRAGMA max_page_count = ${maxPages}; PRAGMA journal_size_limit = ${this.room.walBytes}`,
    );
  }

  isNearlyFull(): boolean {
    const excess = (this.pages.all.get()?.[0] ?? 0) - (this.room.fileBytes * NEARLY_FULL) / this.pageBytes;
    return excess > 0 && excess > (this.pages.free.get()?.[0] ?? 0);
  }

  prepare<Columns extends Parameter[] = never>(sql: string): Statement<Columns> {
    return prepare(this.connection, sql);
  }

  /** Runs `work` in one transaction, or returns false if another process is writing. */
  write(work: () => void, durability: Durability): boolean {
    if (durability !== this.durability)
      this.connection.exec(`PRAGMA synchronous = ${durability === 'synced' ? 'FULL' : 'NORMAL'}`);
    this.durability = durability;
    if (!tryUnlessBusy(() => this.connection.exec('BEGIN IMMEDIATE'))) return false;
    this.commitAfter(work);
    return true;
  }

  /** Runs `work` on one snapshot, or returns false if another process is recovering the file. */
  read(work: () => void): boolean {
    return tryUnlessBusy(() => this.withSnapshot(work));
  }

  /**
   * Checkpoints a long write-ahead log while holding the write lock. SQLite's automatic checkpoint runs beside other
   * processes' writes. Under load it then fails to keep the log short, and in the SQLite that libsql bundles
   * it can lose commits: https://sqlite.org/wal.html#the_wal_reset_bug
   */
  checkpoint(): void {
    if (
      statSync(`${this.path}-wal`).size <= this.room.walBytes ||
      !tryUnlessBusy(() => this.lock.exec('BEGIN IMMEDIATE'))
    )
      return;
    try {
      tryUnlessBusy(() => this.connection.exec('PRAGMA wal_checkpoint(PASSIVE)'));
    } finally {
      this.lock.exec('ROLLBACK');
    }
  }

  /** Rewrites a page with the same content, to test that the file can be written. */
  touch(): void {
    this.connection.exec(`PRAGMA application_id = ${APPLICATION_ID}`);
  }

  /** Must be called inside a write. */
  raiseFormat(): void {
    const [version = 0] = this.prepare<[number]>('PRAGMA user_version').get() ?? [];
    if (version < FORMAT_VERSION) this.connection.exec(`PRAGMA user_version = ${FORMAT_VERSION}`);
  }

  close(): void {
    this.lock.close();
    this.connection.close();
  }

  private withSnapshot(work: () => unknown): void {
    this.connection.exec('BEGIN');
    this.commitAfter(() => {
      // Fails here if the file is locked. A prepared statement that fails on a lock stays active and pins its snapshot.
      this.connection.exec('PRAGMA user_version');
      work();
    });
  }

  private commitAfter(work: () => void): void {
    try {
      work();
      this.connection.exec('COMMIT');
    } finally {
      if (this.connection.inTransaction) this.connection.exec('ROLLBACK');
    }
  }

  private setUp(): void {
    // Another program's file is refused before anything changes it.
    this.withSnapshot(() => this.isEmpty());
    // Without fullfsync, macOS leaves a synced write in the drive's cache.
    this.connection.exec(`
      PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
      PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 0`);
    this.connection.exec('BEGIN IMMEDIATE');
    this.commitAfter(() => {
      if (this.isEmpty()) this.connection.exec(SCHEMA);
      else if (this.prepare("SELECT 1 FROM pragma_table_list('logs') WHERE wr").all().length > 0)
        this.connection.exec(REBUILD_LOGS);
    });
  }

  /** Throws if the file is neither empty nor a store that this version can read. */
  private isEmpty(): boolean {
    const [application, version = 0, tables] =
      this.prepare<[number, number, number]>(
        `SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
         FROM pragma_application_id, pragma_user_version`,
      ).get() ?? [];
    if (application === 0 && tables === 0) return true;
    if (application !== APPLICATION_ID) throw new Error(NOT_A_STORE);
    if (version > FORMAT_VERSION) throw new Error(newerFormatMessage(version));
    return false;
  }
}

export const NOT_A_STORE = 'the file is not a Tercet store. Set "store" to another path';

/** Returns false if the action failed because the file is locked. */
function tryUnlessBusy(action: () => unknown): boolean {
  try {
    action();
    return true;
  } catch (error) {
    if (error instanceof Error && error.message.includes('database is locked')) return false;
    throw error;
  }
}

/** libsql aborts the process when it is given a boolean or a buffer. */
export type Parameter = string | number | null;

/** Use only one of these methods on any one statement: in libsql, each leaves it in a state that `get` does not expect. */
export interface Statement<Columns> {
  run(...parameters: Parameter[]): void;
  /** Costs more than `run`. */
  runWithResult(...parameters: Parameter[]): Libsql.RunResult;
  get(...parameters: Parameter[]): Columns | undefined;
  all(...parameters: Parameter[]): Columns[];
}

/** A prepared statement whose rows are arrays. */
export function prepare<Columns>(connection: Libsql.Database, sql: string): Statement<Columns> {
  let statement = compile(connection, sql);
  // After a failure, libsql's `get` ignores its parameters and runs with the last ones.
  let failed = false;
  const get = (...parameters: Parameter[]) => {
    if (failed) statement = compile(connection, sql);
    failed = true;
    const row = statement.get(parameters) as Columns | undefined;
    failed = false;
    return row;
  };
  return {
    run: get,
    runWithResult: (...parameters) => statement.run(parameters),
    get,
    all: (...parameters) => statement.all(parameters) as Columns[],
  };
}

function compile(connection: Libsql.Database, sql: string): Libsql.Statement<[Parameter[]]> {
  const statement = connection.prepare<[Parameter[]]>(sql);
  return statement.reader ? statement.raw() : statement;
}
