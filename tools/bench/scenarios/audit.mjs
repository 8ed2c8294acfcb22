import { auditSearch } from '../measures/audit.mjs';
import { load } from '../measures/load.mjs';
import { overview } from '../measures/overview.mjs';
import { tercet } from '../servers/tercet.mjs';
import { mcpCall } from '../traffic.mjs';
import { baseline, row, usual } from './row.mjs';
import { config } from './tasks.mjs';

const STORES = Object.entries({ SQLite: 'sqlite', Redis: 'redis' });
const onEveryStore = [...STORES, ['PostgreSQL', 'postgres']].map(([name, store]) => [
  row(tercet, undefined, name, { store }),
]);
const call = mcpCall(2025);

export const audit = {
  audit: {
    about: "MCP tools/call with and without the stored audit trail, Redis's CPU included",
    measure: load,
    // A sample must span several of the trail's writes.
    defaults: { duration: 1, rounds: 9 },
    setup: usual,
    groups: STORES.map(([name, store]) => [
      baseline(row(tercet, call, `${name}, lines only`, { store, config: { audit: { retention: '0s' } } })),
      row(tercet, call, `${name}, stored`, { store }),
    ]),
    optIn: true,
  },
  'audit-search': {
    about: 'The first page of a search of the stored audit trail',
    measure: auditSearch,
    groups: onEveryStore,
    optIn: true,
  },
  overview: {
    about: "The console's overview, with 20 replicas that each call all of 10,000 tools every minute",
    measure: overview,
    setup: { ...usual, tools: 10_000, tool: { slow: true }, config },
    groups: onEveryStore,
    optIn: true,
  },
};
