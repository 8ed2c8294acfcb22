import { randomUUID } from 'node:crypto';

import { startStore } from '../servers/tercet.mjs';

const CALLERS = 20_000;
const TOOLS = 20;
const RECORDS_PER_FLUSH = 10_000;
const RETENTION_MS = 30 * 86_400_000;

/** Nine calls in ten come from ten callers. Each of the others has about five records in a million. */
function callOf(index) {
  const caller = index % 10 ? index % 10 : 10 + ((index / 10) % CALLERS);
  return {
    event: 'call',
    // One busy caller fails all the time, and the others hardly ever.
    outcome: caller === 2 || index % 100_000 === 1 ? 'timeout' : 'ok',
    caller: { id: `key:caller-${caller}`, groups: ['bench'], tenant: `tenant-${caller % 100}` },
    shell: 'mcp',
    address: `10.0.0.${caller % 10}`,
    // The rare tool is the worst case: each record of its page is in another segment.
    tool: index % 2000 ? `tool_${index % TOOLS}` : 'rare',
    requestId: `4adab3408b4f-${index.toString(36)}`,
    taskId: index % 50 ? undefined : randomUUID(),
    durationMs: Math.random(),
  };
}

/** Runs the trail in this process, on a real store. Each search is for a first page of 50. */
export const auditSearch = {
  columns: {
    caller: 'Busy caller ms',
    rareCaller: 'Rare caller ms',
    tool: 'Busy tool ms',
    rareTool: 'Rare tool ms',
    tenant: 'Tenant ms',
    outcome: 'Outcome ms',
    together: 'Rare together ms',
    oldest: 'Oldest day ms',
    request: 'Request ms',
    megabytes: 'Stored MB',
  },
  defaults: { rounds: 9 },

  async open(stage, { setup }, { stored }) {
    const [{ openStore }, { AuditTrail }] = await Promise.all([import('#store'), import('#telemetry')]);
    const location = await startStore(stage, setup.store);
    const store = stage.use(await openStore({ location, log: console }));
    const trail = new AuditTrail(store, { retention: RETENTION_MS, maxSize: Infinity }, console);
    const start = Date.now() - RETENTION_MS / 2;
    for (let index = 0; index < stored; index++) {
      trail.add(start + Math.floor((index / stored) * (RETENTION_MS / 2)), callOf(index));
      if (index % RECORDS_PER_FLUSH === 0) await trail.flush();
    }
    await trail.close();
    const summaries = await store.range('audit', { limit: Infinity });
    const megabytes = summaries.reduce((sum, { value }) => sum + value.bytes, 0) / 1e6;

    async function time(query) {
      const started = performance.now();
      const { records } = await trail.search(query);
      if (records.length === 0) throw new Error(`Nothing matches ${JSON.stringify(query)}.`);
      return performance.now() - started;
    }
    const anyCall = () => callOf(Math.floor((Math.random() * stored) / 10) * 10);
    return async () => ({
      caller: await time({ caller: 'key:caller-1' }),
      rareCaller: await time({ caller: anyCall().caller.id }),
      tool: await time({ tool: 'tool_1' }),
      rareTool: await time({ tool: 'rare' }),
      tenant: await time({ tenant: 'tenant-20' }),
      outcome: await time({ outcome: 'timeout' }),
      together: await time({ caller: 'key:caller-1', outcome: 'timeout' }),
      oldest: await time({ since: start, until: start + 86_400_000 }),
      request: await time({ request: anyCall().requestId }),
      megabytes,
    });
  },
};
