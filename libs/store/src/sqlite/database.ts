import { realpathSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import type Libsql from 'libsql';
import { FORMAT_VERSION, newerFormat } from '../format.js';
import { prepare, type Parameter, type Statement } from './statement.js';

// Importing it would load Node's CommonJS lexer on this thread too, which takes megabytes.
const Connection = createRequire(import.meta.url)('libsql') as typeof Libsql;

/** "Terc", in the header field that SQLite keeps for telling whose file it is. */
const APPLICATION_ID = 0x54657263;

const OPEN_TIMEOUT_MS = 10_000;

/** The write-ahead log is moved into the file when it outgrows this. */
const WAL_BYTES = 16 << 20;

const SCHEMA = `
  CREATE TABLE records (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL, expires INTEGER,
    logged INTEGER NOT NULL, indexes TEXT NOT NULL, value TEXT NOT NULL);
  CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL;
  CREATE TABLE logs (
    record INTEGER, place INTEGER, entry TEXT NOT NULL, PRIMARY KEY (record, place)) WITHOUT ROWID;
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
  PRAGMA user_version = ${FORMAT_VERSION};`;

/** A connection to a store's file. It never waits for a lock, which would keep its thread from serving reads. */
export class Database {
  private readonly connection: Libsql.Database;
  /** Holds the write lock during a checkpoint, which SQLite does not allow inside a transaction. */
  private readonly lock: Libsql.Database;
  private readonly walPath: string;

  constructor(path: string) {
    this.connection = new Connection(path);
    this.lock = new Connection(path);
    this.walPath = `${realpathSync(path)}-wal`;
    const giveUp = Date.now() + OPEN_TIMEOUT_MS;
    // SQLite's own busy timeout does not cover two processes that switch a new file to WAL at once.
    while (!unlessBusy(() => this.setUp())) {
      if (Date.now() > giveUp) throw new Error('another process keeps it locked. Resume or end that process');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 10);
    }
  }

  prepare<Columns extends Parameter[] = never>(sql: string): Statement<Columns> {
    return prepare(this.connection, sql);
  }

  /** Runs `work` in one durable transaction, or returns false if another process is writing. */
  write(work: () => void): boolean {
    if (!unlessBusy(() => this.connection.exec('BEGIN IMMEDIATE'))) return false;
    this.finish(work);
    return true;
  }

  /** Runs `work` on one snapshot, or returns false if another process is recovering the file. */
  read(work: () => void): boolean {
    return unlessBusy(() => this.onSnapshot(work));
  }

  /**
   * Moves a long log into the file while nobody can write. SQLite's automatic checkpoint runs beside other
   * processes' writes. Under load it then fails to keep the log short, and in the SQLite that libsql bundles
   * it can lose commits: https://sqlite.org/wal.html#the_wal_reset_bug
   */
  checkpoint(): void {
    if (statSync(this.walPath).size <= WAL_BYTES || !unlessBusy(() => this.lock.exec('BEGIN IMMEDIATE')))
      return;
    try {
      unlessBusy(() => this.connection.exec('PRAGMA wal_checkpoint(PASSIVE)'));
    } finally {
      this.lock.exec('ROLLBACK');
    }
  }

  /** Writes a page without changing what it says. */
  touch(): void {
    this.connection.exec(`PRAGMA application_id = ${APPLICATION_ID}`);
  }

  close(): void {
    this.lock.close();
    this.connection.close();
  }

  private onSnapshot(work: () => unknown): void {
    this.connection.exec('BEGIN');
    this.finish(() => {
      // Any lock is met here, since a prepared statement that meets one stays active and pins its snapshot.
      this.connection.exec('PRAGMA user_version');
      work();
    });
  }

  private finish(work: () => void): void {
    try {
      work();
      this.connection.exec('COMMIT');
    } finally {
      if (this.connection.inTransaction) this.connection.exec('ROLLBACK');
    }
  }

  private setUp(): void {
    // Another program's file is refused before anything changes it.
    this.onSnapshot(() => this.isEmpty());
    this.connection.exec(`
      PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
      PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = ${WAL_BYTES}`);
    this.connection.exec('BEGIN IMMEDIATE');
    this.finish(() => this.isEmpty() && this.connection.exec(SCHEMA));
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
    if (version > FORMAT_VERSION) throw new Error(newerFormat(version));
    return false;
  }
}

export const NOT_A_STORE = 'the file is not a Tercet store. Set "store" to another path';

function unlessBusy(action: () => unknown): boolean {
  try {
    action();
    return true;
  } catch (error) {
    if (error instanceof Error && error.message.includes('database is locked')) return false;
    throw error;
  }
}
