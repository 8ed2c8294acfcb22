import { once } from 'node:events';
import { cancel, readCompleted, submission, submit } from '../task-calls.mjs';
import * as traffic from '../traffic.mjs';
import { CONNECTIONS } from './load.mjs';

const TENTHS = Array.from({ length: 10 }, (_, index) => `${index + 1}0%`);

/** A short one would be slowed down as a guess, and set the pace of the whole mix. */
const WRONG_KEY = 'wrong'.repeat(8);

async function calls(client, setup) {
  const { a2aMessage, a2aTask, anpCall, mcpCall, mcpList, restCall } = traffic;
  const kinds = [mcpCall(2025), mcpCall(2026), mcpList(2025), mcpList(2026), a2aMessage, anpCall, restCall];
  const exchanges = await Promise.all(kinds.map((kind) => kind(client, setup)));
  return [...exchanges.flat(), ...a2aTask(client, { ...setup, called: 'record' })];
}

async function errors(client, setup) {
  const [refused] = await traffic.mcpCall(2026)(client, { ...setup, called: 'refuse' });
  const [rest] = traffic.restCall(client, setup);
  return [
    { ...refused, expect: ['"isError":true'] },
    traffic.anp('crash', {}, '"internal"'),
    traffic.anp('absent', {}, '"unknown_tool"'),
    { ...rest, body: '{"query":7}', status: 400, expect: ['"invalid_input"'] },
    { ...rest, headers: { authorization: `Bearer ${WRONG_KEY}` }, status: [401, 429], expect: [] },
    { path: '/a2a', body: '{', status: [200, 400], expect: ['-32700'] },
  ];
}

function tasks(client, setup) {
  const job = () => submit(client, submission({ ...setup, called: 'job' }));
  const { expect } = traffic.callOf(setup);

  async function abandon(subscription) {
    const id = await submit(client, traffic.anp('hold', {}, '"task_id"'));
    const body = await client.open(subscription(id));
    await once(body, 'data');
    body.on('error', () => {}).destroy();
    await cancel(client, id);
  }

  return [
    async () => readCompleted(client, setup, { task_id: await job(), wait_ms: 8000 }),
    async () => client.send({ ...traffic.restEvents(await job()), expect }),
    () => abandon(traffic.restEvents),
    () => abandon(traffic.a2aEvents),
  ];
}

/**
 * Every shell, with tasks, streams that end or are dropped, and errors, as fast as they are answered. Each column is
 * the gateway's resident memory in MB when that share of the time has passed.
 */
export const soak = {
  columns: { ...Object.fromEntries(TENTHS.map((tenth) => [tenth, tenth])), operations: 'Operations' },
  defaults: { duration: 600, rounds: 1 },

  async open(stage, { server, setup }, { duration }) {
    const { client, running } = await server.start(stage, setup);
    const exchanges = [...(await calls(client, setup)), ...(await errors(client, setup))];
    const mix = [...exchanges.map((exchange) => () => client.send(exchange)), ...tasks(client, setup)];

    return async () => {
      const sample = { operations: 0 };
      for (const tenth of TENTHS) {
        const end = performance.now() + duration * 100;
        const connection = async () => {
          while (performance.now() < end) await mix[sample.operations++ % mix.length]();
        };
        await Promise.all(Array.from({ length: CONNECTIONS }, connection));
        sample[tenth] = running.residentMegabytes();
        console.error(`At ${tenth}: ${Math.round(sample[tenth])} MB after ${sample.operations} operations.`);
      }
      return sample;
    };
  },
};
