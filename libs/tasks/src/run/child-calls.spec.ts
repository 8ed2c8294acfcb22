import { Catalog, toEntry } from '#core';
import { tool, useCluster } from '../../fixtures/cluster.js';

const { start, advance, history, loggedErrors } = useCluster();

let ran;
beforeEach(() => void (ran = []));

const pay = tool({ name: 'pay' }, () => (ran.push('pay'), 'paid'));
const look = tool({ name: 'look', effect: 'read' }, () => 'seen');
const router = (handler, options) => tool({ uses: 'caller', resumable: true, ...options }, handler);
const attempt = (ctx, name) => ctx.call(name).catch(({ code }) => code);
const pause = (ctx) => ctx.ask('go', { message: 'Go on?', schema: { type: 'object' } });
const names = async (ctx) => (await ctx.listTools()).map(({ name }) => name);

async function resume({ tasks }, id) {
  await tasks.respond(id, { answers: { go: {} } });
  await advance(10);
  return (await tasks.get(id)).result?.value;
}

describe("under uses: 'caller'", () => {
  test('each caller lists and calls only their own tools', async () => {
    const work = router(async (_input, ctx) => [await names(ctx), await attempt(ctx, 'pay')]);
    const rule = [{ tools: ['work', 'look'] }, { tools: ['pay'], to: ['key:bob'] }];
    const { call } = await start([work, pay, look], { rule });
    expect((await call()).result.value).toEqual([['look'], 'unknown_tool']);
    expect((await call({ as: 'bob' })).result.value).toEqual([['look', 'pay'], 'paid']);
  });

  test('a condition that is true only on another shell admits nothing', async () => {
    const work = router((_input, ctx) => attempt(ctx, 'pay'));
    const rule = [{ tools: ['work'] }, { tools: ['pay'], when: 'has(input.small)' }, { via: ['other'] }];
    const { call } = await start([work, pay], { rule });
    expect((await call()).result.value).toBe('forbidden');
  });

  test('a read tool gets no write', async () => {
    const work = router(async (_input, ctx) => [await names(ctx), await attempt(ctx, 'pay')], {
      effect: 'read',
    });
    const { call } = await start([work, pay, look]);
    expect((await call()).result.value).toEqual([['look'], 'unknown_tool']);
  });

  test('a read tool cannot reach writes through such a tool either', () => {
    const catalog = new Catalog();
    const reader = tool({ name: 'reader', effect: 'read', uses: ['work'] }, () => 1);
    catalog.mount(
      'the test',
      [reader, router(() => 1, { effect: 'idempotent' })].map((each) => toEntry(each)),
    );
    expect(() => catalog.checkReferences()).toThrow(/may lead to any of the caller's write tools/);
  });

  const staffOnly = [{ tools: ['work'] }, { tools: ['pay'], to: ['group:staff'] }];

  test('a call that was refused is not made on a replay, though it would now be admitted', async () => {
    const work = router(async (_input, ctx) => {
      const first = await attempt(ctx, 'pay');
      await pause(ctx);
      return [first, await attempt(ctx, 'pay')];
    });
    const currentCaller = (caller) => ({ ...caller, groups: ['staff'] });
    const process = await start([work, pay], { rule: staffOnly, currentCaller });
    expect(await resume(process, await process.submit())).toEqual(['unknown_tool', 'paid']);
    expect(ran).toEqual(['pay']);
  });

  test('a caller who lost a group during a pause has lost its tools', async () => {
    const work = router(
      async (_input, ctx) => (await pause(ctx), [await names(ctx), await attempt(ctx, 'pay')]),
    );
    const currentCaller = (caller) => ({ ...caller, groups: [] });
    const process = await start([work, pay], { rule: staffOnly, currentCaller });
    const caller = { id: 'key:alice', groups: ['staff'], scopes: [], claims: {} };
    const admitted = process.engine.pipeline.admit(
      { caller, shell: 'test', requestId: 'r' },
      { tool: 'work' },
    );
    await advance();
    expect(await resume(process, (await admitted).task.id)).toEqual([[], 'unknown_tool']);
  });

  test('a queued call does not run once the whitelist has taken its tool away', async () => {
    const slowPay = tool({ name: 'pay', slow: true }, () => void ran.push('pay'));
    const tools = [router((_input, ctx) => attempt(ctx, 'pay')), slowPay];
    const gateway = await start(tools, { worker: false });
    const id = await gateway.submit({ record: true, wait: 0 });
    await start(tools, { rule: { tools: ['work'] } });
    await advance(10);
    expect((await gateway.tasks.get(id)).result.value).toBe('forbidden');
    expect(ran).toEqual([]);
  });
});

test('a tool with a list in uses cannot list tools', async () => {
  const { call } = await start([tool({ uses: ['pay'] }, (_input, ctx) => ctx.listTools()), pay]);
  expect((await call()).error.code).toBe('internal');
  expect(loggedErrors()).toEqual([`For ctx.listTools, "work" must have uses: 'caller'.`]);
});

describe('a conversation', () => {
  const chat = (after = () => undefined) =>
    tool({ effect: 'idempotent', attempts: 1, conversationId: ({ id }) => id }, async ({ text }, ctx) => {
      const earlier = await ctx.conversation.recall();
      await ctx.conversation.remember(text);
      after(text);
      return earlier.map(({ state, remembered }) => `${state} ${remembered}`);
    });
  const sayTo = (process) => async (text) => {
    await advance(1);
    return process.call({ input: { id: 'c', text } });
  };

  test('has the last 20 calls, until their tasks are removed', async () => {
    const say = sayTo(await start([chat()], { tasks: { retention: '1m' } }));
    for (let count = 1; count <= 22; count++) await say(count);
    const { value } = (await say('next')).result;
    expect([value.length, value[0], value.at(-1)]).toEqual([20, 'completed 3', 'completed 22']);
    await advance(120_000);
    expect((await say('later')).result.value).toEqual([]);
  });

  test('has a failed call, until a retry takes its place', async () => {
    const failOnce = (text) => {
      if (text === 'one' && ran.push(text) === 1) throw new Error('Down.');
    };
    const process = await start([chat(failOnce)]);
    const say = sayTo(process);
    const { id } = (await say('one')).task;
    expect(history(id).at(-1)).toBe('failed:internal');
    expect((await say('two')).result.value).toEqual(['failed one']);
    await advance(1);
    await process.operator.retry(id, { force: true });
    await advance(10);
    expect((await say('three')).result.value).toEqual(['completed two', 'completed one']);
  });

  test('needs an id that can be stored, and a call from the caller', async () => {
    const front = tool({ name: 'front', uses: ['work'] }, (_input, ctx) => ctx.call('work', { id: 'c' }));
    const { call } = await start([chat(), front]);
    await expect(call({ input: { id: 'c'.repeat(513) } })).rejects.toMatchObject({ code: 'invalid_input' });
    expect((await call({ tool: 'front' })).error.code).toBe('unsupported');
  });
});
