/** Slow tasks, through the plain JSON-RPC of the ANP shell. Nothing is pinned: every part shares the machine. */
import { setTimeout as sleep } from 'node:timers/promises';
import { send } from '../client.mjs';
import { median } from '../median.mjs';
import { anp, callOf } from '../traffic.mjs';
import { CONNECTIONS, wrk } from '../wrk.mjs';

const FEW = 1000;
const BATCH = 5000;
const STUCK_MS = 120_000;

function submission(setup) {
  const { name, input } = callOf(setup);
  return anp(name, input, '"task_id"');
}

const submit = async (target, setup) => (await send(target, submission(setup))).result.task_id;
const list = async (target, filter) => (await send(target, anp('task_list', filter, '"tasks"'))).result;
const read = (target, setup, params) =>
  send(target, anp('task_get', params, '"completed"', callOf(setup).answer));

async function drain(target) {
  const deadline = performance.now() + STUCK_MS;
  for (const state of ['queued', 'running']) {
    while ((await list(target, { state, limit: 1 })).tasks.length > 0) {
      if (performance.now() > deadline) throw new Error(`Tasks are still ${state} after ${STUCK_MS} ms.`);
      await sleep(20);
    }
  }
}

async function countCompleted(target) {
  let count = 0;
  let cursor;
  do {
    const page = await list(target, { limit: 100, cursor });
    const other = page.tasks.find(({ state }) => state !== 'completed');
    if (other) throw new Error(`A task did not complete: ${JSON.stringify(other)}`);
    count += page.tasks.length;
    cursor = page.next_cursor;
  } while (cursor);
  return count;
}

/** The median milliseconds of `operation`, run back to back after a warm-up. */
async function timeEach(operation, { warmup, duration }, pauseMs = 0) {
  let times;
  for (const seconds of [warmup, duration]) {
    times = [];
    for (const end = performance.now() + seconds * 1000; performance.now() < end;) {
      const start = performance.now();
      await operation();
      times.push(performance.now() - start);
      if (pauseMs > 0) await sleep(pauseMs);
    }
  }
  return median(times);
}

/** The clock stops when the last task has completed. CPU and memory include Redis. */
export const taskThroughput = {
  columns: { rate: 'tasks/s', cpu: 'CPU µs/task', p99: 'submit p99 ms', memory: 'memory MB' },

  async sample(stage, { server, setup }, { warmup, duration }) {
    const target = await server.start(stage, setup);
    await wrk(stage, target, [submission(setup)], { seconds: warmup });
    await drain(target);
    const earlier = await countCompleted(target);

    const [start, before] = [performance.now(), stage.cpuMicroseconds()];
    const { requests, p99 } = await wrk(stage, target, [submission(setup)], { seconds: duration });
    await drain(target);
    const [seconds, cpu] = [(performance.now() - start) / 1000, stage.cpuMicroseconds() - before];
    const memory = stage.residentMegabytes();

    const completed = (await countCompleted(target)) - earlier;
    if (completed < requests) throw new Error(`${requests} tasks were accepted, but ${completed} completed.`);
    return { rate: completed / seconds, cpu: cpu / completed, p99, memory };
  },
};

export const taskLatency = {
  columns: { p50: 'submit to result p50 ms' },

  async sample(stage, { server, setup }, options) {
    const target = await server.start(stage, setup);
    const run = async () => read(target, setup, { task_id: await submit(target, setup), wait_ms: 8000 });
    // The pause lets the worker go idle, so that each task has to wake it.
    return { p50: await timeEach(run, options, 20) };
  },
};

async function fill(target, setup, ids, total) {
  while (ids.length < total) {
    let left = Math.min(BATCH, total - ids.length);
    const connection = async () => {
      while (left-- > 0) ids.push(await submit(target, setup));
    };
    await Promise.all(Array.from({ length: CONNECTIONS }, connection));
    await drain(target);
  }
}

/** Reads with 1,000 tasks stored, and again with `--stored` of them. Each get is of a task picked at random. */
export const taskHistory = {
  columns: {
    getFew: 'get ms, 1,000',
    getMany: 'get ms, many',
    listFew: 'list ms, 1,000',
    listMany: 'list ms, many',
    stored: 'many',
    memory: 'memory MB',
  },

  async sample(stage, { server, setup }, options) {
    const target = await server.start(stage, setup);
    const ids = [];
    const getAny = () => read(target, setup, { task_id: ids[Math.floor(Math.random() * ids.length)] });
    const listLatest = () => send(target, anp('task_list', {}, '"completed"', '"next_cursor"'));

    async function timeWith(total) {
      await fill(target, setup, ids, total);
      return [await timeEach(getAny, options), await timeEach(listLatest, options)];
    }

    const [getFew, listFew] = await timeWith(FEW);
    const [getMany, listMany] = await timeWith(options.stored);
    return { getFew, getMany, listFew, listMany, stored: ids.length, memory: stage.residentMegabytes() };
  },
};
