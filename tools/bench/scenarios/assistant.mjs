import { startScriptedModel } from '../../scripted-model.mjs';
import { median, quantile } from '../quantile.mjs';
import { tercet } from '../servers/tercet.mjs';
import { toolName } from '../workload.mjs';
import { row } from './row.mjs';

const TURNS = 4;
const MESSAGES_A_SAMPLE = 20;
const WARM_MESSAGES = 100;

/**
 * The model answers at once, and calls a tool in each turn but the last. What is measured is a whole message over REST,
 * less the time inside the model, for each turn: so with the task, its steps, the tool calls and the conversation.
 */
const turnOverhead = {
  columns: { median: 'Adds to a turn, ms', p95: '95th percentile, ms', cpu: 'CPU ms a turn' },
  defaults: { rounds: 5 },

  async open(stage, { server, setup }) {
    let insideModel = 0;
    const model = await startScriptedModel(({ results, response }) => {
      const began = performance.now();
      response.on('finish', () => (insideModel += performance.now() - began));
      return results.length < TURNS - 1 ? { tool: toolName(0), input: { query: 'a', limit: 1 } } : results[0];
    });
    stage.use({ close: model.stop });
    const assistant = { model: model.settings, perCaller: setup.perCaller };
    const { client } = await server.start(stage, { ...setup, config: { assistant } });

    let [sent, conversationId] = [0, undefined];
    async function ask() {
      if (sent++ % (setup.messages ?? 1) === 0) conversationId = undefined;
      const body = JSON.stringify({ message: 'Look up a record by its query.', conversationId });
      const began = performance.now();
      insideModel = model.requests.length = 0;
      const reply = JSON.parse((await client.send({ path: '/api/tools/assistant', body })).text);
      if (model.requests.length !== TURNS || reply.answer.startsWith('Error')) throw new Error(reply.answer);
      conversationId = reply.conversationId;
      return (performance.now() - began - insideModel) / TURNS;
    }

    while (sent < WARM_MESSAGES) await ask();
    return async () => {
      const [times, cpuBefore] = [[], stage.cpuMicroseconds()];
      while (times.length < MESSAGES_A_SAMPLE) times.push(await ask());
      const cpu = (stage.cpuMicroseconds() - cpuBefore) / 1000 / times.length / TURNS;
      return { median: median(times), p95: quantile(times, 0.95), cpu };
    };
  },
};

export const assistant = {
  assistant: {
    about: 'What the assistant adds to a turn of a model',
    measure: turnOverhead,
    groups: [
      [
        row(tercet, undefined, '20 tools', { tools: 20 }),
        row(tercet, undefined, '1,000 tools', { tools: 1000 }),
        row(tercet, undefined, '20 tools, conversations of 20 messages', { tools: 20, messages: 20 }),
        row(tercet, undefined, '20 tools, a limit on tokens', {
          tools: 20,
          perCaller: { tokens: '1000000000/d' },
        }),
      ],
    ],
    optIn: true,
  },
};
