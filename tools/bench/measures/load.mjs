import { CORES, pin } from '../servers/cores.mjs';

export const CONNECTIONS = 32;

/** The server on one core and the client on another. All the pages of a listing count as one request, but in p99. */
export const load = {
  columns: { cpu: 'CPU µs a request', rate: 'Requests/s', p99: 'p99 ms', memory: 'Memory MB' },
  ratios: { cpu: 'CPU ratio', p99: 'p99 ratio' },
  defaults: { warmup: 8, duration: 0.25, rounds: 15 },

  async open(stage, { server, traffic, setup }, { duration }) {
    const { client, running } = await server.start(stage, setup);
    const atStart = {
      ready: performance.now() - running.startedAt,
      memoryAtStart: stage.residentMegabytes(),
    };
    const exchanges = await traffic(client, setup);
    const { connections = CONNECTIONS, sampleFactor = 1 } = setup;
    // A server may put work off, as Tercet does its audit trail. So the time between two samples counts too.
    let counted = stage.cpuMicroseconds();

    return async ({ isWarmup }) => {
      // The compiler finishes sooner with both cores.
      if (!isWarmup) for (const pid of running.pids) pin(pid, CORES.server);
      const before = counted;
      const seconds = isWarmup ? duration : duration * sampleFactor;
      const run = await client.load(exchanges, { seconds, connections, core: CORES.client });
      counted = stage.cpuMicroseconds();
      const operations = run.requests / exchanges.length;
      return {
        ...atStart,
        requests: run.requests,
        cpu: (counted - before) / operations,
        rate: operations / run.seconds,
        p50: run.p50,
        p99: run.p99,
        memory: stage.residentMegabytes(),
      };
    };
  },
};

export const latency = {
  ...load,
  columns: { p50: 'p50 ms', p99: 'p99 ms' },
  ratios: {},
  differences: { p50: 'Added to p50, ms' },
};

/** Each server starts only once, so its start-up is a single sample. */
export const growth = {
  ...load,
  columns: {
    cpu: 'CPU µs a request',
    ready: 'Ready ms',
    memoryAtStart: 'Memory at start MB',
    memory: 'Under load MB',
  },
  ratios: { cpu: 'CPU ratio' },
};
