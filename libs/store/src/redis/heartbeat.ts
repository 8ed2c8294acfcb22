// The thread that renews this process's lease.
import { workerData } from 'node:worker_threads';
import { renewLeases } from '../server/heartbeat.js';
import { TIMEOUT_MS } from '../timing.js';
import { Connector } from './connector.js';
import { defineScripts } from './scripts/index.js';
import type { Target } from './target.js';

const target = workerData as Target;
const connector = new Connector(target);

void renewLeases(async () => {
  const redis = await connector.connect({ commandTimeout: TIMEOUT_MS });
  const run = defineScripts(redis, target.namespace);
  return {
    lease: async (id, description) => (await run('lease', id, ...(description ? [description] : []))) === 1,
    close: () => redis.disconnect(),
  };
});
