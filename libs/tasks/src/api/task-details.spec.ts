import { ERROR_CODES, TercetError, ToolError } from '#core';
import { deferred, tool, useCluster } from '../../fixtures/cluster.js';

const { start, advance, history } = useCluster();
const exceptionsIn = ({ log }) => log.flatMap(({ exception }) => exception ?? []);

describe('what a handler threw', () => {
  test('is shown to operators for each attempt, with its cause, and never to the caller', async () => {
    let runs = 0;
    const work = tool({ slow: true, effect: 'read', attempts: 2 }, function sendMail() {
      const error = new Error(`SMTP relay refused ${++runs}`, { cause: new Error('ECONNREFUSED') });
      throw Object.assign(error, { password: 'hunter2' });
    });
    const { submit, operator, tasks } = await start([work]);
    const id = await submit();
    await advance(5000);

    const shown = await operator.show(id);
    const stack = expect.stringMatching(/sendMail[^]*Caused by: Error: ECONNREFUSED/);
    expect(exceptionsIn(shown)).toEqual(
      [1, 2].map((run) => ({ message: `SMTP relay refused ${run}`, stack })),
    );
    expect(JSON.stringify(shown)).not.toContain('hunter2');
    expect((await operator.list({})).tasks[0].exception).toBe('SMTP relay refused 2');
    const own = await tasks.get(id);
    expect(JSON.stringify([own, await tasks.history(own), await tasks.list()])).not.toContain('SMTP');
  });

  test.each([
    ['text', 'text'],
    [null, 'The tool threw something that is not an Error.'],
    [{ message: 7n }, 'The tool threw something that is not an Error.'],
  ])('may be %p', async (thrown, message) => {
    const { submit, operator } = await start([tool({ slow: true }, () => Promise.reject(thrown))]);
    expect(exceptionsIn(await operator.show(await submit()))).toEqual([{ message }]);
  });

  test('has no sensitive value, nor the half of one where it is cut short', async () => {
    const input = { type: 'object', properties: { iban: { type: 'string', sensitive: true } } };
    const work = tool({ slow: true, input }, ({ iban }) => {
      throw new Error(`${iban} ${'x'.repeat(3970)}${iban}`);
    });
    const { submit, operator } = await start([work]);
    const shown = await operator.show(await submit({ input: { iban: 'DE89370400440532013000' } }));
    expect(exceptionsIn(shown)[0].message).toMatch(/^\[sensitive] x/);
    expect(JSON.stringify([shown, await operator.list({})])).not.toContain('DE89');
  });

  test('is encrypted with the rest of the task', async () => {
    const work = tool({ slow: true }, () => Promise.reject(new Error('SMTP relay refused')));
    const { submit, operator, store } = await start([work], { tasks: { encrypt: true } });
    const id = await submit();
    expect(exceptionsIn(await operator.show(id))).toHaveLength(1);
    expect(JSON.stringify([await store.get(`task/${id}`), await store.log(`task/${id}`)])).not.toContain(
      'SMTP',
    );
  });

  test('does not change how a task ends whose caller is at their quota', async () => {
    const work = tool({ slow: true }, () => Promise.reject(new Error('x'.repeat(3000))));
    const { submit } = await start([work], { limits: { storedBytes: '2KiB' } });
    expect(history(await submit()).at(-1)).toBe('failed:internal');
  });
});

test("a log that is read in parts is the whole log, its undo's steps included", async () => {
  const work = tool({ slow: true, resumable: true }, async (_input, ctx) => {
    await ctx.step('hold', () => 'room 7', { undo: () => undefined });
    throw new ToolError('No van.');
  });
  const { submit, operator } = await start([work]);
  const id = await submit();
  const { log, cursor } = await operator.show(id);
  expect([log.at(-1).name, cursor]).toEqual(['undo: hold', log.length]);
  for (let after = 0; after <= cursor + 1; after++)
    expect((await operator.show(id, after)).log).toEqual(log.slice(after));
});

describe('the advice on a retry is what a retry then does', () => {
  const KINDS = {
    read: { effect: 'read' },
    idempotent: { effect: 'idempotent' },
    write: { effect: 'write' },
    'resumable write': { effect: 'write', resumable: true },
  };
  const ABRUPT = ['internal', 'too_large', 'quota_exceeded', 'timeout', 'crashed', 'canceled'];
  const UNKNOWN = ['outcome_unknown', 'replay_mismatch'];

  /** Whether the advice asks for force. A retry without it must be refused then, and only then. */
  async function needsForce(operator, id) {
    const { retry } = await operator.show(id);
    expect(retry.possible).toBe(true);
    if (retry.risk) await expect(operator.retry(id, { force: false })).rejects.toThrow(retry.risk);
    const next = await operator.retry(id, { force: retry.risk !== undefined });
    await advance();
    expect(history(next.id).at(-1)).toBe('completed');
    return retry.risk !== undefined;
  }

  test.each(Object.keys(KINDS))('for every code with which a %s tool can fail', async (kind) => {
    const failed = new Set();
    const work = tool({ slow: true, attempts: 1, ...KINDS[kind] }, ({ code }, ctx) => {
      const act = () => {
        if (!failed.has(code) && failed.add(code)) throw new TercetError(code, 'It failed.');
      };
      return KINDS[kind].resumable ? ctx.step('act', act) : act();
    });
    const { submit, operator } = await start([work]);
    const forced = [];
    for (const code of ERROR_CODES)
      if (await needsForce(operator, await submit({ input: { code } }))) forced.push(code);
    const expected = KINDS[kind].effect === 'write' ? [...ABRUPT, ...UNKNOWN] : UNKNOWN;
    expect(forced.sort()).toEqual(expected.toSorted());
  });

  test.each([
    ['read', 'failed:timeout', false],
    ['idempotent', 'failed:timeout', false],
    ['write', 'failed:outcome_unknown', true],
    ['resumable write', 'failed:outcome_unknown', true],
  ])('for a %s tool that ran out of time', async (kind, ending, isForced) => {
    let runs = 0;
    const act = () => (runs++ === 0 ? deferred().promise : 'done');
    const work = tool({ slow: true, attempts: 1, timeout: '1s', ...KINDS[kind] }, (_input, ctx) =>
      KINDS[kind].resumable ? ctx.step('act', act) : act(),
    );
    const { submit, operator } = await start([work]);
    const id = await submit();
    await advance(1000);
    expect([history(id).at(-1), await needsForce(operator, id)]).toEqual([ending, isForced]);
  });
});
