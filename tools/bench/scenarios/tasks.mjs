import { sleepingTasks } from '../measures/sleeping.mjs';
import { soak } from '../measures/soak.mjs';
import { streams } from '../measures/streams.mjs';
import { taskSearch } from '../measures/task-search.mjs';
import { keyedCalls, redisMemory, taskHistory, taskLatency, taskThroughput } from '../measures/tasks.mjs';
import { bullmq, dbos, queueFloor } from '../servers/peers.mjs';
import { restate } from '../servers/restate.mjs';
import { startRedis, tercet } from '../servers/tercet.mjs';
import { a2aEvents, restEvents } from '../traffic.mjs';
import { aside, baseline, row, usual } from './row.mjs';

// One caller submits everything, far past what the default quotas are meant for.
export const config = { limits: { unfinishedTasks: 1e7, storedBytes: '100GiB' } };
const slow = { ...usual, tool: { slow: true }, config };

const STORES = { SQLite: 'sqlite', Redis: 'redis', PostgreSQL: 'postgres' };
const onEachStore = (variant, setup) =>
  Object.entries(STORES).map(([name, store]) =>
    row(tercet, undefined, `${name}, ${variant}`, { ...setup, store }),
  );

const deployments = [
  ...onEachStore('one process'),
  ...onEachStore('separate worker', { separateWorker: true }),
];
const [few, many] = [onEachStore('few tasks', { stored: 1000 }), onEachStore('many tasks')];

const bullmqOnRedis = {
  ...bullmq,
  start: async (stage, setup) => bullmq.start(stage, { ...setup, database: await startRedis(stage) }),
};

export const tasks = {
  tasks: {
    about: 'No-op tasks, from submit to completed',
    measure: taskThroughput,
    setup: slow,
    groups: [[...deployments, row(queueFloor)]],
  },
  'redis-queue': {
    about: 'No-op tasks beside bare jobs, on Redis',
    measure: { ...taskThroughput, ratios: { time: 'Throughput ratio' } },
    setup: { ...slow, store: 'redis' },
    groups: [[row(tercet), row(bullmqOnRedis)]],
    optIn: true,
  },
  'redis-memory': {
    about: "Redis's memory for a finished no-op task",
    measure: redisMemory,
    setup: { ...slow, store: 'redis' },
    groups: [
      [
        row(tercet, undefined, 'without audit records', { config: { ...config, audit: { enabled: false } } }),
        row(tercet, undefined, 'with them'),
      ],
    ],
    optIn: true,
  },
  'task-latency': {
    about: 'One task on an idle server',
    measure: taskLatency,
    setup: slow,
    groups: [deployments],
  },
  steps: {
    about: 'A keyed call of three steps, on the file store, with every write synced',
    measure: keyedCalls,
    setup: { ...usual, config, behaviors: true, called: 'transfer' },
    // After a crash both peers run the step in hand again, as Tercet does an idempotent one.
    groups: [64, 1].map((connections) => [
      row(tercet, undefined, `${connections} at a time`, { connections }),
      row(tercet, undefined, `${connections} at a time, once-only steps`, { connections, onceOnly: true }),
      row(restate, undefined, `${connections} at a time`, { connections }),
      aside(row(dbos, undefined, `${connections} at a time`, { connections, store: 'postgres' })),
    ]),
    optIn: true,
  },
  streams: {
    about: '10,000 open task streams on one replica, 1,000 for each of 10 callers',
    measure: streams,
    setup: { ...usual, behaviors: true, streams: 10_000, keys: 10 },
    groups: [
      [row(tercet, restEvents, 'REST, SQLite')],
      [row(tercet, a2aEvents, 'A2A, SQLite')],
      [row(tercet, a2aEvents, 'A2A, Redis', { store: 'redis' })],
    ],
  },
  'task-history': {
    about: 'Get and list, with few tasks stored and with many',
    measure: taskHistory,
    setup: slow,
    groups: few.map((row, index) => [baseline(row), many[index]]),
    optIn: true,
  },
  'task-search': {
    about: "The console's requests for tasks and approvals, with many tasks stored",
    measure: taskSearch,
    setup: { ...slow, behaviors: true },
    groups: many.map((row) => [row]),
    optIn: true,
  },
  sleeping: {
    about: 'An idle process with few sleeping tasks and with many, and how late a due timer fires',
    measure: sleepingTasks,
    setup: { ...usual, behaviors: true, config },
    groups: few.flatMap((row, index) => [[row], [many[index]]]),
    optIn: true,
  },
  soak: {
    about: "A mixed load: the gateway's memory in MB as the time passes",
    measure: soak,
    setup: { ...usual, behaviors: true, config },
    groups: onEachStore('one process').map((row) => [row]),
    optIn: true,
  },
};
