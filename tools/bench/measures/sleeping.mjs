import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { startStore } from '../servers/tercet.mjs';
import { resultOf, submit } from '../task-calls.mjs';
import { anp } from '../traffic.mjs';
import { CONNECTIONS } from './load.mjs';

const BATCH = 500;
/** Enough to have the process load and compile all that sleeping takes. */
const REAL_TASKS = 1000;
const TIMERS = 50;
/** The shortest sleep that is recorded. */
const TIMER_MS = 60_000;
/** Lets the work of filling the store, and of collecting its garbage, die down. */
const SETTLE_MS = 30_000;

const sleepFor = (ms) => anp('sleeper', { ms }, '"task_id"');

/** Puts real tasks to sleep, and then stores copies of one, which is several times faster. */
async function fill(client, location, total) {
  const [{ openStore }, keys] = await Promise.all([
    import('#store'),
    import('../../../dist/libs/tasks/src/model/keys.js'),
  ]);
  const bounds = { connections: CONNECTIONS, limit: Math.min(REAL_TASKS, total), seconds: 600 };
  const { requests } = await client.load([sleepFor(30 * 86_400_000)], bounds);
  const store = await openStore({ location, log: console });
  try {
    while ((await store.count(keys.SUSPENDED_INDEX)) < requests) await sleep(100);
    const [{ value: task }] = await store.range(keys.SUSPENDED_INDEX, { limit: 1 });
    const append = await store.log(keys.taskKey(task.id));
    const copy = () => {
      const value = { ...task, id: randomUUID() };
      return { put: keys.taskKey(value.id), revision: 0, value, append, indexes: keys.indexesOf(value) };
    };
    for (let stored = requests; stored < total; stored += BATCH)
      await store.commit(Array.from({ length: Math.min(BATCH, total - stored) }, copy));
  } finally {
    await store.close();
  }
}

/** The CPU and memory are those of Tercet's process alone, while it has nothing to do but hold sleeping tasks. */
export const sleepingTasks = {
  columns: { memory: 'Memory MB', cpu: 'CPU %', late: 'Latest timer ms', stored: 'Sleeping tasks' },
  defaults: { duration: 20, rounds: 1 },

  async open(stage, { server, setup }, options) {
    const location = await startStore(stage, setup.store);
    const config = { ...setup.config, store: location };
    const { client, running } = await server.start(stage, { ...setup, store: undefined, config });
    const stored = setup.stored ?? options.stored;
    await fill(client, location, stored);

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
