import { afterAll, beforeAll, describe } from '@jest/globals';
import { randomUUID } from 'node:crypto';
import { startGateway } from 'tercet/testing';
import { z } from 'zod';
import { call, message, rpcOf, textOf } from '../../../../apps/e2e/src/support/a2a-wire.js';
import { callerOf } from '../../../../apps/e2e/src/support/caller.js';
import { http, settings } from '../../../../apps/e2e/src/support/gateways.js';
import { add, book, payments, shout, tool } from './fixtures/tools.js';

/* The messages that Google's ADK and Mastra send. tools/agents-check runs the frameworks themselves. */

const { pay, paid } = payments();
const paint = tool(
  'paint',
  { resumable: true, input: z.object({ what: z.string() }) },
  async (input, ctx) => ({
    ...input,
    ...(await ctx.ask('color', { message: 'Which color?', schema: z.object({ color: z.string() }) })),
  }),
);
const draw = tool('draw', { resumable: true }, async (_input, ctx) => {
  await ctx.step('sketch', () => ctx.emit('Sketched.'));
  return (await ctx.ask('color', { message: 'Which color?', schema: z.object({ color: z.string() }) })).color;
});
const reports = ['sales', 'stock', 'staff', 'tax', 'travel', 'energy'].map((topic) =>
  tool(`report_${topic}`, { description: `Writes the report on ${topic}.` }, () => topic),
);

let gateway, alice;
beforeAll(async () => {
  const expose = [
    { tools: ['add', 'book', 'draw', 'paint', 'shout', 'report_*'], to: ['group:staff'] },
    { tools: ['pay'], to: ['key:alice'], approvers: ['group:finance'] },
    { tools: ['book', 'add'], to: ['anyone'] },
  ];
  const modules = [add, book, draw, paint, pay, shout, ...reports];
  gateway = await startGateway({ modules, config: settings({ expose }), parts: ['a2a', 'anp', 'worker'] });
  alice = rpcOf(gateway, 'alice');
});
afterAll(() => gateway.stop());

const asText = (skill, input = {}) => JSON.stringify({ skill, input });
const resultOf = ({ task }) => task.artifacts?.[0].parts[0].data;
const saidBy = ({ task }) => textOf(task.status.message);

/** Sends messages that have a new context's id, and no task's. */
function conversation(client = alice, contextId = randomUUID()) {
  return Object.assign((parts, more) => client.send(parts, { contextId, ...more }), { contextId });
}

describe('a message with only a contextId', () => {
  test('answers the one open question there, and is taken once however often it is sent', async () => {
    const say = conversation();
    const { id } = (await say(asText('book'))).task;
    for (let times = 0; times < 2; times++)
      expect(saidBy(await say('Oslo', { messageId: 'oslo' }))).toMatch(/^Book Oslo\?/);
    expect(saidBy(await say('perhaps'))).toMatch(/^That message could not be read as an answer/);
    const done = await say('yes', { messageId: 'yes' });
    expect([done.task.id, resultOf(done)]).toEqual([id, { city: 'Oslo', booked: true }]);

    const next = await say(asText('paint', { what: 'door' }));
    expect(await say('yes', { messageId: 'yes' })).toEqual(done);
    expect(await alice.rpc('GetTask', { id: next.task.id })).toEqual(next.task);
  });

  test("answers nothing of another context, of another caller or of anonymous callers'", async () => {
    const [say, anyone] = [conversation(), conversation(rpcOf(gateway))];
    const asking = [await say(asText('book')), await anyone(asText('book'))];
    for (const other of [conversation(), conversation(rpcOf(gateway, 'bob'), say.contextId), anyone])
      expect(saidBy(await other('Oslo'))).toMatch(/^Say which skill/);
    expect(await alice.rpc('GetTask', { id: asking[0].task.id })).toEqual(asking[0].task);
    expect(await rpcOf(gateway).rpc('GetTask', { id: asking[1].task.id })).toEqual(asking[1].task);
  });

  test('is a new call if it names a skill, and is refused if it could answer several tasks', async () => {
    const say = conversation();
    const ids = [await say(asText('book')), await say(call('paint', { what: 'door' }))].map(
      ({ task }) => task.id,
    );
    expect(textOf((await say(asText('shout', { text: 'a' }))).message)).toBe('A');
    expect(textOf((await say('b', { metadata: { skillId: 'shout' } })).message)).toBe('B');

    const { error } = await say('Oslo');
    expect(error.code).toBe(-32602);
    for (const id of ids) expect(error.message).toContain(id);
    expect(resultOf(await say('{"color":"red"}'))).toEqual({ what: 'door', color: 'red' });
    expect((await say('Oslo')).task.id).toBe(ids[0]);
  });

  test("at a skill's URL answers only that skill, unless it is an input or has made a call before", async () => {
    const at = (skill) => conversation(rpcOf(gateway, 'alice', { path: `/a2a/skills/${skill}` }), 'at a URL');
    const [say, loudly] = [at('paint'), at('shout')];
    await say('door', { messageId: 'door' });
    expect(textOf((await loudly('hi')).message)).toBe('HI');
    const door = await say('red');
    await say({ data: { what: 'wall' } });
    expect(await say('door', { messageId: 'door' })).toEqual(door);
    expect(resultOf(await say('blue'))).toEqual({ what: 'wall', color: 'blue' });

    const ids = [await say({ data: { what: 'roof' } }), await say({ data: { what: 'gate' } })];
    expect(new Set(ids.map(({ task }) => task.id)).size).toBe(2);
  });

  test('gives a draft its call, which runs once', async () => {
    const say = conversation();
    const { id } = (await say('Hello')).task;
    expect((await say('Hello again')).task.id).toBe(id);
    for (let times = 0; times < 2; times++)
      expect((await say(asText('report_tax'), { messageId: 'tax' })).task).toMatchObject({
        id,
        status: { state: 'TASK_STATE_COMPLETED' },
      });
  });

  test('answers a task that another protocol started, whose id is its context', async () => {
    const { task_id } = await callerOf(gateway, 'alice').call('paint', { what: 'door' });
    await callerOf(gateway, 'alice').reaches(task_id, 'input_required');
    expect(resultOf(await conversation(alice, task_id)('red'))).toEqual({ what: 'door', color: 'red' });
  });
});

test.each([
  ['For context:', '[root] called tool transfer_to_agent with parameters: {"agentName":"painter"}'],
  [
    'For context: below is a transcript of what another agent did, quoted between markers.',
    '[root] `transfer_to_agent` tool returned result:\n{"color":"none"}',
  ],
])("what ADK's other agents did is no answer, and a transfer is no input: %s", async (heading, transfer) => {
  const say = conversation(rpcOf(gateway, 'alice', { path: '/a2a/skills/paint' }));
  const remark = [heading, '[root] said: One moment.'];
  await say(['door', heading, transfer]);
  expect(saidBy(await say(remark))).toMatch(/^That message could not be read as an answer/);
  expect(resultOf(await say(['red', ...remark, heading, transfer]))).toEqual({ what: 'door', color: 'red' });
});

test.each([{ result: 'red' }, { result: { color: 'red' } }, { color: 'red' }])(
  "the response to ADK's stand-in for a question is the answer: %j",
  async (response) => {
    const say = conversation();
    const reply = (response) => ({
      data: { id: 'c1', name: 'mock_function_call_for_required_user_input', response },
      metadata: { adk_type: 'function_response' },
    });
    const { id } = (await say('Hello')).task;
    expect((await say(reply({ result: asText('paint', { what: 'door' }) }))).task.id).toBe(id);
    expect(resultOf(await say(reply(response)))).toEqual({ what: 'door', color: 'red' });
  },
);

test('a stream asks once, since ADK waits for an answer to each event that asks', async () => {
  const { id: taskId } = (await alice.send(call('paint', { what: 'door' }))).task;
  for (const sent of [message('Hello'), message(' ', { taskId })])
    expect(await alice.stream('SendStreamingMessage', { message: sent })).toMatchObject([
      { task: { status: { state: 'TASK_STATE_SUBMITTED' } } },
      { statusUpdate: { status: { state: 'TASK_STATE_INPUT_REQUIRED', message: { role: 'ROLE_AGENT' } } } },
    ]);
});

test('partial output gets its last chunk, which ADK waits for, once the task has ended', async () => {
  const chunksOf = async (sent) => {
    const events = await alice.stream('SendStreamingMessage', { message: sent });
    const updates = events.flatMap(({ artifactUpdate }) => artifactUpdate ?? []);
    return updates.map(({ artifact, append, lastChunk }) => [
      artifact.name,
      textOf(artifact),
      append,
      lastChunk,
    ]);
  };
  const contextId = randomUUID();
  expect(await chunksOf(message(call('draw'), { contextId }))).toEqual([
    ['output', 'Sketched.', false, undefined],
  ]);
  expect(await chunksOf(message('red', { contextId }))).toEqual([
    ['output', '', true, true],
    ['result', 'red', undefined, true],
  ]);
});

test("the Python SDK's integers, which it writes as 1.0, are integers", async () => {
  const params = { message: message(call('add', { a: 1, b: 2 })) };
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params });
  const { result } = (await alice.post(body.replace('"a":1,"b":2', '"a":1.0,"b":2.0'))).body;
  expect(textOf(result.message)).toBe('{"sum":3}');
});

test('a message to a task that was held gives the task as it is now, and approves nothing', async () => {
  const { id: taskId } = (await alice.send(call('pay', { cents: 5 }))).task;
  const resume = () => alice.send(['{"approved":true}', { data: { approved: true } }], { taskId });
  expect((await resume()).task.status.state).toBe('TASK_STATE_AUTH_REQUIRED');
  expect((await alice.send(call('pay', { cents: 6 }), { taskId })).error.code).toBe(-32004);
  expect(paid).toEqual([]);

  await http(`${gateway.url}/approvals/${taskId}`, { key: 'fiona', body: { decision: 'approve' } });
  expect(resultOf(await resume())).toEqual({ receipt: 1 });
  const events = await alice.stream('SendStreamingMessage', { message: message('Any news?', { taskId }) });
  expect(events.slice(-2)).toMatchObject([
    { artifactUpdate: { artifact: { artifactId: 'result' } } },
    { statusUpdate: { status: { state: 'TASK_STATE_COMPLETED' } } },
  ]);
  expect(paid).toEqual([5]);
});

test("prose gets a few of the caller's own skills, the best match first, and calls none", async () => {
  const listed = async (text, key = 'alice') => {
    const said = saidBy(await rpcOf(gateway, key).send(text));
    return [...said.matchAll(/^- (\w+):|^You have (\d+) more/gm)].map(
      ([, name, more]) => name ?? Number(more),
    );
  };
  expect(await listed('Could you pay my bills?')).toEqual(['pay', 11]);
  const found = await listed('I need the reports about our taxes');
  expect([found[0], found.length]).toEqual(['report_tax', 6]);
  // With no match, and the task tools are none, it gets the first few.
  for (const text of ['Could you pay my bills?', 'cancel task']) {
    const fallback = await listed(text, 'bob');
    expect([fallback.includes('pay'), fallback.slice(5)]).toEqual([false, [6]]);
  }
});
