/**
 * The least that a task through a file takes: one row, which a gateway inserts and a worker in another process claims
 * and completes. Each of the three writes is synced, and shares its transaction with all that are waiting. There is no
 * caller, check, quota, log, lease or audit record, and no index but by id and of the unfinished tasks.
 */
import { randomUUID } from 'node:crypto';
import { openSync, watch, writeSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { lookUp, setup } from '../workload.mjs';
import { serve } from './http.mjs';

/** As `tasks.concurrency` is by default. */
const CONCURRENCY = 100;

const database = new Database(join(setup.folder, 'floor.db'), { timeout: 10_000 });
database.exec(`
  PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
  CREATE TABLE IF NOT EXISTS tasks (place INTEGER PRIMARY KEY, id TEXT UNIQUE, state TEXT, input TEXT, result TEXT);
  CREATE INDEX IF NOT EXISTS unfinished ON tasks (state) WHERE result IS NULL`);
const signalPath = join(setup.folder, 'floor.signal');
const signal = openSync(signalPath, 'a+');
const inTransaction = (work) => database.transaction(work).immediate;

function work() {
  const claim = database.prepare(`
    UPDATE tasks SET state = 'running'
    WHERE place IN (SELECT place FROM tasks WHERE state = 'queued' AND result IS NULL LIMIT ${CONCURRENCY})
    RETURNING place, input`);
  const complete = database.prepare("UPDATE tasks SET state = 'completed', result = ? WHERE place = ?");
  const completeAndClaim = inTransaction((tasks) => {
    for (const { place, input } of tasks) complete.run([JSON.stringify(lookUp(JSON.parse(input))), place]);
    return claim.all();
  });
  function drain() {
    let tasks = [];
    do tasks = completeAndClaim(tasks);
    while (tasks.length > 0);
  }
  watch(signalPath, drain);
  drain();
}

function gateway() {
  const insert = database.prepare("INSERT INTO tasks VALUES (NULL, ?, 'queued', ?, NULL)");
  const insertAll = inTransaction((tasks) => tasks.forEach(({ row }) => insert.run(row)));
  const unfinished = database.prepare('SELECT state FROM tasks WHERE state = ? AND result IS NULL LIMIT 1');
  const latest = database.prepare(
    'SELECT place, id AS task_id, state FROM tasks WHERE place < ? ORDER BY place DESC LIMIT ?',
  );
  const waiting = [];

  function flush() {
    const tasks = waiting.splice(0);
    insertAll(tasks);
    writeSync(signal, '\n');
    for (const { row, answer } of tasks) answer({ task_id: row[0] });
  }

  function list({ state, limit, cursor = Number.MAX_SAFE_INTEGER }) {
    const tasks = state ? unfinished.all([state]) : latest.all([cursor, limit]);
    return { tasks, next_cursor: tasks.at(-1)?.place };
  }

  serve(({ body: { id, method, params } }, response) => {
    const answer = (result) => response.end(JSON.stringify({ jsonrpc: '2.0', id, result }));
    if (method === 'task_list') answer(list(params));
    else if (waiting.push({ row: [randomUUID(), JSON.stringify(params)], answer }) === 1) setImmediate(flush);
  });
}

if (setup.isWorker) work();
else gateway();
