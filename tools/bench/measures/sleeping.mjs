import { setTimeout as sleep } from 'node:timers/promises';

import { resultOf, submit } from '../task-calls.mjs';
import { anp } from '../traffic.mjs';
import { openStoreOf, storeCopies } from './copies.mjs';
import { CONNECTIONS } from './load.mjs';

/** Enough to have the process load and compile all that sleeping takes. */
const REAL_TASKS = 1000;
const TIMERS = 50;
/** The shortest sleep that is recorded. */
const TIMER_MS = 60_000;
/** Lets the work of filling the store, and of collecting its garbage, die down. */
const SETTLE_MS = 30_000;

const sleepFor = (ms) => anp('sleeper', { ms }, '"task_id"');

/** Puts real tasks to sleep, and then stores copies of one. */
async function fill(stage, client, total) {
  const { SUSPENDED_INDEX } = await import('../../../dist/libs/tasks/src/model/keys.js');
  const bounds = { connections: CONNECTIONS, limit: Math.min(REAL_TASKS, total), seconds: 600 };
  const { requests } = await client.load([sleepFor(30 * 86_400_000)], bounds);
  const store = await openStoreOf(stage);
  while ((await store.count(SUSPENDED_INDEX)) < requests) await sleep(100);
  const [{ value: task }] = await store.range(SUSPENDED_INDEX, { limit: 1 });
  await storeCopies(store, task.id, total - requests);
}

/** The CPU and memory are those of Tercet's process alone, while it has nothing to do but hold sleeping tasks. */
export const sleepingTasks = {
  columns: { memory: 'Memory MB', cpu: 'CPU %', late: 'Latest timer ms', stored: 'Sleeping tasks' },
  defaults: { duration: 20, rounds: 1 },

  async open(stage, { server, setup }, options) {
    const { client, running } = await server.start(stage, setup);
    const stored = setup.stored ?? options.stored;
    await fill(stage, client, stored);

    return async () => {
      const ids = [];
      // Spread over several sweeps, so that the timers fall due at every point between two.
      while (ids.push(await submit(client, sleepFor(TIMER_MS))) < TIMERS) await sleep(70);
      await sleep(SETTLE_MS);
      const before = running.cpuMicroseconds();
      await sleep(options.duration * 1000);
      const cpu = (running.cpuMicroseconds() - before) / options.duration / 1e4;
      const memory = running.residentMegabytes();

      const lateness = [];
      for (const task_id of ids) {
        let task;
        do task = await resultOf(client, anp('task_get', { task_id, wait_ms: 8000 }, '"state"'));
        while (task.result === undefined && !task.error);
        if (!(task.result >= 0)) throw new Error(`A timer fired early or failed: ${JSON.stringify(task)}`);
        lateness.push(task.result);
      }
      return { memory, cpu, late: Math.max(...lateness), stored };
    };
  },
};
