import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { send } from '../client.mjs';
import { tercetCommand } from '../servers/tercet.mjs';
import { callOf, INITIALIZE } from '../traffic.mjs';

const REST_MS = 2000;

/** Times run from the start of the process, which is not pinned. Memory is read after one call and a pause. */
export const httpStart = {
  columns: { ready: 'ready ms', called: 'first call ms', memory: 'memory at rest MB' },

  async sample(stage, { server, traffic, setup }) {
    const target = await server.start(stage, setup);
    const ready = performance.now() - target.startedAt;
    for (const exchange of await traffic(target, setup)) await send(target, exchange);
    const called = performance.now() - target.startedAt;
    await sleep(REST_MS);
    return { ready, called, memory: stage.residentMegabytes() };
  },
};

export const stdioStart = {
  columns: { answered: 'first answer ms', called: 'first call ms', memory: 'memory at rest MB' },

  async sample(stage, { setup }) {
    const running = stage.launch(tercetCommand(stage, 'stdio'), { setup, piped: true });
    const { stdin, stdout } = running.child;
    const lines = createInterface({ input: stdout })[Symbol.asyncIterator]();
    const write = (message) => stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);

    async function timeAnswer(method, params, expected) {
      write({ id: method, method, params });
      const { value = 'nothing' } = await lines.next();
      if (!value.includes(expected)) throw running.failure(`it answered ${method} with ${value}`);
      return performance.now() - running.startedAt;
    }

    const { name, input, answer } = callOf(setup);
    const answered = await timeAnswer('initialize', INITIALIZE, '"serverInfo"');
    write({ method: 'notifications/initialized' });
    const called = await timeAnswer('tools/call', { name, arguments: input }, answer);
    await sleep(REST_MS);
    return { answered, called, memory: stage.residentMegabytes() };
  },
};
