import { z } from 'zod';
import { ToolError } from '#core';
import { tool, useCluster } from '../../fixtures/cluster.js';

const { start, advance, history } = useCluster();
const rule = { approvers: ['group:finance'] };

let ran;
const taking = (fields) => [tool({ slow: true, input: z.object(fields) }, (input) => void ran.push(input))];
beforeEach(() => void (ran = []));

const inboxOf = async (process, name = 'fiona') => (await process.approver(name).inbox()).tasks;
async function approve(process, id) {
  await process.approver('fiona').decide(id, 'approve');
  await advance(10);
}

test('an approver reads what the handler will get, what was dropped or filled in, and the message', async () => {
  const process = await start(
    taking({ table: z.string(), days: z.number().default(0), dryRun: z.boolean().default(false) }),
    { rule },
  );
  const message = { parts: [{ url: 'https://example.com/list.csv' }] };
  const id = await process.submit({ input: { table: 'orders', dryrun: true }, message });
  const [held] = await inboxOf(process);
  expect(held).toMatchObject({ dropped: ['dryrun'], filled: ['days', 'dryRun'], message });
  await approve(process, id);
  expect([held.input, ...ran]).toEqual(Array(2).fill({ table: 'orders', days: 0, dryRun: false }));
});

test('approval is asked again if a deploy changes what the handler would get', async () => {
  const old = await start(taking({ dryRun: z.boolean().default(true) }), { rule, worker: false });
  const id = await old.submit();
  const deployed = await start(taking({ dryRun: z.boolean().default(false) }), { rule });
  await approve(old, id);
  expect([ran, await inboxOf(old)]).toEqual([
    [],
    [expect.objectContaining({ input: { dryRun: false }, approved_by: [] })],
  ]);
  await approve(deployed, id);
  expect(ran).toEqual([{ dryRun: false }]);
});

test('a decision on the input that was read does not count for the one that replaced it', async () => {
  const old = await start(taking({ dryRun: z.boolean().default(true) }), { rule, worker: false });
  const id = await old.submit();
  const [read] = await inboxOf(old, 'frank');
  await start(taking({ dryRun: z.boolean().default(false) }), { rule });
  await advance(10);
  await approve(old, id);
  const late = old.approver('frank').decide(id, 'approve', undefined, Date.parse(read.requested_at));
  await expect(late).rejects.toThrow('held again since you read it');
});

test('a default that is new at every check runs as it was approved', async () => {
  let serial = 0;
  const process = await start(
    taking({
      serial: z.number().default(() => ++serial),
      tags: z.array(z.string()).transform((tags) => new Set(tags)),
    }),
    { rule },
  );
  const id = await process.submit({ input: { tags: ['a'] } });
  const [{ input }] = await inboxOf(process);
  await approve(process, id);
  expect([input.tags, ran]).toEqual([['a'], [{ serial: input.serial, tags: new Set(['a']) }]]);
});

test("a call is checked against today's credentials when it is approved", async () => {
  const process = await start(taking({}), { rule, currentCaller: () => undefined });
  const id = await process.submit();
  await approve(process, id);
  expect([ran, history(id).at(-1)]).toEqual([[], 'rejected:forbidden']);
});

test('a retry is forbidden if the credentials were revoked after the first task', async () => {
  let revokedAt = -1;
  const currentCaller = (caller, admittedAt) => (admittedAt <= revokedAt ? undefined : caller);
  const closed = tool({ slow: true }, () => Promise.reject(new ToolError('Closed.')));
  const { submit, operator, store } = await start([closed], { currentCaller });
  const first = await submit();
  revokedAt = store.now();
  await advance(1000);
  const { id } = await operator.retry(first, { force: false });
  await advance();
  expect(history(id).at(-1)).toBe('rejected:forbidden');
});

test('whoever retries a call cannot approve it, and the others are told that it is a retry', async () => {
  const process = await start([tool({ slow: true }, () => Promise.reject(new ToolError('Closed.')))], {
    rule,
  });
  const first = await process.submit();
  await approve(process, first);
  const { id } = await process.operator.retry(first, { force: false });
  await advance();
  await expect(process.approver('olga').decide(id, 'approve')).rejects.toMatchObject({ code: 'forbidden' });
  expect([await inboxOf(process, 'olga'), await inboxOf(process)]).toEqual([
    [],
    [expect.objectContaining({ retry_of: first, retried_by: 'key:olga' })],
  ]);
});

test('an inbox of large calls comes in several pages', async () => {
  const process = await start([tool({ slow: true }, () => '')], { rule });
  for (let call = 0; call < 3; call++) await process.submit({ input: { text: 'x'.repeat(400_000) } });
  const first = await process.approver('fiona').inbox();
  const rest = await process.approver('fiona').inbox({ cursor: first.cursor });
  expect([first.tasks.length, rest.tasks.length, rest.cursor]).toEqual([2, 1, undefined]);
});
