import { afresh } from '../servers/stage.mjs';
import { toolName } from '../workload.mjs';

const VIEW_AS = 'as=key:bench-0';
const get = (path, expected) => ({ path: `/api/console/${path}`, expect: [expected] });

/** In the order in which an operator comes to them. The first search builds the index that the others use. */
const REQUESTS = {
  list: get('catalog', toolName(0)),
  viewAs: get(`catalog?${VIEW_AS}&only=allowed&cursor=5000`, '"allowed":true'),
  firstSearch: get('catalog?q=collection+77', toolName(77)),
  search: get(`catalog?q=matching+records&${VIEW_AS}`, '"allowed":true'),
  tool: get(`catalog/${toolName(77)}`, '"inputSchema"'),
  why: {
    ...get('explain', '"allowed":true'),
    body: JSON.stringify({ as: 'key:bench-0', tool: toolName(77), input: { query: 'a', limit: 1 } }),
  },
};

/** Each request is the first of its kind in a new process, so nothing is cached or optimized yet. */
export const catalogPages = {
  columns: {
    list: 'List ms',
    viewAs: 'View as ms',
    firstSearch: 'First search ms',
    search: 'Search ms',
    tool: 'Tool ms',
    why: 'Why not ms',
    cpu: 'Most CPU ms',
  },
  defaults: { rounds: 3 },

  open: afresh(async (stage, { server, setup }) => {
    const config = { ...setup.config, admin: { operators: ['group:bench'] } };
    const { admin } = await server.start(stage, { ...setup, config });
    const sample = { cpu: 0 };
    for (const [name, request] of Object.entries(REQUESTS)) {
      const [started, cpuBefore] = [performance.now(), stage.cpuMicroseconds()];
      await admin.send(request);
      sample[name] = performance.now() - started;
      sample.cpu = Math.max(sample.cpu, (stage.cpuMicroseconds() - cpuBefore) / 1000);
    }
    return sample;
  }),
};
