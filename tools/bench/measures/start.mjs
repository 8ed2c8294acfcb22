import { setTimeout as sleep } from 'node:timers/promises';
import { afresh } from '../servers/stage.mjs';

/** Times run from the start of a new process, which is not pinned. Memory is read `duration` seconds after one call. */
export const start = {
  columns: {
    opened: 'Initialized ms',
    called: 'First call ms',
    cpu: 'CPU ms',
    memory: 'Memory at rest MB',
    shared: 'Of that, counted twice',
  },
  ratios: { opened: 'Time ratio' },
  defaults: { duration: 2, rounds: 3 },

  open: afresh(async (stage, { server, traffic, setup }, { duration }) => {
    const { client, running } = await server.start(stage, setup);
    const exchanges = await traffic(client, setup);
    const opened = performance.now() - running.startedAt;
    for (const exchange of exchanges) await client.send(exchange);
    const called = performance.now() - running.startedAt;
    const cpu = stage.cpuMicroseconds() / 1000;
    await sleep(duration * 1000);
    return { opened, called, cpu, memory: stage.residentMegabytes(), shared: running.sharedMegabytes() };
  }),
};
