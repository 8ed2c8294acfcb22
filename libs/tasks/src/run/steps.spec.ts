import { ToolError } from '#core';
import { deferred, tool, useCluster } from '../../fixtures/cluster.js';

const { start, advance, history } = useCluster();
const RESUMABLE = { slow: true, resumable: true };
const QUESTION = { message: 'Sure?', schema: { type: 'object' } };

let effects;
const effect = (name) => () => void effects.push(name);
beforeEach(() => void (effects = []));

test('a stopping process lets a once-only step finish its sleep', async () => {
  const { submit, engine } = await start([
    tool(RESUMABLE, (_input, ctx) => ctx.step('pay', () => ctx.sleep(3000))),
  ]);
  const id = await submit();
  void engine.drain();
  await advance(3000);
  expect(history(id)).toEqual(['queued', 'running', 'completed']);
});

/** Runs a task to its end, answering each question with `answer(key)`. */
async function answered(tools, answer = () => ({})) {
  const { submit, tasks } = await start([tools].flat());
  const id = await submit();
  for (let round = 0; round < 5; round++) {
    await advance(10_000);
    const keys = Object.keys((await tasks.get(id)).questions ?? {});
    if (keys.length > 0)
      await tasks.respond(id, { answers: Object.fromEntries(keys.map((key) => [key, answer(key)])) });
  }
  const { result, error, state } = await tasks.get(id);
  return result?.value ?? error?.code ?? state;
}

const after = (ctx, ms, value) => () => ctx.sleep(ms).then(() => value);

test('a question that is asked again under its key is a new question', async () => {
  const work = tool(RESUMABLE, async (_input, ctx) => {
    const keys = [];
    while (keys.length < 3) keys.push((await ctx.ask('delete', QUESTION)).key);
    return keys;
  });
  expect(await answered(work, (key) => ({ key }))).toEqual(['delete', 'delete-2', 'delete-3']);
});

test('a race between steps has the same winner on a replay', async () => {
  const work = tool(RESUMABLE, async (_input, ctx) => {
    const quote = (name, ms) => ctx.step(name, after(ctx, ms, name));
    const winner = await Promise.any([
      quote('slow', 300),
      quote('medium', 200),
      quote('a', 10).then(() => quote('quick', 10)),
    ]);
    effects.push(winner);
    await ctx.ask('sure', QUESTION);
  });
  expect([await answered(work), effects]).toEqual(['completed', ['quick', 'quick']]);
});

test('a catch around a question begins no step, though another is in flight', async () => {
  const work = tool(RESUMABLE, async (_input, ctx) => {
    try {
      await Promise.all([ctx.step('reserve', after(ctx, 100)), ctx.ask('sure', QUESTION)]);
      await ctx.step('charge', effect('charge'));
    } catch {
      await ctx.step('release', effect('release'));
    }
  });
  expect([await answered(work), effects]).toEqual(['completed', ['charge']]);
});

test.each([
  ['a step, beside another in flight', (ctx, ship) => ctx.step('ship', ship, { idempotent: true })],
  ['a called tool', (ctx) => ctx.call('ship')],
])('what was refunded is not shipped by a replay, where shipping is %s', async (_title, shipping) => {
  let tries = 0;
  const ship = () => (tries++ ? effects.push('ship') : Promise.reject(new ToolError('No van.')));
  const work = tool({ ...RESUMABLE, uses: ['ship'] }, async (_input, ctx) => {
    await Promise.all([
      shipping(ctx, ship).catch(() => ctx.step('refund', effect('refund'))),
      ctx.step('other', after(ctx, 100)),
    ]);
    await ctx.ask('sure', QUESTION);
  });
  expect([await answered([work, tool({ name: 'ship', effect: 'idempotent' }, ship)]), effects]).toEqual([
    'completed',
    ['refund'],
  ]);
});

describe('a called tool that waits for approval', () => {
  const rule = [{ tools: ['work'] }, { tools: ['pay'], approvers: ['group:finance'] }];
  const beside = (other) => [
    tool({ ...RESUMABLE, uses: ['pay'] }, (_input, ctx) =>
      Promise.all([ctx.call('pay'), ctx.sleep(10).then(() => other(ctx))]),
    ),
    tool({ name: 'pay', slow: true }, effect('pay')),
  ];

  test('is canceled when its parent throws', async () => {
    const { submit, approver } = await start(
      beside(() => Promise.reject(new ToolError('Fraud.'))),
      { rule },
    );
    const id = await submit();
    await advance(10);
    expect([history(id).at(-1), (await approver('fiona').inbox()).tasks]).toEqual(['failed:tool_error', []]);
  });

  test("does not hold up its parent's question", async () => {
    const { submit, approver, tasks } = await start(
      beside((ctx) => ctx.ask('sure', QUESTION)),
      { rule },
    );
    const id = await submit();
    await advance(10);
    await tasks.respond(id, { answers: { sure: {} } });
    await approver('fiona').decide((await approver('fiona').inbox()).tasks[0].task_id, 'approve');
    await advance(100);
    expect([history(id).at(-1), effects]).toEqual(['completed', ['pay']]);
  });
});

test('a cancel stops a called tool that runs in place, though it never reads its signal', async () => {
  const pause = deferred();
  const child = tool({ name: 'child', effect: 'idempotent' }, (_input, ctx) =>
    pause.promise.then(() => ctx.step('next', effect('next'))),
  );
  const { submit, tasks } = await start([
    tool({ ...RESUMABLE, uses: ['child'] }, (_input, ctx) => ctx.call('child')),
    child,
  ]);
  await tasks.cancel(await submit());
  await advance();
  pause.resolve();
  await advance();
  expect(effects).toEqual([]);
});

test('a stopping process hands back a task that always has some step in flight', async () => {
  const work = tool(RESUMABLE, (_input, ctx) =>
    Promise.all(
      [200, 270].map(async (ms) => {
        for (let n = 0; ; n++) await ctx.step(`${ms} ${n}`, after(ctx, ms));
      }),
    ),
  );
  const { submit, engine } = await start([work]);
  const id = await submit();
  await engine.leave();
  await advance(300);
  expect(history(id)).toEqual(['queued', 'running', 'queued:shutdown']);
});

test('a retry does not send again the output that the caller has', async () => {
  let runs = 0;
  const work = tool(RESUMABLE, async (_input, ctx) => {
    ctx.emit('a');
    await ctx.step('load', () => '');
    for (const piece of ++runs === 1 ? 'bc' : 'bcd') ctx.emit(piece);
    if (runs === 1) throw new Error('Once.');
  });
  const { submit, tasks } = await start([work]);
  const id = await submit();
  await advance(1000);
  const events = await tasks.history(await tasks.get(id));
  expect(events.flatMap(({ parts = [] }) => parts.map(({ text }) => text)).join('')).toBe('abcd');
});
