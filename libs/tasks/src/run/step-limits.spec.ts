import { deferred, tool, useCluster } from '../../fixtures/cluster.js';

const { start, advance, history } = useCluster();
const RESUMABLE = { slow: true, resumable: true };

let effects;
beforeEach(() => void (effects = []));

test('what parallel once-only steps send to the store grows only as fast as their number', async () => {
  const work = tool(RESUMABLE, async ({ count }, ctx) => {
    await Promise.all(Array.from({ length: count }, (_, n) => ctx.step(`step ${n}`, () => ctx.sleep(n))));
  });
  const { submit, store } = await start([work]);
  const bytesFor = async (count) => {
    const before = store.bytesWritten;
    const id = await submit({ input: { count } });
    await advance(count);
    expect(history(id).at(-1)).toBe('completed');
    return store.bytesWritten - before;
  };
  expect((await bytesFor(400)) / (await bytesFor(100))).toBeLessThan(5);
});

test('steps that start together count toward limits.taskEvents before they end', async () => {
  let ran = 0;
  const work = tool({ slow: true, effect: 'read' }, (_input, ctx) =>
    Promise.all(Array.from({ length: 100 }, (_, n) => ctx.step(`step ${n}`, () => ran++))),
  );
  const { submit, tasks } = await start([work], { limits: { taskEvents: 20 } });
  const id = await submit();
  await advance();
  expect((await tasks.get(id)).error.message).toContain('limits.taskEvents');
  expect(ran).toBeLessThan(20);
});

test.each(['x', 'é😀\ud800'])('a result of megabytes of %j is stored exactly', async (piece) => {
  const text = piece.repeat(2 ** 21).slice(0, 2 ** 21);
  const { submit, tasks } = await start([tool({ slow: true }, () => text)]);
  const id = await submit();
  await advance();
  expect((await tasks.get(id)).result.value === text).toBe(true);
});

describe('a task stays within limits.taskBytes', () => {
  const limits = { taskBytes: '1MiB' };
  const large = () => (effects.push('step'), 'x'.repeat(300_000));

  test('by not beginning a step that is unlikely to fit', async () => {
    const work = tool(RESUMABLE, async (_input, ctx) => {
      for (let n = 0; ; n++) await ctx.step(`${n}`, large);
    });
    const { submit, tasks } = await start([work], { limits });
    const { error } = await tasks.get(await submit());
    expect([error, effects.length]).toEqual([
      { code: 'too_large', message: expect.stringContaining('limits.taskBytes') },
      3,
    ]);
  });

  test('and says so if steps that began together ran and could not be kept', async () => {
    const work = tool(RESUMABLE, (_input, ctx) =>
      Promise.all([...'abcde'].map((name) => ctx.step(name, large))),
    );
    const { submit, operator } = await start([work], { limits });
    const { error, bytes } = await operator.get(await submit());
    expect([error.code, bytes < 2 ** 20]).toEqual(['outcome_unknown', true]);
  });
});

test('a once-only step stays open until its result is stored, though others were saved beside it', async () => {
  const work = tool(RESUMABLE, (_input, ctx) =>
    Promise.all([...'abc'].map((name) => ctx.step(name, () => (effects.push(name), 'x'.repeat(3e6))))),
  );
  const dead = await start([work]);
  dead.store.holdCommit(({ bytes }) => bytes > 5e6);
  const id = await dead.submit();
  dead.store.freeze();
  await start([work]);
  await advance(15_000);
  expect([history(id).at(-1), effects]).toEqual(['failed:outcome_unknown', ['a', 'b', 'c']]);
});

test('too much output ends the run, and throws nothing into the callback that emits it', async () => {
  let emit;
  const { submit } = await start(
    [tool({ slow: true }, (_input, ctx) => ((emit = ctx.emit), deferred().promise))],
    { limits: { result: '1KiB' } },
  );
  const id = await submit();
  for (let piece = 0; piece < 5; piece++) emit('x'.repeat(500));
  await advance();
  expect(history(id).at(-1)).toBe('failed:too_large');
});
