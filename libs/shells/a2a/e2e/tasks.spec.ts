import { z } from 'zod';
import { callerOf } from '../../../../apps/e2e/src/support/caller.js';
import { bearer, http, useGateways } from '../../../../apps/e2e/src/support/gateways.js';
import { gate, until } from '../../../../apps/e2e/src/support/waiting.js';
import { add, book, payments, report, tool } from './fixtures/tools.js';
import { call, message, rpcOf, textOf } from '../../../../apps/e2e/src/support/a2a-wire.js';

const start = useGateways();
const serve = (tools, config) => start(tools, config, ['a2a', 'anp', 'worker']);
const reaches = (caller, id, state) =>
  until(async () => {
    const task = await caller.rpc('GetTask', { id });
    return task.status.state === `TASK_STATE_${state}` && task;
  });

test('a blocking send outlasts tasks.wait, and returns the finished task', async () => {
  const held = gate();
  const gateway = await serve([tool('think', { effect: 'read' }, () => held.pass())], {
    tasks: { wait: '10ms' },
  });
  const alice = rpcOf(gateway, 'alice');
  const sending = alice.send(call('think'));
  await until(async () => (await alice.rpc('ListTasks')).totalSize === 1);
  held.open('thought');
  expect((await sending).task).toMatchObject({
    status: { state: 'TASK_STATE_COMPLETED', message: { parts: [{ text: 'thought' }] } },
    artifacts: [{ parts: [{ text: 'thought' }] }],
  });
});

test('a waiting task is working, and says what it waits for', async () => {
  const waiter = tool('wait', { effect: 'read' }, (_input, ctx) => ctx.waitFor('paid'));
  const alice = rpcOf(await serve([waiter], { a2a: { blockingWait: '10ms' } }), 'alice');
  const { id } = (await alice.send(call('wait'))).task;
  const { parts } = await until(async () => (await reaches(alice, id, 'WORKING')).status.message);
  expect(parts).toEqual([
    { text: expect.stringMatching(/^Waiting for the signal "paid" until 2/) },
    { data: { waiting: { for: 'signal', name: 'paid', until: expect.any(String) } } },
  ]);
});

test('after a2a.blockingWait it returns the unfinished task, which shows its progress', async () => {
  const held = gate();
  const count = tool('count', {}, (_input, ctx) => (ctx.progress(1, 4, 'Counting'), held.pass()));
  const alice = rpcOf(await serve([count], { a2a: { blockingWait: '10ms' } }), 'alice');
  const { id, status } = (await alice.send(call('count'))).task;
  expect(status.state).toBe('TASK_STATE_WORKING');
  const { parts } = await until(async () => (await alice.rpc('GetTask', { id })).status.message);
  expect(parts).toEqual([
    { text: 'Counting (1 of 4)' },
    { data: { progress: { done: 1, total: 4, message: 'Counting' } } },
  ]);
  expect((await alice.send('Hurry', { taskId: id })).error.code).toBe(-32004);
  held.open();
  await reaches(alice, id, 'COMPLETED');
});

test('the work goes on when the connection that started it drops', async () => {
  const held = gate();
  const gateway = await serve([report(held)]);
  const alice = rpcOf(gateway, 'alice');
  const body = JSON.stringify({ message: message(call('report')) });
  const response = await fetch(`${gateway.url}/a2a/message:stream`, {
    method: 'POST',
    headers: bearer('alice'),
    body,
  });
  await held.reached;
  await response.body.cancel();
  held.open();
  await reaches(alice, (await alice.rpc('ListTasks')).tasks[0].id, 'COMPLETED');
});

test('a quick read that emits is a Task, so that no chunk is lost', async () => {
  const spell = tool('spell', { effect: 'read' }, (_input, ctx) => [...'ab'].forEach(ctx.emit));
  const alice = rpcOf(await serve([spell]), 'alice');
  expect((await alice.send(call('spell'))).task.artifacts).toEqual([
    { artifactId: 'output', name: 'output', parts: [{ text: 'a' }, { text: 'b' }] },
  ]);
  const events = await alice.stream('SendStreamingMessage', { message: message(call('spell')) });
  const chunks = events.flatMap(({ artifactUpdate }) => artifactUpdate ?? []);
  expect(chunks.map(({ artifact, append }) => [textOf(artifact), append])).toEqual([
    ['a', false],
    ['b', true],
    ['', true],
  ]);
  expect(events.at(-1).statusUpdate.status.state).toBe('TASK_STATE_COMPLETED');
});

test("a message id is one caller's key for one call, unless deduplication is off", async () => {
  const { pay, paid } = payments();
  const send = (gateway, key, cents) => rpcOf(gateway, key).send(call('pay', { cents }), { messageId: 'm' });
  const gateway = await serve([pay]);
  const { task } = await send(gateway, 'alice', 1);
  expect((await send(gateway, 'alice', 2)).error).toMatchObject({
    code: -32602,
    data: [{ reason: 'KEY_CONFLICT' }],
  });
  expect((await send(gateway, 'bob', 3)).task.id).not.toBe(task.id);

  const lax = await serve([pay], { a2a: { deduplicate: false } });
  await send(lax, 'alice', 4);
  await send(lax, 'alice', 4);
  expect(paid).toEqual([1, 3, 4, 4]);
});

test('the history has a message as it was sent, whatever defaults and the handler did to its input', async () => {
  const input = {
    type: 'object',
    properties: { size: { type: 'integer', default: 3 }, tags: { type: 'array' } },
  };
  const alice = rpcOf(await serve([tool('label', { input }, ({ tags }) => tags.push('mine'))]), 'alice');
  const { task } = await alice.send(call('label', { tags: [] }));
  expect(task.history[0].parts).toEqual([call('label', { tags: [] })]);
  expect(await alice.rpc('GetTask', { id: task.id })).toEqual(task);
});

test('a follow-up that is no answer leaves the question open, and one after the end is refused', async () => {
  const alice = rpcOf(await serve([book]), 'alice');
  const first = message(call('book'));
  const { id: taskId } = (await alice.rpc('SendMessage', { message: first })).task;
  const fieldOf = ({ error }) => [error.code, error.data[1].fieldViolations[0].field];

  expect(fieldOf(await alice.send('Oslo', { taskId, contextId: 'other' }))).toEqual([
    -32602,
    'message.contextId',
  ]);
  expect(fieldOf(await alice.send({ data: { city: 7 } }, { taskId }))).toEqual([-32602, 'where.city']);
  await alice.send('Oslo', { taskId });
  const { status } = (await alice.send('Perhaps', { taskId })).task;
  expect(status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  expect(textOf(status.message)).toMatch(/could not be read as an answer.*Book Oslo\?.*yes or no/s);

  const again = await alice.stream('SendStreamingMessage', { message: first });
  expect(textOf(again.at(-1).statusUpdate.status.message)).toContain('Book Oslo?');

  expect((await alice.send('no', { taskId })).task.artifacts[0].parts[0].data).toEqual({
    city: 'Oslo',
    booked: false,
  });
  expect((await alice.send('yes', { taskId })).error.code).toBe(-32004);
});

test('a task started over MCP is answered and read over A2A, by its caller alone', async () => {
  const gateway = await start([book]);
  const body = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'book', arguments: {} } };
  const headers = { accept: 'application/json, text/event-stream' };
  const [, id] = /"task_id":"([^"]+)"/.exec(
    (await http(`${gateway.url}/mcp`, { key: 'alice', headers, body })).text,
  );

  const alice = rpcOf(gateway, 'alice');
  await alice.send('Oslo', { taskId: id });
  expect((await alice.send('yes', { taskId: id })).task).toMatchObject({
    id,
    status: { state: 'TASK_STATE_COMPLETED' },
  });

  const operations = {
    GetTask: { id },
    CancelTask: { id },
    SubscribeToTask: { id },
    SendMessage: { message: message('Rome', { taskId: id }) },
    CreateTaskPushNotificationConfig: { taskId: id, url: gateway.url },
    GetTaskPushNotificationConfig: { taskId: id, id: 'a' },
    ListTaskPushNotificationConfigs: { taskId: id },
    DeleteTaskPushNotificationConfig: { taskId: id, id: 'a' },
  };
  for (const [method, params] of Object.entries(operations)) {
    expect((await rpcOf(gateway, 'bob').rpc(method, params)).error).toMatchObject({
      code: -32001,
      message: expect.stringContaining('There is no task'),
    });
  }
});

describe('ListTasks', () => {
  async function pages(caller, params) {
    const seen = [];
    for (let pageToken; pageToken !== '';) {
      const page = await caller.rpc('ListTasks', { ...params, pageToken });
      seen.push(page);
      pageToken = page.nextPageToken;
    }
    return seen;
  }

  test("pages through the caller's own tasks, newest first, with filters", async () => {
    const gateway = await serve([book, payments().pay]);
    const alice = rpcOf(gateway, 'alice');
    for (const cents of [1, 2, 3]) await alice.send(call('pay', { cents }), { contextId: 'bills' });
    const { task: asking } = await alice.send(call('book'));

    const all = await pages(alice, { pageSize: 3 });
    expect(all.map(({ tasks, pageSize, totalSize }) => [tasks.length, pageSize, totalSize])).toEqual([
      [3, 3, 4],
      [1, 3, 4],
    ]);
    const tasks = all.flatMap((page) => page.tasks);
    const times = tasks.map(({ status }) => status.timestamp);
    expect(times).toEqual(times.toSorted().reverse());
    for (const task of tasks) expect(Object.keys(task)).toEqual(['id', 'contextId', 'status', 'metadata']);

    const list = async (params) => (await alice.rpc('ListTasks', params)).tasks;
    expect(await list({ status: 'TASK_STATE_INPUT_REQUIRED', historyLength: 9 })).toEqual([asking]);
    expect(await list({ statusTimestampAfter: '2999-01-01T00:00:00Z' })).toEqual([]);
    const bills = await http(`${gateway.url}/a2a/tasks?contextId=bills&includeArtifacts=true&pageSize=9`, {
      key: 'alice',
    });
    expect(bills.body.tasks.map(({ artifacts }) => artifacts[0].parts[0].data.receipt).sort()).toEqual([
      1, 2, 3,
    ]);
    expect(await rpcOf(gateway, 'bob').rpc('ListTasks')).toEqual({
      tasks: [],
      nextPageToken: '',
      pageSize: 50,
      totalSize: 0,
    });
  });

  test('finds a task from another protocol in the context that it shows', async () => {
    const gateway = await serve([book, payments().pay]);
    const alice = rpcOf(gateway, 'alice');
    const { task_id: id } = await callerOf(gateway, 'alice').call('book');
    const { contextId } = await alice.rpc('GetTask', { id });
    const { task } = await alice.send(call('pay', { cents: 1 }), { contextId });
    const ids = async (pageSize) =>
      (await pages(alice, { contextId, pageSize })).map(({ tasks }) => tasks.map((found) => found.id));
    expect(await ids(1)).toEqual([[task.id], [id]]);
    expect(await ids(2)).toEqual([[task.id, id]]);
  });

  test('keeps apart contexts whose names start alike, or are not ASCII', async () => {
    const alice = rpcOf(await serve([payments().pay]), 'alice');
    const contexts = ['a', 'a/', 'a/1', 'a%002f', 'é', '\ud800'];
    for (const contextId of contexts) await alice.send(call('pay', { cents: 1 }), { contextId });
    for (const contextId of contexts) {
      expect(await alice.rpc('ListTasks', { contextId })).toMatchObject({
        tasks: [{ contextId }],
        totalSize: 1,
      });
    }
  });

  test('refuses a page whose artifacts are past the limit of a result', async () => {
    const alice = rpcOf(
      await serve([tool('big', {}, () => 'x'.repeat(3000))], { limits: { result: '4KiB' } }),
      'alice',
    );
    for (let count = 0; count < 3; count++) await alice.send(call('big'));
    expect((await alice.rpc('ListTasks', { includeArtifacts: true })).error.message).toContain(
      'Lower pageSize',
    );
    expect(await pages(alice, { includeArtifacts: true, pageSize: 1 })).toHaveLength(3);
  });
});

describe("the first release's tasks/send", () => {
  const firstRelease = (gateway, key) => {
    const { rpc, stream } = rpcOf(gateway, key, { version: null });
    const params = (id, content) => ({
      id,
      sessionId: 's',
      message: {
        role: 'user',
        parts: [{ type: 'text', text: content.data ? JSON.stringify(content.data) : content }],
      },
    });
    return {
      rpc,
      send: (id, content) => rpc('tasks/send', params(id, content)),
      stream: (id, content) => stream('tasks/sendSubscribe', params(id, content)),
    };
  };

  test("the client's id is a key within that caller, by which tasks/get and tasks/cancel find the task", async () => {
    const { pay, paid } = payments();
    const gateway = await serve([add, book, pay]);
    const [alice, bob] = ['alice', 'bob'].map((key) => firstRelease(gateway, key));
    const task = await alice.send('t1', call('pay', { cents: 5 }));
    expect(task).toMatchObject({
      id: 't1',
      sessionId: 's',
      status: { state: 'completed' },
      artifacts: [{ index: 0, parts: [{ type: 'data', data: { receipt: 1 } }, { type: 'text' }] }],
    });
    expect(await alice.send('t1', call('pay', { cents: 5 }))).toEqual(task);
    expect(await alice.rpc('tasks/get', { id: 't1' })).toEqual(task);
    expect(await callerOf(gateway, 'alice').task(task.metadata.taskId)).toMatchObject({ state: 'completed' });
    expect((await alice.send('t1', call('pay', { cents: 6 }))).error.code).toBe(-32004);

    expect((await bob.rpc('tasks/get', { id: 't1' })).error).toMatchObject({
      code: -32001,
      message: expect.stringContaining('"t1"'),
    });
    await bob.send('t1', call('pay', { cents: 5 }));
    expect(paid).toEqual([5, 5]);

    await alice.send('t2', call('add', { a: 1, b: 2 }));
    expect((await alice.rpc('tasks/cancel', { id: 't2' })).error.code).toBe(-32002);
    await alice.send('t3', call('book'));
    expect(await alice.rpc('tasks/cancel', { id: 't3' })).toMatchObject({
      id: 't3',
      status: { state: 'canceled' },
    });
  });

  test('a dialogue goes on under the same id, from the choice of a skill to a streamed end', async () => {
    const alice = firstRelease(await serve([add, book]), 'alice');
    expect(await alice.send('t', 'Hello')).toMatchObject({ id: 't', status: { state: 'input-required' } });
    await alice.send('t', call('book'));
    await alice.send('t', 'yes');
    expect(await alice.stream('t', 'yes')).toMatchObject([
      { id: 't', status: { state: 'submitted' }, final: false },
      { id: 't', status: { state: 'working' }, final: false },
      { id: 't', artifact: { parts: [{ data: { city: 'yes', booked: true } }, { type: 'text' }] } },
      { id: 't', status: { state: 'completed' }, final: true },
    ]);
  });

  test('the id finds the task of a tool that has a key of its own', async () => {
    const input = z.object({ order: z.string() });
    const ship = tool('ship', { input, idempotencyKey: ({ order }) => order }, () => 'shipped');
    const alice = firstRelease(await serve([ship]), 'alice');
    const task = await alice.send('t', call('ship', { order: 'o' }));
    expect(await alice.rpc('tasks/get', { id: 't' })).toEqual(task);
  });

  test("an anonymous caller's id neither deduplicates nor finds anything, so it is given another", async () => {
    const { pay, paid } = payments();
    const anyone = firstRelease(await serve([pay], { expose: [{ tools: ['pay'], to: ['anyone'] }] }));
    const { id } = await anyone.send('t', call('pay', { cents: 1 }));
    await anyone.send('t', call('pay', { cents: 1 }));
    expect(paid).toEqual([1, 1]);
    expect((await anyone.rpc('tasks/get', { id: 't' })).error.code).toBe(-32001);
    expect((await anyone.rpc('tasks/get', { id })).status.state).toBe('completed');
  });
});
