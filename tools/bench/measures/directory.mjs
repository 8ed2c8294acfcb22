import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { agents, heldOut, independent, tuning } from '../../../libs/directory/fixtures/corpus.mjs';
import { median, quantile } from '../quantile.mjs';
import { startRedis } from '../servers/tercet.mjs';

const CALLER = { id: 'key:bench', groups: [], scopes: [], claims: {} };
const ACTIONS = agents.flatMap(({ capabilities }) => capabilities).length;
/** Longer than the time for which each search reads a new entry again. */
const SETTLE_MS = 5000;

/** A directory in this process, on a real store, with as many copies of the corpus as make that many entries. */
async function openDirectory(stage, { store: kind, entries }) {
  const [{ openStore }, { directorySettings, loadDirectory }] = await Promise.all([
    import('#store'),
    import('#directory'),
  ]);
  const location = kind === 'redis' ? await startRedis(stage) : join(stage.folder, 'state.db');
  const store = stage.use(await openStore({ location, log: console }));
  const { Directory } = await loadDirectory();
  const directory = new Directory(directorySettings.parse({ entries }), {
    store,
    log: console,
    outbound: {},
  });
  for (let copy = 0; copy < entries / ACTIONS; copy++) {
    const entry = (agent) => ({
      ...agent,
      agentId: `${agent.agentId}${copy || ''}`,
      registrant: CALLER,
      ttl: 3600,
    });
    await Promise.all(agents.map((agent) => directory.registryOf(CALLER).put(entry(agent))));
  }
  return async (q) => (await directory.discover({ q, limit: 20 }, CALLER)).results;
}

function heapBytes() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  return process.memoryUsage().heapUsed;
}

async function millisecondsOf(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Each sample asks all the queries. The first search builds the index. */
export const directorySearch = {
  columns: {
    p50: 'Median ms',
    p99: '99% ms',
    first: 'First search ms',
    stall: 'Its longest stall ms',
    megabytes: 'Index MB',
  },
  defaults: { rounds: 5 },

  async open(stage, { setup }) {
    const discover = await openDirectory(stage, setup);
    await sleep(SETTLE_MS);
    const before = heapBytes();
    const delays = monitorEventLoopDelay({ resolution: 1 });
    delays.enable();
    const first = await millisecondsOf(() => discover('refund'));
    delays.disable();
    const built = { first, stall: delays.max / 1e6, megabytes: (heapBytes() - before) / 1e6 };
    return async () => {
      const times = [];
      for (const { q } of [...tuning, ...heldOut]) times.push(await millisecondsOf(() => discover(q)));
      return { p50: median(times), p99: quantile(times, 0.99), ...built };
    };
  },
};

export const directoryRanking = {
  columns: { first: 'First %', firstThree: 'In the first three %' },
  defaults: { rounds: 1 },

  async open(stage, { setup }) {
    const discover = await openDirectory(stage, { entries: ACTIONS });
    return async () => {
      const places = [];
      for (const { q, wanted } of { tuning, heldOut, independent }[setup.queries])
        places.push(
          (await discover(q)).findIndex(({ agentId, action }) => `${agentId} ${action}` === wanted),
        );
      const within = (count) => (100 * places.filter((at) => at >= 0 && at < count).length) / places.length;
      return { first: within(1), firstThree: within(3) };
    };
  },
};
