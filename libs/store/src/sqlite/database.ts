import Libsql from 'libsql';
import { FORMAT_VERSION, newerFormat } from '../format.js';

/** "Terc", in the header field that SQLite keeps for telling whose file it is. */
const APPLICATION_ID = 0x54657263;

const OPEN_TIMEOUT_MS = 10_000;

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

/** libsql aborts the process when it is given a boolean or a buffer. */
type Parameter = string | number | null;

export interface Statement<Columns> {
  run(...parameters: Parameter[]): Libsql.RunResult;
  get(...parameters: Parameter[]): Columns | undefined;
  all(...parameters: Parameter[]): Columns[];
}

/** A connection to a store's file. It never waits for a lock, which would keep its thread from serving reads. */
export class Database {
  private readonly connection: Libsql.Database;

  constructor(path: string) {
    this.connection = new Libsql(path);
    const giveUp = Date.now() + OPEN_TIMEOUT_MS;
    // SQLite's own busy timeout does not cover two processes that switch a new file to WAL at once.
    while (!unlessBusy(() => this.setUp())) {
      this.rollBack();
      if (Date.now() > giveUp) throw new Error('another process keeps it locked. Resume or end that process');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5 + Math.random() * 10);
    }
  }

  prepare<Columns extends Parameter[] = never>(sql: string): Statement<Columns> {
    const statement = this.connection.prepare<[Parameter[]]>(sql);
    if (statement.reader) statement.raw();
    return {
      run: (...parameters) => statement.run(parameters),
      get: (...parameters) => statement.get(parameters) as Columns | undefined,
      all: (...parameters) => statement.all(parameters) as Columns[],
    };
  }

  /** Runs `work` in one durable transaction, or returns false if another process is writing. */
  write(work: () => void): boolean {
    if (!unlessBusy(() => this.connection.exec('BEGIN IMMEDIATE'))) return false;
    this.finish(work);
    return true;
  }

  /** Runs `work` on one snapshot, or returns false if another process is recovering the file. */
  read(work: () => void): boolean {
    this.connection.exec('BEGIN');
    return unlessBusy(() => this.finish(work));
  }

  /** Writes a page without changing what it says. */
  touch(): void {
    this.connection.exec(`PRAGMA application_id = ${APPLICATION_ID}`);
  }

  close(): void {
    this.connection.close();
  }

  private finish(work: () => void): void {
    try {
      work();
      this.connection.exec('COMMIT');
    } finally {
      this.rollBack();
    }
  }

  private rollBack(): void {
    if (this.connection.inTransaction) this.connection.exec('ROLLBACK');
  }

  private setUp(): void {
    const empty = this.isEmpty();
    this.connection.exec(`
      PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;
      PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 33554432`);
    if (!empty) return;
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
