/**
 * A scenario is a measure, a setup and some rows, each a server with its traffic. A row may add to the setup:
 *
 * - `tools`: how many, and `tool`: more options for each of them
 * - `input`: `class` (the default), `zod` or `json`, for Tercet's tools
 * - `queryBytes`: the size of the argument, which the result repeats
 * - `credential`: `jwt` in place of an API key
 * - `store`: `redis` in place of the embedded store, and `config`: more of tercet.yaml
 *
 * One that is `optIn` runs only when it is named.
 */
import { load } from './measures/load.mjs';
import { httpStart, stdioStart } from './measures/start.mjs';
import { taskHistory, taskLatency, taskThroughput } from './measures/tasks.mjs';
import { a2aSdk, fastmcp, floors, mcpNest, sdk1, sdk2 } from './servers/peers.mjs';
import { tercet } from './servers/tercet.mjs';
import { a2aSend, anpCall, mcpCall, mcpList, restCall } from './traffic.mjs';

function row(server, traffic, variant, setup) {
  return { name: variant ? `${server.name}, ${variant}` : server.name, server, traffic, setup };
}

/** Both eras share a table, so that each is held against the fastest peer of either. */
const mcpRows = (traffic) => [
  ...[tercet, sdk1, sdk2, mcpNest, fastmcp].map((server) => row(server, traffic(2025), 'MCP 2025')),
  ...[tercet, sdk2, mcpNest].map((server) => row(server, traffic(2026), 'MCP 2026')),
  ...floors.map((server) => row(server, traffic('bare'))),
];

const a2aRows = (form) => [tercet, a2aSdk].map((server) => row(server, a2aSend(form)));
const callRows = [tercet, sdk1, sdk2].map((server) => row(server, mcpCall(2025), 'MCP 2025'));
const startRows = [tercet, sdk1, sdk2, mcpNest, fastmcp].map((server) => row(server, mcpCall(2025)));
const inputRows = ['class', 'zod', 'json'].map((input) =>
  row(tercet, mcpCall(2025), `${input} input`, { input }),
);
const storeRows = [row(tercet, undefined, 'SQLite'), row(tercet, undefined, 'Redis', { store: 'redis' })];

const few = { tools: 20 };
const many = { tools: 1000 };
// One caller submits everything, far past what the default quotas are meant for.
const slow = {
  ...few,
  tool: { slow: true },
  config: { limits: { unfinishedTasks: 1e7, storedBytes: '100GiB' } },
};

export const scenarios = {
  'mcp-call': { about: 'MCP tools/call, 20 tools', measure: load, setup: few, rows: mcpRows(mcpCall) },
  'mcp-call-unaudited': {
    about: 'MCP tools/call, 20 tools, with the audit trail off',
    measure: load,
    setup: { ...few, config: { audit: { enabled: false } } },
    rows: mcpRows(mcpCall),
    optIn: true,
  },
  'mcp-call-jwt': {
    about: "MCP tools/call with a JWT, and the rate limit in Redis, whose CPU counts as Tercet's",
    measure: load,
    setup: { ...few, credential: 'jwt', store: 'redis' },
    rows: mcpRows(mcpCall).filter(({ server }) => server.role !== 'floor'),
  },
  'mcp-call-1000': {
    about: 'MCP tools/call, 1,000 tools',
    measure: load,
    setup: many,
    rows: [...callRows, row(tercet, mcpCall(2026), 'MCP 2026')],
  },
  'mcp-list': { about: 'MCP tools/list, 20 tools', measure: load, setup: few, rows: mcpRows(mcpList) },
  'mcp-list-1000': {
    about: 'MCP tools/list, 1,000 tools, all pages',
    measure: load,
    setup: many,
    rows: mcpRows(mcpList),
  },
  'a2a-message': {
    about: 'A2A SendMessage, answered with a Message',
    measure: load,
    setup: few,
    rows: a2aRows('"result":{"message":'),
  },
  'a2a-task': {
    about: "A2A SendMessage, answered with a completed Task (Tercet's on disk, the peer's in memory)",
    measure: load,
    setup: { ...few, tool: { effect: 'write' } },
    rows: a2aRows('"TASK_STATE_COMPLETED"'),
  },
  'anp-call': {
    about: 'An ANP call, beside the same call over MCP',
    measure: load,
    setup: few,
    rows: [row(tercet, anpCall, 'ANP'), ...callRows],
  },
  'rest-call': {
    about: 'A REST call, beside the same call over MCP',
    measure: load,
    setup: few,
    rows: [row(tercet, restCall, 'REST'), row(tercet, mcpCall(2025), 'MCP 2025')],
  },
  start: { about: 'Start-up, 20 tools', measure: httpStart, setup: few, rows: startRows },
  stdio: { about: 'Start-up of tercet stdio', measure: stdioStart, setup: few, rows: [row(tercet)] },
  tasks: {
    about: 'No-op tasks, from submit to completed',
    measure: taskThroughput,
    setup: slow,
    rows: storeRows,
  },
  'task-latency': { about: 'One task on an idle server', measure: taskLatency, setup: slow, rows: storeRows },
  'task-history': {
    about: 'Get and list as the store fills',
    measure: taskHistory,
    setup: slow,
    rows: storeRows,
    rounds: 1,
    optIn: true,
  },
  inputs: {
    about: 'MCP tools/call by kind of input',
    measure: load,
    setup: few,
    rows: inputRows,
    optIn: true,
  },
  'mcp-call-100kb': {
    about: 'MCP tools/call, 100 kB each way',
    measure: load,
    setup: { ...few, queryBytes: 100_000 },
    rows: callRows,
    optIn: true,
  },
};
