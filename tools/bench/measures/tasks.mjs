/** Nothing is pinned here: the gateway, the worker, the store and the client all share the machine. */
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { median } from '../quantile.mjs';
import { changedAfter, drain, list, readCompleted, submission, submit } from '../task-calls.mjs';
import { anp, anpCall } from '../traffic.mjs';
import { openStoreOf, storeCopies } from './copies.mjs';
import { CONNECTIONS } from './load.mjs';

export async function submitAll(client, setup, bounds) {
  const run = await client.load([submission(setup)], { connections: CONNECTIONS, ...bounds });
  const submittedAt = performance.now();
  await drain(client);
  return { ...run, seconds: run.seconds + (performance.now() - submittedAt) / 1000 };
}

/** Runs `operation` again and again, and gives how often, with its median milliseconds. */
async function timeEach(operation, seconds, pauseMs = 0) {
  const times = [];
  for (const end = performance.now() + seconds * 1000; performance.now() < end;) {
    const start = performance.now();
    await operation();
    times.push(performance.now() - start);
    if (pauseMs > 0) await sleep(pauseMs);
  }
  return { requests: times.length, p50: median(times) };
}

/** The clock stops when the last task has completed. CPU and memory are those of every part, the store's server included. */
export const taskThroughput = {
  columns: { rate: 'Tasks/s', cpu: 'CPU µs a task', p99: 'Submit p99 ms', memory: 'Memory MB' },
  defaults: { warmup: 10, duration: 1, rounds: 5 },

  async open(stage, { server, setup }, { duration }) {
    const { client } = await server.start(stage, setup);

    return async () => {
      const [latest] = (await list(client, { limit: 1 })).tasks;
      const before = stage.cpuMicroseconds();
      const { requests, seconds, p99 } = await submitAll(client, setup, { seconds: duration });
      const [cpu, memory] = [stage.cpuMicroseconds() - before, stage.residentMegabytes()];

      let completed = 0;
      for await (const { state } of changedAfter(client, latest?.task_id))
        if (state === 'completed') completed++;
      if (completed !== requests)
        throw new Error(`${requests} tasks were accepted, but ${completed} completed.`);
      return {
        requests,
        rate: completed / seconds,
        time: seconds / completed,
        cpu: cpu / completed,
        p99,
        memory,
      };
    };
  },
};

/** What Redis's `used_memory` grows by, for each task that has finished. */
export const redisMemory = {
  columns: { bytes: 'Bytes a task' },
  defaults: { rounds: 1 },

  async open(stage, { server, setup }) {
    const { client } = await server.start(stage, setup);
    const info = () => execFileSync('redis-cli', ['-u', stage.database, 'info', 'memory']);
    const used = () => Number(/^used_memory:(\d+)/m.exec(info())[1]);
    const submit = async (limit) => (await submitAll(client, setup, { seconds: 120, limit })).requests;
    await submit(1000);
    return async () => {
      const before = used();
      const requests = await submit(30_000);
      return { bytes: (used() - before) / requests };
    };
  },
};

const keyedCall = (client, setup) => ({ ...anpCall(client, setup)[0], keyed: true });

/** CPU is that of every part, the store's server included. */
export const keyedCalls = {
  columns: { cpu: 'CPU µs a call', rate: 'Calls/s', p50: 'p50 ms', p99: 'p99 ms' },
  ratios: { time: 'Throughput ratio', p50: 'p50 ratio', p99: 'p99 ratio' },
  defaults: { warmup: 10, duration: 1, rounds: 5 },

  async open(stage, { server, setup }, { duration }) {
    const { client } = await server.start(stage, setup);
    const { connections = CONNECTIONS } = setup;
    return async () => {
      const before = stage.cpuMicroseconds();
      const run = await client.load([keyedCall(client, setup)], { seconds: duration, connections });
      const { requests, seconds } = run;
      return {
        ...run,
        cpu: (stage.cpuMicroseconds() - before) / requests,
        rate: requests / seconds,
        time: seconds / requests,
      };
    };
  },
};

export const taskLatency = {
  columns: { p50: 'Submit to result, p50 ms' },
  defaults: { warmup: 4, duration: 0.5, rounds: 5 },

  async open(stage, { server, setup }, { duration }) {
    const { client } = await server.start(stage, setup);
    const run = async () =>
      readCompleted(client, setup, { task_id: await submit(client, submission(setup)), wait_ms: 8000 });
    return async ({ isWarmup }) => {
      if (isWarmup) await submitAll(client, setup, { seconds: duration });
      // The pause lets the worker go idle, so that each task has to wake it.
      return timeEach(run, isWarmup ? duration / 5 : duration, 20);
    };
  },
};

const REAL_TASKS = 1000;

/** Runs real tasks, and fills the store with copies of one. Gives the ids of some from all through its history. */
export async function fill(stage, client, setup, total) {
  const { requests } = await submitAll(client, setup, { seconds: 60, limit: Math.min(REAL_TASKS, total) });
  const ids = (await list(client, { state: 'completed', limit: 100 })).tasks.map(({ task_id }) => task_id);
  return [...ids, ...(await storeCopies(await openStoreOf(stage), ids[0], total - requests))];
}

/** A row that gives no number of `stored` tasks has `--stored` of them. Each get is of a task picked at random. */
export const taskHistory = {
  columns: { get: 'Get ms', list: 'List ms', stored: 'Tasks', filled: 'Filled in s', memory: 'Memory MB' },
  ratios: { get: 'Get ratio', list: 'List ratio' },
  defaults: { warmup: 6, duration: 0.25, rounds: 9 },

  async open(stage, { server, setup }, options) {
    const { client } = await server.start(stage, setup);
    const [stored, start] = [setup.stored ?? options.stored, performance.now()];
    const ids = await fill(stage, client, setup, stored);
    const filled = (performance.now() - start) / 1000;

    const getAny = () =>
      readCompleted(client, setup, { task_id: ids[Math.floor(Math.random() * ids.length)] });
    const listLatest = () => client.send(anp('task_list', {}, '"completed"', '"next_cursor"'));
    return async () => {
      const { requests, p50: get } = await timeEach(getAny, options.duration);
      const { p50: list } = await timeEach(listLatest, options.duration);
      return { requests, get, list, stored, filled, memory: stage.residentMegabytes() };
    };
  },
};
