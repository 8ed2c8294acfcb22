import { Content, ToolError } from 'tercet';
import { z } from 'zod';
import { callerOf } from '../../../../apps/e2e/src/support/caller.js';
import { http, useGateways } from '../../../../apps/e2e/src/support/gateways.js';
import { add, payments, shout, tool } from './fixtures/tools.js';
import { call, message, rpcOf, textOf } from '../../../../apps/e2e/src/support/a2a-wire.js';

const start = useGateways();
const serve = (tools, config) => start(tools, config, ['a2a', 'anp', 'worker']);
const replyText = (reply) =>
  reply.message ? textOf(reply.message) : (reply.task?.status.state ?? reply.error);
const asText = (skill, input) => JSON.stringify({ skill, input });
const INPUT_REQUIRED = 'TASK_STATE_INPUT_REQUIRED';

test('the tool is picked by URL, then metadata, then data, then JSON in text, last part first', async () => {
  const input = z.object({ text: z.string() });
  const names = ['url', 'metadata', 'data', 'earlier', 'later', 'fallback'];
  const tools = names.map((name) => tool(name, { effect: 'read', input }, ({ text }) => `${name}:${text}`));
  const gateway = await serve(tools, { a2a: { defaultSkill: 'fallback' } });
  const alice = rpcOf(gateway, 'alice');
  const texts = [
    `For context: ${asText('earlier', { text: 'e' })}`,
    `Please run\n\`\`\`json\n${asText('later', { text: 'l}' })}\n\`\`\`\nand tell me {what} you get.`,
  ];
  const parts = [call('data', { text: 'd' }), ...texts];
  const metadata = { skillId: 'metadata' };

  expect(
    replyText(await rpcOf(gateway, 'alice', { path: '/a2a/skills/url' }).send(parts, { metadata })),
  ).toBe('url:d');
  expect(replyText(await alice.send(parts, { metadata }))).toBe('metadata:d');
  expect(replyText(await alice.rpc('SendMessage', { message: message('hi'), metadata }))).toBe('metadata:hi');
  expect(replyText(await alice.send(parts))).toBe('data:d');
  expect(replyText(await alice.send(texts))).toBe('later:l}');
  expect(replyText(await alice.send(texts[0]))).toBe('earlier:e');
  expect(replyText(await alice.send('Rate {"skill":"go","level":3}'))).toBe(
    'fallback:Rate {"skill":"go","level":3}',
  );
});

test('a skill that is named takes bare input, and plain text only if it is one string', async () => {
  const optional = z.object({ path: z.string().optional(), depth: z.int().optional() });
  const gateway = await serve([
    add,
    shout,
    tool('ping', { effect: 'read' }, () => 'pong'),
    tool('clean', { effect: 'read', input: optional }, () => 'cleaned all'),
    tool('rate', { effect: 'read', input: z.object({ skill: z.string() }) }, ({ skill }) => `rated ${skill}`),
  ]);
  const send = (skill, parts, more) =>
    rpcOf(gateway, 'alice', { path: `/a2a/skills/${skill}` }).send(parts, more);

  expect(replyText(await send('add', { data: { a: 1, b: 2 } }))).toBe('{"sum":3}');
  expect(replyText(await send('add', 'Add {"a":1,"b":2} please'))).toBe('{"sum":3}');
  expect(replyText(await send('shout', 'see {"a":1}'))).toBe('SEE {"A":1}');
  expect(replyText(await send('ping', 'are you there?'))).toBe('pong');
  expect(replyText(await send('rate', { data: { skill: 'go' } }))).toBe('rated go');
  expect(replyText(await send('clean', 'only the temporary files'))).toBe(INPUT_REQUIRED);

  const { task } = await send('add', 'one plus two');
  expect(textOf(task.status.message)).toContain(asText('add', { a: 1, b: 1 }));
  const done = await rpcOf(gateway, 'alice').send('{"a":1,"b":2}', { taskId: task.id });
  expect(done.task).toMatchObject({ id: task.id, status: { state: 'TASK_STATE_COMPLETED' } });
});

test("plain text goes to a caller's only tool, and a default skill that is not theirs does not exist", async () => {
  const { pay } = payments();
  const expose = [
    { tools: ['shout'], to: ['key:alice'] },
    { tools: ['add', 'pay'], to: ['key:bob'] },
  ];
  const gateway = await serve([add, pay, shout], { expose, a2a: { defaultSkill: 'shout' } });
  expect(replyText(await rpcOf(gateway, 'alice').send('hi'))).toBe('HI');

  const bob = rpcOf(gateway, 'bob');
  expect(textOf((await bob.send('hi')).task.status.message)).not.toMatch(/shout|task_/);
  const refusal = async (skill) => (await bob.send(call(skill))).error.message;
  expect(await refusal('shout')).toBe('There is no tool "shout".');
  expect(await refusal('ad')).toBe('There is no tool "ad". Did you mean "add"?');
  expect(await refusal('task_list')).toBe('There is no tool "task_list".');
});

test.each([
  ['shuot', /a2a\.defaultSkill: there is no tool "shuot"\. Did you mean "shout"\?/],
  ['add', /"add" cannot take plain text/],
])('a default skill of %s stops the start', async (defaultSkill, error) => {
  await expect(serve([add, shout], { a2a: { defaultSkill } })).rejects.toThrow(error);
});

describe('a message that names no skill', () => {
  test('gets examples that work, and the task that follows has the same id on every protocol', async () => {
    const { pay, paid } = payments();
    const gateway = await serve([add, pay]);
    const alice = rpcOf(gateway, 'alice');
    const { task } = await alice.send('Pay my bill');
    const { id: taskId, contextId } = task;
    expect(task.status.state).toBe(INPUT_REQUIRED);
    expect(textOf((await alice.rpc('GetTask', { id: taskId })).status.message)).toMatch(/- add: .*\n- pay: /);
    expect((await rpcOf(gateway, 'bob').send(call('pay', { cents: 1 }), { taskId })).error.code).toBe(-32001);
    expect((await alice.send('Just do it', { taskId })).task).toMatchObject({
      id: taskId,
      status: { state: INPUT_REQUIRED },
    });
    expect(paid).toEqual([]);

    const [, example] = /- pay: .* Example: (.*)/.exec(textOf(task.status.message));
    const answer = () => alice.send(example, { taskId, messageId: 'once' });
    const done = await answer();
    expect(done.task).toMatchObject({ id: taskId, contextId, status: { state: 'TASK_STATE_COMPLETED' } });
    expect(await answer()).toEqual(done);
    expect(paid).toEqual([1]);
    expect(await callerOf(gateway, 'alice').task(taskId)).toMatchObject({ result: { receipt: 1 } });
  });

  test('is one task to REST and the task tools, which can also name its tool', async () => {
    const gateway = await start([add, shout], {}, ['a2a', 'anp', 'rest', 'worker']);
    const { id, contextId } = (await rpcOf(gateway, 'alice').send('Hello')).task;
    const alice = callerOf(gateway, 'alice');
    const shown = { task_id: id, state: 'input_required', questions: { call: {} } };
    expect((await http(`${gateway.url}/api/tasks/${id}`, { key: 'alice' })).body).toMatchObject(shown);
    expect((await alice.call('task_list')).tasks).toMatchObject([shown]);

    await alice.call('task_respond', {
      task_id: id,
      answers: { call: { tool: 'shout', input: { text: 'a' } } },
    });
    expect(await alice.final(id)).toMatchObject({ tool: 'shout', result: 'A' });
    expect(await rpcOf(gateway, 'alice').rpc('GetTask', { id })).toMatchObject({ contextId });
  });

  test('keeps its id for an anonymous caller', async () => {
    const anyone = rpcOf(await serve([add, shout], { expose: [{ tools: ['*'], to: ['anyone'] }] }));
    const { id, contextId } = (await anyone.send('Hello')).task;
    const { task } = await anyone.send(call('shout', { text: 'a' }), { taskId: id });
    expect(task).toMatchObject({ id, contextId, artifacts: [{ parts: [{ text: 'A' }] }] });
  });

  test('can be canceled for good, and counts against a limit until it has ended', async () => {
    const alice = rpcOf(await serve([add, shout], { limits: { unfinishedTasks: 1 } }), 'alice');
    const { id } = (await alice.send('Hello')).task;
    expect((await alice.rpc('CancelTask', { id })).status.state).toBe('TASK_STATE_CANCELED');
    expect((await alice.send(call('add', { a: 1, b: 2 }), { taskId: id })).error.code).toBe(-32004);
    const { task } = await alice.send('Hello');
    expect((await alice.send('Hello')).error.message).toContain('limits.unfinishedTasks');
    expect(replyText(await alice.send(call('add', { a: 1, b: 2 }), { taskId: task.id }))).toBe(
      'TASK_STATE_COMPLETED',
    );
  });
});

test('files come in and go out as parts, and every result has text', async () => {
  const gateway = await serve([
    tool('reverse', { effect: 'read' }, (_input, ctx) => {
      const { raw, filename, mediaType } = ctx.message.parts.find((part) => part.raw);
      return Content.file(Buffer.from(raw, 'base64').reverse(), { name: filename, mediaType });
    }),
    tool('numbers', { effect: 'read' }, () => [1, 2]),
    tool('link', { effect: 'read' }, () => Content.link('https://example.com/a')),
    tool('nothing', { effect: 'read' }, () => undefined),
  ]);
  const partsOf = async (...parts) => (await rpcOf(gateway, 'alice').send(parts)).message.parts;
  const text = 'Attached: a.bin (application/x-bytes)';
  const file = { filename: 'a.bin', mediaType: 'application/x-bytes' };
  expect(await partsOf(call('reverse'), { raw: 'AQID', ...file })).toEqual([
    { raw: 'AwIB', ...file },
    { text },
  ]);
  expect(await partsOf(call('numbers'))).toEqual([
    { data: [1, 2], mediaType: 'application/json' },
    { text: '[1,2]' },
  ]);
  expect(await partsOf(call('link'))).toEqual([
    { url: 'https://example.com/a' },
    { text: 'Attached: https://example.com/a' },
  ]);
  expect(await partsOf(call('nothing'))).toEqual([{ text: 'Done.' }]);

  const legacy = rpcOf(gateway, 'alice', { version: null });
  const legacyPartsOf = async (...parts) =>
    (await legacy.rpc('message/send', { message: message(parts, { role: 'user' }) })).parts;
  const legacyFile = (bytes) => ({
    kind: 'file',
    file: { bytes, name: 'a.bin', mimeType: 'application/x-bytes' },
  });
  expect(await legacyPartsOf(call('reverse'), legacyFile('AQID'))).toEqual([
    legacyFile('AwIB'),
    { kind: 'text', text },
  ]);
  expect((await legacyPartsOf(call('numbers')))[0]).toMatchObject({ kind: 'data', data: { value: [1, 2] } });
});

test("a tool's failure is a failed task or, where there is no task, an error", async () => {
  const refuse = () => Promise.reject(new ToolError('No such order.'));
  const crash = () => Promise.reject(new Error('password=hunter2'));
  const tools = [
    tool('look', { effect: 'read' }, refuse),
    tool('refund', {}, refuse),
    tool('crash', {}, crash),
  ];
  const alice = rpcOf(await serve(tools), 'alice');
  expect((await alice.send(call('look'))).error).toMatchObject({
    message: 'No such order.',
    data: [{ reason: 'TOOL_ERROR' }],
  });
  expect((await alice.send(call('refund'))).task.status).toMatchObject({
    state: 'TASK_STATE_FAILED',
    message: { parts: [{ text: 'No such order.' }, { data: { error: { code: 'tool_error' } } }] },
  });
  expect(JSON.stringify(await alice.send(call('crash')))).not.toContain('hunter2');
});
