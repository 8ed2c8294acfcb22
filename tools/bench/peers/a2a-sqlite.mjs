import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { DatabaseTaskStore } from '@a2a-js/sdk/server/database';
import { Kysely, SqliteDialect } from 'kysely';
import Database from 'libsql';
import { setup } from '../workload.mjs';

const MIGRATOR = fileURLToPath(new URL('node_modules/.bin/a2a-db', import.meta.url));

// Tercet's driver and durability. libsql has the API of better-sqlite3, and needs no install script.
const database = new Database(join(setup.folder, 'tasks.db'));
database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
database.exec(execFileSync(MIGRATOR, ['upgrade', '--sql', '--dialect', 'sqlite'], { encoding: 'utf8' }));

export const store = new DatabaseTaskStore(new Kysely({ dialect: new SqliteDialect({ database }) }));
