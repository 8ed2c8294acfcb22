import { send } from '../client.mjs';
import { CORES } from '../servers/process.mjs';
import { wrk } from '../wrk.mjs';

/** The server on one core and wrk on another. All the pages of a listing count as one request, but in p99. */
export const load = {
  columns: { cpu: 'CPU µs/request', rate: 'requests/s', p99: 'p99 ms', memory: 'memory MB' },
  compare: { cpu: 'CPU', p99: 'p99' },

  async sample(stage, { server, traffic, setup }, { warmup, duration }) {
    const target = await server.start(stage, setup, CORES.server);
    const exchanges = await traffic(target, setup);
    await wrk(stage, target, exchanges, { seconds: warmup, core: CORES.client });
    // This waits behind whatever the warm-up left unanswered, which would otherwise be measured.
    await send(target, exchanges[0]);

    const before = stage.cpuMicroseconds();
    const { requests, seconds, p99 } = await wrk(stage, target, exchanges, {
      seconds: duration,
      core: CORES.client,
    });
    const operations = requests / exchanges.length;
    return {
      cpu: (stage.cpuMicroseconds() - before) / operations,
      rate: operations / seconds,
      p99,
      memory: stage.residentMegabytes(),
    };
  },
};
