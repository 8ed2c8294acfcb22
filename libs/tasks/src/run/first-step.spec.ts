import { FIRST_STEP, ToolDefinition, ToolError } from '#core';
import { deferred, useCluster } from '../../fixtures/cluster.js';

const { start, advance, settled, history } = useCluster();
const QUESTION = { message: 'Sure?', schema: { type: 'object' } };

let reply, sent;
beforeEach(() => void ([reply, sent] = [deferred(), 0]));

/** A mounted tool whose upstream's reply is the last word, unless it is "ask". */
function proxy(options = {}) {
  const send = () => (sent++, reply.promise);
  const handler = async (_input, ctx) => {
    const value = await ctx[FIRST_STEP]('send', send, (given) => given !== 'ask');
    return value === 'ask' ? ctx.ask('sure', QUESTION) : value;
  };
  const about = { name: 'work', description: 'Works.', input: { type: 'object' }, resumable: true };
  return new ToolDefinition({ ...about, ...options }, handler, { kind: 'tool', mounted: { upstream: 'up' } });
}

test('a quick call gives its value, and touches no store', async () => {
  const { call, store } = await start([proxy()]);
  const before = store.commits;
  reply.resolve('paid');
  expect([(await call()).result.value, store.commits]).toEqual(['paid', before]);
});

test('a step that was not the last is recorded, so a replay does not send again', async () => {
  const { submit, tasks } = await start([proxy()]);
  reply.resolve('ask');
  const id = await submit();
  await tasks.respond(id, { answers: { sure: { yes: true } } });
  await advance(1000);
  expect([(await tasks.get(id)).result.value, sent]).toEqual([{ yes: true }, 1]);
});

test('a call that is stored while its step is in flight completes with that step', async () => {
  const { send, tasks } = await start([proxy()]);
  const answer = send();
  await advance(5000);
  const { id } = (await settled(answer)).task;
  reply.resolve('paid');
  await advance();
  expect([(await tasks.get(id)).result.value, sent]).toEqual(['paid', 1]);
});

test('a stored call that is cut off in that step is not sent again', async () => {
  const [stopping] = [await start([proxy()], { worker: false }), await start([proxy()])];
  const answer = stopping.send();
  await advance(5000);
  const { id } = (await settled(answer)).task;
  void stopping.engine.drain();
  await advance(120_000);
  expect([history(id), sent]).toEqual([['running', 'failed:outcome_unknown'], 1]);
});

test('a call that times out in that step before it is stored has an unknown outcome', async () => {
  const answer = (await start([proxy({ timeout: '1s' })])).send();
  await advance(1000);
  expect((await settled(answer)).error.code).toBe('outcome_unknown');
});

test("a stored call's error keeps its extras in the log, and out of the task's JSON", async () => {
  const { submit, tasks } = await start([proxy({ slow: true })]);
  const id = await submit();
  const extras = { content: [{ type: 'image', data: 'AA==', mimeType: 'image/png' }] };
  reply.reject(new ToolError('No page.', { mcp: () => extras }));
  await advance(1000);
  const { error } = await tasks.get(id);
  expect(error.mcp()).toEqual(extras);
  expect(JSON.parse(JSON.stringify(error))).toEqual({ code: 'tool_error', message: 'No page.' });
});
