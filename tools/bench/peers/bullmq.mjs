/** A job for each call, and only as much of the task methods as the measure needs. */
import { createPostgresBackend, Queue, Worker } from 'bullmq';
import { lookUp, setup } from '../workload.mjs';
import { serve } from './http.mjs';

const isPostgres = setup.store === 'postgres';
const connection = isPostgres ? { connectionString: setup.database, migrate: true } : { url: setup.database };
const backend = isPostgres ? createPostgresBackend : undefined;
const queue = new Queue('bench', { connection }, backend);
await queue.waitUntilReady();

let added = 0;
const completed = [];
const worker = new Worker(
  'bench',
  async ({ data }) => lookUp(data),
  { connection, concurrency: 50 },
  backend,
);
worker.on('completed', ({ id }) => completed.push({ task_id: id, state: 'completed' }));

function list({ state, limit, cursor = completed.length }) {
  if (state) return { tasks: added > completed.length ? [{ state }] : [] };
  const first = Math.max(cursor - limit, 0);
  return { tasks: completed.slice(first, cursor).reverse(), next_cursor: first };
}

async function submit(name, input) {
  added++;
  return { task_id: (await queue.add(name, input)).id };
}

serve(async ({ body: { id, method, params } }, response) => {
  const result = method === 'task_list' ? list(params) : await submit(method, params);
  response.end(JSON.stringify({ jsonrpc: '2.0', id, result }));
});
