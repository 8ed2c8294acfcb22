import { ToolError } from '#core';
import { tool, useCluster } from '../../fixtures/cluster.js';

const { start, advance, history } = useCluster();
const RESUMABLE = { slow: true, resumable: true };
const QUESTION = { message: 'Sure?', schema: { type: 'object' } };

let effects;
const effect = (name) => () => void effects.push(name);
beforeEach(() => void (effects = []));

/** Runs one version of the tools until it asks, then deploys another and answers. Gives how the task ended. */
async function acrossDeploy(before, after, meanwhile = () => undefined) {
  const old = await start([before].flat());
  const id = await old.submit();
  await advance(2000);
  await old.engine.leave();
  const { tasks } = await start([after].flat());
  meanwhile();
  await tasks.respond(id, { answers: { sure: {} } });
  await advance(70_000);
  return { ...(await tasks.get(id)), end: history(id).at(-1) };
}

describe('a replay is checked against its record', () => {
  const charging = (name, options) =>
    tool(RESUMABLE, async (_input, ctx) => {
      await ctx.step(name, effect('charge'), options);
      await ctx.ask('sure', QUESTION);
    });

  test('a once-only step that was renamed does not run again', async () => {
    const { error } = await acrossDeploy(charging('charge'), charging('charge-card'));
    expect(error).toEqual({
      code: 'replay_mismatch',
      message: expect.stringMatching(/"charge-card" without passing "charge"/),
    });
    expect(effects).toEqual(['charge']);
  });

  test('an idempotent one may be renamed', async () => {
    const idempotent = { idempotent: true };
    expect((await acrossDeploy(charging('a', idempotent), charging('b', idempotent))).end).toBe('completed');
  });

  test('a called tool whose input has changed is not called a second time, even while the first call is open', async () => {
    const calling = (cents) => [
      tool({ ...RESUMABLE, uses: ['charge'] }, (_input, ctx) => ctx.call('charge', { cents })),
      tool({ name: 'charge', ...RESUMABLE }, (_input, ctx) =>
        ctx.step('pay', effect('charge')).then(() => ctx.ask('sure', QUESTION)),
      ),
    ];
    expect([(await acrossDeploy(calling(1), calling(2))).end, effects]).toEqual([
      'failed:replay_mismatch',
      ['charge'],
    ]);
  });

  test('a new step waits for a slower branch to come to its recorded ones', async () => {
    let isReplay = false;
    const work = tool(RESUMABLE, (_input, ctx) =>
      Promise.all([
        ctx.sleep(isReplay ? 60_000 : 0).then(() => ctx.step('first', effect('first'))),
        ctx
          .sleep(isReplay ? 0 : 1000)
          .then(() => ctx.ask('sure', QUESTION))
          .then(() => ctx.step('second', effect('second'))),
      ]),
    );
    expect([(await acrossDeploy(work, work, () => (isReplay = true))).end, effects]).toEqual([
      'completed',
      ['first', 'second'],
    ]);
  });

  test('steps inside a finished step are not missed', async () => {
    const work = tool(RESUMABLE, async (_input, ctx) => {
      await ctx.step('outer', () => ctx.step('inner', effect('inner')));
      await ctx.ask('sure', QUESTION);
      await ctx.step('last', effect('last'));
    });
    expect([(await acrossDeploy(work, work)).end, effects]).toEqual(['completed', ['inner', 'last']]);
  });

  test('a failure that the handler answered with a refund is a failure on the next attempt too', async () => {
    let tries = 0;
    const work = tool(RESUMABLE, async (_input, ctx) => {
      await ctx.step('charge', effect('charge'));
      try {
        await ctx.step(
          'ship',
          () => (tries++ ? effects.push('ship') : Promise.reject(new Error('No van.'))),
          { idempotent: true },
        );
      } catch (error) {
        await ctx.step('refund', effect('refund'));
        throw error;
      }
    });
    const id = await (await start([work])).submit();
    await advance(10_000);
    expect([history(id).at(-1), effects]).toEqual(['failed:internal', ['charge', 'refund']]);
  });
});

test.each([
  ['a plain write', { effect: 'write' }],
  ['a resumable one', { resumable: true }],
])('a task that was begun as idempotent is not run again as %s', async (_title, options) => {
  const handler = (_input, ctx) => (effects.push('send'), ctx.sleep(60_000));
  const old = await start([tool({ slow: true, effect: 'idempotent' }, handler)]);
  const begun = await old.submit();
  await old.engine.leave();
  const waiting = await old.submit();
  await start([tool({ slow: true, ...options }, handler)]);
  expect([history(begun).at(-1), history(waiting).at(-1), effects]).toEqual([
    'failed:outcome_unknown',
    'running',
    ['send', 'send'],
  ]);
});

test('a once-only step inside another does not run again when both are renamed', async () => {
  const nested = (suffix) =>
    tool(RESUMABLE, async (_input, ctx) => {
      await ctx.step(`outer${suffix}`, () => ctx.step(`charge${suffix}`, effect('charge')), {
        idempotent: true,
      });
      await ctx.ask('sure', QUESTION);
    });
  expect([(await acrossDeploy(nested(''), nested('2'))).end, effects]).toEqual([
    'failed:replay_mismatch',
    ['charge'],
  ]);
});

test("a step's error is the same on the first run as on a replay, with its name, code and status and no other field", async () => {
  class CardDeclined extends Error {
    name = 'CardDeclined';
    code = 'insufficient_funds';
    status = 402;
    parameters = ['a@x.co'];
    request = { headers: { authorization: 'Bearer secret' }, send: () => undefined };
  }
  const seen = [];
  const work = tool(RESUMABLE, async (_input, ctx) => {
    for (const thrown of [
      new CardDeclined('Declined.'),
      Object.assign(new ToolError('No.'), { reason: 'fraud' }),
    ]) {
      const error = await ctx.step(thrown.name, () => Promise.reject(thrown)).catch((caught) => caught);
      seen.push({ ...error, message: error.message, class: error.constructor.name });
    }
    await ctx.ask('sure', QUESTION);
  });
  await acrossDeploy(work, work);
  const each = [
    {
      class: 'Error',
      name: 'CardDeclined',
      message: 'Declined.',
      code: 'insufficient_funds',
      status: 402,
    },
    { class: 'ToolError', name: 'ToolError', message: 'No.', code: 'tool_error' },
  ];
  expect(seen).toEqual([...each, ...each]);
});
