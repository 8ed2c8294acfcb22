import { openStoreOf } from './copies.mjs';

import { toolName } from '../workload.mjs';
import { fill } from './tasks.mjs';

const REPLICAS = 20;
const SAMPLE_MS = 5000;
const SAMPLES_A_MINUTE = 12;

/** Leaves in the store what a worker does in the last ten minutes. */
async function simulateReplica(store, id, tools) {
  const { Metrics, TrafficRecorder } = await import('#telemetry');
  const names = Array.from({ length: tools }, (_, index) => toolName(index));
  let now = store.now() - 10 * SAMPLES_A_MINUTE * SAMPLE_MS;
  await store.presence.announce(id, { host: id, pid: 1, parts: ['worker'], startedAt: now, tools: names });

  const metrics = new Metrics();
  const inThePast = { now: () => now, update: (...args) => store.update(...args) };
  const recorder = new TrafficRecorder({ store: inThePast, metrics, process: id, readings: () => ({}) });
  for (let sample = 0; sample < 10 * SAMPLES_A_MINUTE; sample++) {
    // A fifth of the calls go to 50 tools, and times are spread from 1 ms to 10 s.
    const called = names.filter((_, index) => index % SAMPLES_A_MINUTE === sample % SAMPLES_A_MINUTE);
    for (const tool of [...called, ...Array.from({ length: 200 }, (_, index) => names[index % 50])]) {
      const outcome = Math.random() < 0.02 ? 'timeout' : 'ok';
      metrics.observe({ event: 'call', tool, outcome, durationMs: 10 ** (Math.random() * 4) });
    }
    now += SAMPLE_MS;
    await recorder.report();
  }
  await recorder.close();
}

/** One real gateway on a store with `--stored` tasks. The other replicas are only their records. */
export const overview = {
  columns: { time: 'Overview ms', cpu: 'CPU ms', stored: 'Tasks' },
  defaults: { rounds: 9 },

  async open(stage, { server, setup }, { stored }) {
    const config = { ...setup.config, admin: { operators: ['group:bench'] } };
    const { client, admin } = await server.start(stage, { ...setup, config });
    await fill(stage, client, setup, stored);

    const store = await openStoreOf(stage);
    for (let count = 0; count < REPLICAS; count++)
      await simulateReplica(store, `replica-${count}`, setup.tools);

    return async () => {
      const [started, cpuBefore] = [performance.now(), stage.cpuMicroseconds()];
      await admin.send({
        path: '/api/console/overview',
        expect: [`"replica-${REPLICAS - 1}"`, '"omitsTools":true'],
      });
      return { time: performance.now() - started, cpu: (stage.cpuMicroseconds() - cpuBefore) / 1000, stored };
    };
  },
};
