/** Nothing is pinned here: the server, PostgreSQL and the client all share the machine. */
import { setTimeout as sleep } from 'node:timers/promises';
import { query } from '../servers/postgres.mjs';
import { drain, submission } from '../task-calls.mjs';
import { CONNECTIONS } from './load.mjs';

const PARTS = [1, 2, 3, 4, 5, 6];

const SIZES = `SELECT relname AS name, pg_relation_size(oid) + coalesce(pg_total_relation_size(nullif(reltoastrelid, 0)), 0) AS bytes
  FROM pg_class WHERE relnamespace = 'tercet'::regnamespace ORDER BY bytes DESC`;

/** The schema's size in MB. Its largest tables and indexes go to stderr, to show which of them grows. */
async function measureSchema(database) {
  const relations = await query(database, SIZES);
  const largest = relations.slice(0, 10).map(({ name, bytes }) => `${name} ${(bytes / 1e6).toFixed(1)}`);
  console.error(largest.join(', '));
  return relations.reduce((sum, { bytes }) => sum + bytes / 1e6, 0);
}

/** Slow tasks at a steady `rate` a second, which expire as fast as they come. The tables should stop growing. */
export const churn = {
  columns: {
    ...Object.fromEntries(PARTS.map((part) => [part, `MB at ${part}/6`])),
    tasks: 'Tasks',
    rate: 'Tasks/s',
    failures: 'Seconds with a refusal',
    firstCpu: 'CPU µs a task in the first part',
    lastCpu: 'In the last',
  },
  defaults: { duration: 3600, rounds: 1 },

  async open(stage, { server, setup }, { duration }) {
    const { client } = await server.start(stage, setup);
    return async () => {
      const sample = { tasks: 0, failures: 0 };
      let bursts = 0;
      const start = performance.now();
      const seconds = () => (performance.now() - start) / 1000;
      for (const part of PARTS) {
        const [tasks, cpu] = [sample.tasks, stage.cpuMicroseconds()];
        while (seconds() < (duration * part) / PARTS.length) {
          const bounds = { connections: CONNECTIONS, seconds: 10, limit: setup.rate };
          // A busy machine can make the store miss its deadline once in an hour, which says nothing about bloat.
          await client.load([submission(setup)], bounds).then(
            ({ requests }) => (sample.tasks += requests),
            ({ message }) => console.error(`Failure ${++sample.failures}: ${message}`),
          );
          await sleep(Math.max(++bursts - seconds(), 0) * 1000);
        }
        await drain(client);
        sample.lastCpu = (stage.cpuMicroseconds() - cpu) / (sample.tasks - tasks);
        sample.firstCpu ??= sample.lastCpu;
        sample[part] = await measureSchema(stage.database);
      }
      return { ...sample, rate: sample.tasks / seconds() };
    };
  },
};
