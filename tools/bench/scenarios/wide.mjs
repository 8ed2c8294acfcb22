/** MCP calls away from the usual input, size, catalog and caller. */
import { growth, load } from '../measures/load.mjs';
import { jsonFloor, nestFloor, proxyFloor, sdk1 } from '../servers/peers.mjs';
import { tercet } from '../servers/tercet.mjs';
import { mcpCall } from '../traffic.mjs';
import { aside, baseline, row, usual } from './row.mjs';

const call = mcpCall(2025);
const brief = { warmup: 3, rounds: 5 };
const INPUTS = { 'class-validator': 'class', zod: 'zod', 'JSON Schema': 'json' };

// With 32 of the largest at once, the wait in line would pass http.maxWait. And a usual sample would hold too few.
const SIZES = {
  '100 B': { bytes: 100 },
  '10 kB': { bytes: 10_000 },
  '300 kB': { bytes: 300_000, connections: 4, sampleFactor: 2 },
  '3 MB': { bytes: 3_000_000, connections: 4, sampleFactor: 8 },
};

const bySize = (inputs) =>
  Object.entries(SIZES).map(([size, setup]) => [
    ...inputs.map((name) => row(tercet, call, `${size}, ${name}`, { ...setup, input: INPUTS[name] })),
    row(tercet, call, `${size}, through an upstream`, { ...setup, upstream: 'http' }),
    row(sdk1, call, `${size}, zod`, setup),
    aside(row(jsonFloor, mcpCall('bare'), size, setup)),
    aside(row(nestFloor, mcpCall('bare'), `${size}, zod`, setup)),
    aside(row(proxyFloor, mcpCall('bare'), size, setup)),
  ]);

const ofEach = (count) =>
  row(tercet, call, `${count.toLocaleString('en')} of each`, { tools: count, rules: count, keys: count });

export const wide = {
  text: {
    about: 'One long string in the argument and in the result',
    measure: load,
    defaults: brief,
    setup: usual,
    groups: bySize(['class-validator']),
  },
  objects: {
    about: 'Many small objects in the argument and in the result, by kind of input',
    measure: load,
    defaults: brief,
    setup: { ...usual, objects: true },
    groups: bySize(Object.keys(INPUTS)),
  },
  conditions: {
    about: 'A rule with a condition on the input and the caller',
    measure: load,
    defaults: { rounds: 9 },
    setup: usual,
    groups: [
      [
        baseline(row(tercet, call, 'no condition')),
        row(tercet, call, 'one condition', { when: 'input.limit <= 50 && "bench" in caller.groups' }),
      ],
    ],
  },
  scale: {
    about: 'More tools, rules and keys',
    measure: growth,
    defaults: { rounds: 9 },
    setup: { tools: 10 },
    groups: [
      [
        baseline(ofEach(10)),
        ofEach(1000),
        ofEach(10_000),
        ...['tools', 'rules', 'keys'].map((what) =>
          row(tercet, call, `10,000 ${what} alone`, { [what]: 10_000 }),
        ),
      ],
    ],
  },
  callers: {
    about: "By kind of caller. Redis's CPU counts as Tercet's",
    measure: load,
    defaults: { rounds: 9 },
    setup: usual,
    groups: [
      [
        row(tercet, call, 'API key'),
        row(tercet, call, 'JWT', { caller: 'jwt' }),
        row(tercet, call, 'JWT, rate limit in Redis', { caller: 'jwt', store: 'redis' }),
        row(tercet, call, 'DID, with its token', { caller: 'didToken' }),
        row(tercet, call, 'DID, signing each request', { caller: 'didSignature' }),
        row(sdk1, call, 'no credentials'),
      ],
    ],
  },
};
