import { json } from 'node:stream/consumers';
import { describe } from '@jest/globals';
import { describeStores } from '#store/fixtures';
import { ERAS, useClients } from '../../../apps/e2e/src/support/mcp-clients.js';
import { useGateways } from '../../../apps/e2e/src/support/gateways.js';
import { TEXT_FIELD, tool } from '../../../apps/e2e/src/support/tools.js';
import { gate, until } from '../../../apps/e2e/src/support/waiting.js';
import { nodeRunning, useListeners, useMounting } from './fixtures/hosting.js';
import { modernListener } from './fixtures/modern.mjs';

const connect = useClients();
const mount = useMounting();
const start = useGateways();
const listen = useListeners();

const TRANSPORTS = [
  ['stdio', async () => nodeRunning('./modern.mjs', 'stdio')],
  ['HTTP', async () => ({ mcp: (await listen(modernListener())).url })],
];

describe.each(TRANSPORTS)('a server of 2026-07-28 on %s', (_name, open) => {
  test('has its questions, tasks and cancellations carried through', async () => {
    const gateway = await mount({ up: { ...(await open()), tools: { hang: { slow: true } } } });
    const { alice } = gateway;
    expect(await alice.call('up_route', { region: 'Zürich ' })).toBe('Zürich ');

    const replies = [{ action: 'accept', content: { name: 'Ada' } }, { action: 'decline' }];
    const on = { 'elicitation/create': () => replies.shift() };
    const client = await connect(ERAS[0], gateway, { capabilities: { elicitation: {} }, on });
    expect((await client.call('up_greet')).content).toEqual([{ type: 'text', text: 'Hello, Ada.' }]);
    expect((await client.call('up_greet')).content).toEqual([{ type: 'text', text: 'Hello, stranger.' }]);

    const answered = await alice.call('up_report');
    expect((await alice.reaches(answered.task_id, 'input_required')).questions.who.message).toBe('For whom?');
    await alice.call('task_respond', { task_id: answered.task_id, answers: { who: { name: 'Ada' } } });
    expect((await alice.final(answered.task_id)).result).toBe('A report for Ada.');

    const [asking, hanging] = [await alice.call('up_report'), await alice.call('up_hang')];
    await alice.reaches(asking.task_id, 'input_required');
    await until(async () => (await alice.call('up_seen')).hanging);
    for (const { task_id } of [asking, hanging]) await alice.call('task_cancel', { task_id });
    await until(async () => {
      expect(await alice.call('up_seen')).toEqual({ tasks: 2, canceled: 1, hanging: 1, aborted: 1 });
      return true;
    });
  });
});

describeStores('a question that an open request waits on', (newStore) => {
  test('is answered through a worker in another process', async () => {
    const upstreams = { up: { ...nodeRunning('./unruly.mjs'), isolation: 'caller' } };
    const store = newStore();
    const [{ alice }] = await Promise.all([
      mount(upstreams, { store, parts: ['anp'] }),
      mount(upstreams, { store, parts: ['worker'] }),
    ]);
    const { task_id } = await alice.call('up_ask');
    await alice.call('task_respond', { task_id, answers: { input: { pin: '1234' } } });
    expect(JSON.parse((await alice.final(task_id)).result)).toEqual({
      action: 'accept',
      content: { pin: '1234' },
    });
  });
});

test("another Tercet's tasks are followed as ours, and its task tools are not mounted", async () => {
  const work = tool({ slow: true, resumable: true }, (_input, ctx) =>
    ctx.ask('why', { message: 'Why?', schema: TEXT_FIELD }),
  );
  const other = await start([work]);
  const { alice, names } = await mount({
    up: { mcp: `${other.url}/mcp`, headers: { Authorization: 'Bearer bob' } },
  });
  expect(await names()).toEqual(['up_work']);
  const { task_id } = await alice.call('up_work');
  const [key] = Object.keys((await alice.reaches(task_id, 'input_required')).questions);
  await alice.call('task_respond', { task_id, answers: { [key]: { text: 'Because.' } } });
  expect((await alice.final(task_id)).result).toEqual({ text: 'Because.' });
});

test('a call is picked up again where the server closed its stream, and a stream that is left open is closed', async () => {
  const closed = gate();
  const calls = [];
  const event = (id, result) => `data: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\n\n`;
  const server = await listen(async (request, response) => {
    if (request.url === '/mcp') return response.writeHead(307, { location: '/mcp/' }).end();
    const stream = () => response.writeHead(200, { 'content-type': 'text/event-stream' });
    if (request.headers['last-event-id'] === 'first') {
      return stream()
        .on('close', closed.pass)
        .write(event(calls[0], { content: [{ type: 'text', text: 'Done.' }] }));
    }
    const { id, method } = await json(request);
    if (method === 'initialize') return stream().end(event(id, { protocolVersion: '2025-11-25' }));
    if (method === 'tools/list') return stream().end(event(id, { tools: [{ name: 'work' }] }));
    if (method !== 'tools/call') return response.writeHead(id ? 400 : 202).end();
    calls.push(id);
    stream().end('id: first\ndata:\n\n');
  });
  const { alice } = await mount({ up: { mcp: `${server.url}/mcp` } });
  expect([await alice.call('up_work'), calls.length]).toEqual(['Done.', 1]);
  await closed.reached;
});

test('an HTTP+SSE server is called behind a proxy that strips a prefix and routes by a cookie', async () => {
  const streams = [];
  const missed = [];
  const server = await listen(async (request, response) => {
    const { method, url, headers } = request;
    if (method === 'GET') {
      response.writeHead(200, { 'content-type': 'text/event-stream', 'set-cookie': 'node=7; Path=/' });
      return response.write(`event: endpoint\ndata: /v1/post?at=${streams.push(response) - 1}\n\n`);
    }
    const [path, at] = url.split('?at=');
    const { id, method: called } = await json(request);
    if (path !== '/team/v1/post' || headers.cookie !== 'node=7')
      return missed.push(called) && response.writeHead(404).end();
    const result = {
      initialize: { protocolVersion: '2024-11-05' },
      'tools/list': { tools: [{ name: 'work' }] },
      'tools/call': { content: [{ type: 'text', text: 'Done.' }] },
    }[called];
    if (id) streams[at].write(`data: ${JSON.stringify({ jsonrpc: '2.0', id, result })}\n\n`);
    response.writeHead(202).end();
  });
  const { alice } = await mount({ up: { mcp: `${server.url}/team/v1/sse` } });
  expect(await alice.call('up_work')).toBe('Done.');
  expect(missed).not.toContain('tools/call');
});
