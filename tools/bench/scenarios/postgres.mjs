import { churn } from '../measures/postgres.mjs';
import { keyedCalls, taskThroughput } from '../measures/tasks.mjs';
import { bullmq, dbos } from '../servers/peers.mjs';
import { tercet } from '../servers/tercet.mjs';
import { row, usual } from './row.mjs';
import { config } from './tasks.mjs';

const setup = { ...usual, store: 'postgres', config };
const slow = { ...setup, tool: { slow: true } };

export const postgres = {
  'postgres-steps': {
    about: 'A keyed call of three steps, on PostgreSQL',
    measure: keyedCalls,
    setup: { ...setup, behaviors: true, called: 'transfer' },
    // After a crash DBOS runs the step in hand again, as Tercet does an idempotent one. A once-only step costs a commit more.
    groups: [32, 1].map((connections) => [
      row(tercet, undefined, `${connections} at a time`, { connections }),
      row(tercet, undefined, `${connections} at a time, once-only steps`, { connections, onceOnly: true }),
      row(dbos, undefined, `${connections} at a time`, { connections }),
    ]),
  },
  'postgres-queue': {
    about: 'No-op tasks beside bare jobs, on PostgreSQL',
    measure: { ...taskThroughput, ratios: { time: 'Throughput ratio' } },
    setup: slow,
    groups: [[row(tercet), row(bullmq)]],
  },
  'postgres-churn': {
    about: 'The size of the tables at 200 tasks a second, each kept for 30 s',
    measure: churn,
    setup: {
      ...slow,
      rate: 200,
      config: { ...config, tasks: { retention: '30s' }, audit: { enabled: false } },
    },
    groups: [[row(tercet)]],
    optIn: true,
  },
};
