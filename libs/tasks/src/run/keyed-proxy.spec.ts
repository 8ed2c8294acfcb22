import { defineMiddleware, TercetError, ToolDefinition } from '#core';
import { useCluster } from '../../fixtures/cluster.js';

const { start, advance, settled } = useCluster();

/** Starts a process with a mounted tool, whose upstream gives these in turn: a value, or an error with that code. */
async function withUpstream(answers, { steps = ['send'], middleware, ...options } = {}) {
  const left = [...answers];
  const send = () => {
    const answer = left.shift();
    if (answer !== 'paid') throw new TercetError(answer, 'No.');
    return answer;
  };
  const handler = async (_input, ctx) => {
    for (const step of steps) await ctx.step(step, send);
    return 'paid';
  };
  const about = {
    name: 'work',
    description: 'Works.',
    input: { type: 'object' },
    resumable: true,
    attempts: 1,
  };
  const details = { kind: 'tool', mounted: { upstream: 'up' } };
  const { engine, operator } = await start([new ToolDefinition({ ...about, ...options }, handler, details)], {
    middleware,
  });
  let requests = 0;
  const caller = { id: 'key:alice', groups: [], scopes: [], claims: {} };
  const repeat = async (input = {}) => {
    const origin = { caller, shell: 'test', requestId: `r${requests++}` };
    const answer = engine.pipeline.admit(origin, { tool: 'work', input, idempotencyKey: 'k', wait: 1000 });
    answer.catch(() => undefined);
    await advance(1000);
    return settled(answer);
  };
  return { repeat, left, operator };
}

const told = ({ result, error }) => result?.value ?? error.code;

test.each([false, true])(
  'a repeat runs until the upstream takes it, and then no more (slow: %s)',
  async (slow) => {
    const { repeat, left } = await withUpstream(['tool_unavailable', 'rate_limited', 'paid', 'paid'], {
      slow,
    });
    const outcomes = [await repeat(), await repeat(), await repeat(), await repeat()];
    expect([outcomes.map(told), left]).toEqual([
      ['tool_unavailable', 'rate_limited', 'paid', 'paid'],
      ['paid'],
    ]);
  },
);

test('repeats that come at once run once', async () => {
  const { repeat, left } = await withUpstream(['tool_unavailable', 'paid', 'paid']);
  await repeat();
  expect([(await Promise.all([repeat(), repeat()])).map(told), left]).toEqual([['paid', 'paid'], ['paid']]);
});

test.each([
  ['outcome_unknown', ['send'], ['outcome_unknown']],
  ['tool_error', ['send'], ['tool_error']],
  ['tool_unavailable', ['send', 'answer'], ['paid', 'tool_unavailable']],
])('a call that may have run keeps its %s', async (code, steps, answers) => {
  const { repeat, left } = await withUpstream([...answers, 'paid'], { steps });
  expect([told(await repeat()), told(await repeat()), left]).toEqual([code, code, ['paid']]);
});

test("middleware's error is kept, as the upstream may have done the work before it", async () => {
  let runs = 0;
  const failing = defineMiddleware({ tools: ['work'] }, async (_call, next) => {
    await next();
    throw new TercetError('tool_unavailable', `Run ${++runs} failed.`);
  });
  const { repeat } = await withUpstream([], { steps: [], middleware: [failing] });
  expect([told(await repeat()), told(await repeat()), runs]).toEqual([
    'tool_unavailable',
    'tool_unavailable',
    1,
  ]);
});

test("a repeat gets the result of an operator's retry", async () => {
  const { repeat, left, operator } = await withUpstream(['tool_unavailable', 'paid', 'paid']);
  await settled(operator.retry((await repeat()).task.id, { force: false }));
  expect([told(await repeat()), left]).toEqual(['paid', ['paid']]);
});

test('the key still belongs to its input', async () => {
  const { repeat } = await withUpstream(['tool_unavailable', 'paid']);
  await repeat();
  await expect(repeat({ cents: 1 })).rejects.toMatchObject({ code: 'key_conflict' });
});
