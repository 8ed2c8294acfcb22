import { callers } from '../measures/callers.mjs';
import { latency, load } from '../measures/load.mjs';
import { start } from '../measures/start.mjs';
import {
  a2aSdk,
  fastifyFloor,
  fastmcp,
  fastmcpEdge,
  mcpNest,
  nestFloor,
  proxyFloor,
  sdk1,
  sdk2,
  startFloor,
  upstream,
} from '../servers/peers.mjs';
import { tercet } from '../servers/tercet.mjs';
import { a2aMessage, a2aTask, anpCall, mcpCall, mcpList, restCall } from '../traffic.mjs';
import { aside, baseline, row, usual } from './row.mjs';

/** Both eras share a table, so that each is held against the fastest peer of either. */
const mcpRows = (traffic) => [
  row(tercet, traffic(2025), 'MCP 2025'),
  row(tercet, traffic(2026), 'MCP 2026'),
  ...[sdk1, sdk2].map((server) => row(server, traffic(2025), 'MCP 2025, on Hono')),
  row(sdk2, traffic(2026), 'MCP 2026, on Hono'),
  row(sdk1, traffic(2025), 'MCP 2025, Node transport', { nodeTransport: true }),
  ...[mcpNest, fastmcp].map((server) => row(server, traffic(2025), 'MCP 2025')),
];

const call = mcpCall(2025);
// Made for edge runtimes, not Node. It has no sessions, streams, progress or cancellation.
const edge = aside(row(fastmcpEdge, call, 'its edge build'));
const stdio = { ...usual, stdio: true };
const stdioRows = [tercet, sdk1, sdk2].map((server) => row(server, call));
const proxied = (transport) => row(tercet, call, `${transport} upstream`, { upstream: transport });
const direct = (transport) =>
  baseline(row(upstream, call, `directly over ${transport}`, { stdio: transport === 'stdio' }));

export const calls = {
  'mcp-call': {
    about: 'MCP tools/call, 20 tools',
    measure: load,
    setup: usual,
    groups: [[...mcpRows(mcpCall), edge]],
  },
  'nest-call': {
    about: 'MCP tools/call, with a Nest guard and an interceptor',
    measure: load,
    setup: { ...usual, enhancers: true },
    groups: [
      [row(tercet, call), row(tercet, call, 'with neither', { enhancers: false }), row(mcpNest, call)],
    ],
  },
  'mcp-list': { about: 'MCP tools/list, 20 tools', measure: load, setup: usual, groups: [mcpRows(mcpList)] },
  'mcp-list-1000': {
    about: 'MCP tools/list, 1,000 tools, all pages',
    measure: load,
    defaults: { warmup: 2, rounds: 9 },
    setup: { tools: 1000 },
    groups: [mcpRows(mcpList)],
  },
  'a2a-message': {
    about: 'A2A SendMessage, answered with a Message',
    measure: load,
    setup: usual,
    groups: [[row(tercet, a2aMessage), row(a2aSdk, a2aMessage)]],
  },
  'a2a-task': {
    about: 'A2A SendMessage, answered with a completed Task',
    measure: load,
    setup: { ...usual, tool: { effect: 'write' } },
    groups: [
      [
        row(tercet, a2aTask, 'SQLite'),
        row(a2aSdk, a2aTask, 'in memory'),
        aside(row(a2aSdk, a2aTask, 'SQLite', { store: 'sqlite' })),
      ],
    ],
  },
  shells: {
    about: 'The same call over MCP, ANP and REST',
    measure: load,
    setup: usual,
    groups: [
      [baseline(row(tercet, call, 'MCP 2025')), row(tercet, anpCall, 'ANP'), row(tercet, restCall, 'REST')],
    ],
  },
  floors: {
    about: 'MCP tools/call beside what HTTP and JSON alone cost',
    measure: load,
    setup: usual,
    groups: [
      [
        row(tercet, call),
        row(tercet, call, 'audit trail off', { config: { audit: { enabled: false } } }),
        row(sdk1, call, 'on Hono'),
        ...[fastifyFloor, nestFloor].map((server) => row(server, mcpCall('bare'))),
        row(nestFloor, mcpCall('bare'), 'and an AsyncLocalStorage', { scoped: true }),
      ],
    ],
    optIn: true,
  },
  'stdio-call': {
    about: 'MCP tools/call over stdio, 32 in flight',
    measure: load,
    setup: stdio,
    groups: [stdioRows],
  },
  'upstream-call': {
    about: "A proxied MCP call: the gateway's CPU alone, beside the SDK serving the tool itself",
    measure: load,
    setup: usual,
    groups: [
      [
        proxied('stdio'),
        proxied('http'),
        row(sdk1, call, 'on Hono'),
        aside(row(sdk1, call, 'Node transport', { nodeTransport: true })),
        row(proxyFloor, mcpCall('bare')),
      ],
    ],
  },
  'upstream-latency': {
    about: 'A proxied MCP call on one connection, beside calling the upstream directly',
    measure: latency,
    defaults: { rounds: 9 },
    setup: { ...usual, connections: 1 },
    groups: ['stdio', 'http'].map((transport) => [proxied(transport), direct(transport)]),
  },
  'upstream-callers': {
    about: '10,000 callers of one HTTP upstream',
    measure: callers,
    setup: { ...usual, upstream: 'http', caller: 'proxy', callers: 10_000 },
    groups: [
      [row(tercet, mcpCall(2026), 'a session for each', { sessions: true })],
      [row(tercet, mcpCall(2026), 'a stateless upstream')],
    ],
    optIn: true,
  },
  start: {
    about: 'Start-up, 20 tools',
    measure: start,
    setup: usual,
    groups: [
      [
        ...[tercet, sdk2, mcpNest, fastmcp].map((server) => row(server, call)),
        row(startFloor, mcpCall('bare')),
      ],
    ],
  },
  'stdio-start': { about: 'Start-up on stdio, 20 tools', measure: start, setup: stdio, groups: [stdioRows] },
};
