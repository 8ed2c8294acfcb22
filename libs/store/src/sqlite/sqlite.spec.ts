import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, statSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import Libsql from 'libsql';
import { SetupError } from '#core';
import { harness, until } from '../../fixtures/harness.js';
import { temporaryFiles } from '../../fixtures/index.js';

const newPath = temporaryFiles();
const { open, peer } = harness();

describe('opening a file', () => {
  test('makes a folder that only this user can read and git ignores', async () => {
    const folder = join(newPath(), 'nested');
    await (await open(join(folder, 'state.db'))).ping();
    const modes = ['.', 'state.db', 'state.db-wal', 'state.db-shm', 'state.db-signal'].map(
      (name) => statSync(join(folder, name)).mode,
    );
    expect(modes.map((mode) => mode & 0o077)).toEqual([0, 0, 0, 0, 0]);
    expect(readFileSync(join(folder, '.gitignore'), 'utf8')).toBe('*\n');
  });

  test('adds no .gitignore to a folder that was there', async () => {
    const folder = newPath();
    mkdirSync(folder);
    await open(join(folder, 'state.db'));
    expect(readdirSync(folder)).not.toContain('.gitignore');
  });

  test('rebuilds logs that have no rowid, under a connection that goes on using them', async () => {
    const path = newPath();
    const earlier = await open(path);
    const file = new Libsql(path);
    file.exec(`PRAGMA busy_timeout = 30000; DROP TABLE logs; CREATE TABLE logs (
      record INTEGER, place INTEGER, entry TEXT NOT NULL, PRIMARY KEY (record, place)) WITHOUT ROWID`);
    await earlier.commit([{ put: 'key', revision: 0, value: 1, append: ['one', 'two'] }]);
    const later = await open(path);
    await earlier.commit([{ put: 'key', revision: 1, value: 1, append: ['three'] }]);
    for (const store of [earlier, later]) expect(await store.log('key')).toEqual(['one', 'two', 'three']);
    const tables = file.prepare("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name LIKE '%logs'");
    expect(tables.raw().all()).toEqual([[expect.not.stringContaining('WITHOUT ROWID')]]);
  });

  test('works for several at once when it is new', async () => {
    const path = newPath();
    const stores = await Promise.all([1, 2, 3, 4].map(() => open(path)));
    const commits = await Promise.all(stores.map((store) => store.commit([{ add: 'opened', amount: 1 }])));
    expect(commits.flatMap(({ totals }) => totals).sort()).toEqual([1, 2, 3, 4]);
  });

  test.each([
    ['text', (path) => writeFileSync(path, 'name: billing\n'.repeat(100))],
    ["another program's database", (path) => new Libsql(path).exec('CREATE TABLE orders (id)')],
  ])('refuses %s and leaves it as it was', async (_, create) => {
    const path = newPath();
    create(path);
    const before = readFileSync(path);
    await expect(open(path)).rejects.toStrictEqual(
      new SetupError(
        `Cannot open the store at ${path}: the file is not a Tercet store. Set "store" to another path.`,
      ),
    );
    expect(readFileSync(path).equals(before)).toBe(true);
  });

  test('refuses a folder', async () => {
    const folder = newPath();
    mkdirSync(folder);
    await expect(open(folder)).rejects.toThrow('it is not a file');
  });

  test('refuses a newer format', async () => {
    const path = newPath();
    await (await open(path)).close();
    new Libsql(path).exec('PRAGMA user_version = 3');
    await expect(open(path)).rejects.toThrow('format version 3, and this release reads up to version 2');
  });
});

test('a message or a job is signaled to other processes once they can read it', async () => {
  const path = newPath();
  const store = await open(path);
  const file = new Libsql(path, { timeout: 30_000 });
  for (const [table, write] of [
    ['bus', () => store.commit([{ publish: 'news', message: 'one' }])],
    ['offers', () => store.queue('work').enqueue('one')],
  ]) {
    const watcher = watch(`${path}-signal`);
    const rows = once(watcher, 'change').then(() => file.prepare(`SELECT 1 FROM ${table}`).all());
    expect((await Promise.all([rows, write()]))[0]).toHaveLength(1);
    watcher.close();
  }
});

test('where no signal can be sent, processes still get messages and jobs', async () => {
  const path = newPath();
  mkdirSync(`${path}-signal`);
  const [one, other] = [await open(path), await open(path)];
  const received = [];
  await other.subscribe('news', (message) => received.push(message));
  other.queue('work').consume(async (id) => void received.push(id), 1);
  await one.commit([{ publish: 'news', message: 'message' }]);
  await one.queue('work').enqueue('job');
  await until(() => received.includes('message') && received.includes('job'));
});

test('a locked file serves reads and refuses writes, which are not applied once it is free', async () => {
  const path = newPath();
  const store = await open(path);
  await store.commit([{ put: 'before', revision: 0, value: 1 }]);
  const other = new Libsql(path, { timeout: 30_000 });
  other.exec('BEGIN IMMEDIATE');

  const refused = Promise.allSettled([
    store.commit([{ put: 'during', revision: 0, value: 1 }]),
    store.ping(),
  ]);
  expect(await store.get('before')).toEqual({ revision: 1, value: 1 });
  expect(await refused).toMatchObject([
    { reason: { code: 'unavailable' } },
    { reason: { code: 'unavailable' } },
  ]);

  other.exec('ROLLBACK');
  await until(() => store.ping().then(() => store.logged.length > 1));
  expect(await store.get('during')).toBeUndefined();
  expect(store.logged).toEqual(['error', 'info']);
});

test('the write-ahead log is cut back once it is long', async () => {
  const path = newPath();
  const store = await open(path);
  const value = 'x'.repeat(4 << 20);
  for (let key = 0; key < 12; key++) await store.commit([{ put: `${key}`, revision: 0, value }]);
  expect(statSync(`${path}-wal`).size).toBeLessThan(25 << 20);
});

test('a full disk refuses commits, is logged once, and loses nothing', async () => {
  const path = newPath();
  const { ended, lines } = peer('fill', path, 'ulimit -f 2000');
  expect(await ended).toEqual([0, null]);
  const saying = (word) => lines.filter((line) => line.startsWith(word));
  expect(saying('refused unavailable')).toHaveLength(20);
  expect([...saying('logged'), ...saying('read')]).toEqual(['logged an outage', 'read 50000']);

  const store = await open(path);
  const stored = saying('stored').length;
  expect(await store.get(`${stored - 1}`)).toMatchObject({ revision: 1 });
  expect(await store.get(`${stored}`)).toBeUndefined();
});

test('what has expired leaves the file, and a frozen listener learns that it missed messages', async () => {
  const path = newPath();
  const store = await open(path);
  const listener = peer('listen', path);
  await listener.said('listening');
  const file = new Libsql(path, { timeout: 30_000 });
  // While the lock is held here, the listener cannot be frozen with it.
  file.exec('BEGIN IMMEDIATE');
  listener.child.kill('SIGSTOP');
  await until(() =>
    /^T/.test(execFileSync('ps', ['-o', 'stat=', '-p', `${listener.child.pid}`], { encoding: 'utf8' })),
  );
  file.exec('ROLLBACK');

  const changes = (key) => [
    { put: key, revision: 0, value: 1, indexes: { [key]: key, all: key }, append: [1], ttl: 1 },
    { add: key, amount: 1, ttl: 1 },
    { publish: 'news', message: key },
  ];
  await Promise.all(Array.from({ length: 1200 }, (_, key) => store.commit(changes(`${key}`))));
  await store.queue('work').enqueue('one');
  store.queue('work').consume(async () => {}, 1);
  const tables = ['records', 'logs', 'entries', 'counters', 'bus', 'offers'];
  await until(() => tables.every((table) => !file.prepare(`SELECT 1 FROM ${table}`).all().length));

  listener.child.kill('SIGCONT');
  await listener.said('received undefined');
});
