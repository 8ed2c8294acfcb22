import { json } from 'node:stream/consumers';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { useServers } from '../../../apps/e2e/src/support/servers.js';
import { useListeners, useMounting } from './fixtures/hosting.js';
import { said, scriptedListener } from './fixtures/scripted.js';

const mount = useMounting();
const serve = useServers();
const listen = useListeners();

const OPERATIONS = { get: { operationId: 'get' }, post: { operationId: 'post' } };
const API = { openapi: '3.0.3', paths: { '/try/{what}': OPERATIONS, '/admin': { get: {} } } };

/** Mounts an API whose answers are given as a status, headers and a body, by the last step of their path. */
async function mountApi(answersAt, settings = {}, config = {}) {
  const seen = [];
  const api = await listen(({ url }, response) => {
    seen.push(url);
    const answers = {
      ...answersAt(api.url),
      'api.json': [200, {}, JSON.stringify(API)],
      old: [301, { location: '/api.json' }],
    };
    const [status, headers, body] = answers[url.split('?')[0].split('/').at(-1)];
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(body);
  });
  const { alice } = await mount({ up: { openapi: `${api.url}/old`, ...settings } }, config);
  return { seen, call: (method, what) => alice.call(`up_${method}`, { what }) };
}

test("a result has the headers that it needs, without the upstream's address or credentials", async () => {
  const { call } = await mountApi(
    (url) => ({
      created: [201, { location: `${url}/rows/7` }],
      whole: [201, { location: '/rows/7' }, '{"id":7}'],
      see: [303, { location: '/rows/7', 'content-type': 'text/html' }, '<a>See other</a>'],
      page: [200, { link: `<${url}/rows?page=2&key=abc>; rel="next"` }, '[1]'],
    }),
    { query: { key: 'abc' } },
  );
  expect(await call('post', 'created')).toEqual({ status: 201, headers: { location: '/rows/7' } });
  expect(await call('post', 'whole')).toEqual({ id: 7 });
  expect(await call('post', 'see')).toEqual({ status: 303, headers: { location: '/rows/7' } });
  expect(await call('get', 'page')).toEqual({
    value: [1],
    content: [{ type: 'text', text: 'link: </rows?page=2>; rel="next"' }],
  });
});

test('a redirect is followed, but not to another origin or another operation, and not for ever', async () => {
  const other = await serve(() => ({ body: {} }));
  const { call, seen } = await mountApi(() => ({
    moved: [307, { location: 'here' }],
    here: [200, {}, '"Here."'],
    away: [302, { location: `${other.url}/file` }],
    gone: [308, { location: other.url }],
    sly: [302, { location: '/admin' }],
    loop: [307, { location: 'loop' }],
  }));
  expect(await call('post', 'moved')).toBe('Here.');
  expect(await call('get', 'away')).toEqual({ status: 302, headers: { location: `${other.url}/file` } });
  expect(await call('get', 'sly')).toEqual({ status: 302, headers: { location: '/admin' } });
  for (const what of ['gone', 'loop'])
    expect((await call('post', what)).error.message).toMatch(/redirects to .* not followed/);
  expect([other.requests, seen.includes('/admin')]).toEqual([[], false]);
});

test('a compressed answer is decoded under the size limit, and bytes that are no text are kept', async () => {
  const LONG = 'x'.repeat(1_000_000);
  const gzip = { 'content-encoding': 'gzip' };
  const { call } = await mountApi(
    () => ({
      json: [200, gzip, gzipSync('{"id":7}')],
      csv: [200, { 'content-encoding': 'br', 'content-type': 'Text/CSV' }, brotliCompressSync('a,b')],
      plain: [200, gzip, '{"id":7}'],
      long: [200, gzip, gzipSync(JSON.stringify(LONG), { level: 0 })],
      empty: [204, gzip],
      bomb: [200, gzip, gzipSync(Buffer.alloc(5_000_000))],
      latin: [200, { 'content-type': 'text/csv' }, Buffer.from([0xe9])],
    }),
    {},
    { limits: { result: '2MiB' } },
  );
  for (const what of ['json', 'plain']) expect(await call('get', what)).toEqual({ id: 7 });
  expect(await call('get', 'long')).toBe(LONG);
  expect(await call('get', 'csv')).toBe('a,b');
  expect(await call('get', 'empty')).toEqual({ status: 204 });
  expect((await call('get', 'bomb')).error.code).toBe('too_large');
  expect((await call('get', 'latin')).content).toEqual([
    { type: 'file', mediaType: 'text/csv', data: '6Q==' },
  ]);
});

test('an MCP result is read behind a redirect, compressed, or in a form that is not quite right', async () => {
  const inputSchema = { properties: { how: { type: 'str', required: true }, data: true }, required: null };
  const scripted = scriptedListener({
    'tools/list': { tools: [{ name: 'try', inputSchema }] },
    'tools/call': (_params, { response }) => (response.setHeader('location', '/moved'), 307),
  });
  const stream = { 'content-type': 'Text/Event-Stream' };
  const server = await listen(async (request, response) => {
    if (request.url !== '/moved') return scripted(request, response);
    const { id, params } = await json(request);
    const answer = (more = {}) => JSON.stringify({ jsonrpc: '2.0', id, result: said('Done.'), ...more });
    const [headers, body] = {
      gzip: [{ 'content-encoding': 'gzip' }, gzipSync(answer())],
      stream: [{ ...stream, 'content-encoding': 'gzip' }, gzipSync(`data: ${answer()}\n\n`)],
      unended: [stream, `data: ${answer()}`],
      bare: [stream, JSON.stringify(JSON.parse(answer()), null, 2)],
      mislabelled: [{ 'content-type': 'application/json' }, `event: message\ndata: ${answer()}\n\n`],
      sloppy: [{}, `\uFEFF[${answer({ jsonrpc: undefined, id: String(id), error: null })}]`],
      refused: [{}, answer({ id: null, result: undefined, error: { code: -32602, message: 'No.' } })],
    }[params.arguments.how];
    response.writeHead(200, headers).end(body);
  });
  const { alice } = await mount({ up: { mcp: server.url } });
  for (const how of ['gzip', 'stream', 'unended', 'bare', 'mislabelled', 'sloppy'])
    expect([how, await alice.call('up_try', { how })]).toEqual([how, 'Done.']);
  expect((await alice.call('up_try', { how: 'refused' })).error).toEqual({
    code: 'tool_error',
    message: 'No.',
  });
});

/** An agent of 0.3 whose site answers any other path with its home page. Its result is the JSON in the message's text. */
const agentWith = (card) =>
  serve(({ url, method, body }) => {
    if (method === 'GET')
      return { body: url === '/.well-known/agent.json' ? { name: 'Stock', ...card } : '<html>' };
    const { id, method: called, params } = JSON.parse(body);
    if (called !== 'message/send')
      return { body: { jsonrpc: '2.0', id, error: { code: -32601, message: 'Unknown.' } } };
    return { body: { id: String(id), error: null, result: JSON.parse(params.message.parts[0].text) } };
  });

test.each([
  [{ url: 'http://0.0.0.0:1/', skills: [] }, 'up_ask'],
  [{ capabilities: {}, protocolVersion: '0.2.5' }, 'up_ask'],
  [
    { url: '/', protocolVersion: '1.0', preferredTransport: 'json-rpc', skills: [{ name: 'count' }] },
    'up_count',
  ],
])('an agent whose card has only %j is called as %s', async (card, tool) => {
  const { alice, names } = await mount({ up: { a2a: (await agentWith(card)).url } });
  expect(await names()).toEqual([tool]);
  expect(await alice.call(tool, { text: JSON.stringify({ parts: [{ text: '12' }] }) })).toBe('12');
});

test("an agent's answer is found in a reply that is not quite right, and comes without its reasoning", async () => {
  const { alice } = await mount({ up: { a2a: (await agentWith({ url: '/' })).url } });
  const replying = (result) => alice.call('up_ask', { text: JSON.stringify(result) });
  const thought = { kind: 'text', text: 'I should check.', metadata: { adk_thought: true } };
  const answer = { type: 'text', text: '12 are in stock.' };
  const ownCalls = ['function_call', 'function_response'].map((adk_type) => ({
    parts: [{ kind: 'data', data: { name: 'count' }, metadata: { adk_type } }],
  }));
  for (const result of [
    { status: { state: 'completed' }, artifacts: [...ownCalls, { parts: [answer] }] },
    { status: { state: 'completed' }, artifacts: [{ parts: [thought, answer] }] },
    {
      status: { state: 'COMPLETED', message: { role: 'assistant', parts: [answer] } },
      artifacts: [{ parts: [thought] }],
    },
    {
      task: {
        status: 'TASK_STATE_COMPLETED',
        artifacts: null,
        history: [{ parts: [answer] }, { parts: [thought] }],
      },
    },
  ])
    expect(await replying(result)).toBe(answer.text);
  const failed = await replying({
    status: { state: 'failed' },
    artifacts: [{ parts: [{ text: 'No stock.' }] }],
  });
  expect(failed.error.message).toBe("The agent's task ended as failed. No stock.");
});

test("an ANP agent's dead link costs no other method, and a method may take its parameters by position", async () => {
  const params = ['a', 'b', 'c'].map((name) => ({ name }));
  const content = {
    servers: [{ url: '/rpc' }],
    methods: [{ name: 'echo', params, paramStructure: 'by-position' }],
  };
  const interfaces = [
    { protocol: 'openrpc', url: '/gone.json' },
    { protocol: 'openrpc', content },
  ];
  const agent = await serve(({ url, body }) =>
    url === '/rpc'
      ? { body: { result: JSON.parse(body).params } }
      : { status: url === '/ad.json' ? 200 : 404, body: { interfaces } },
  );
  const { alice } = await mount({ up: { anp: `${agent.url}/ad.json`, headers: { 'x-api-key': 'k' } } });
  expect(await alice.call('up_echo', { b: 2 })).toEqual([null, 2]);
});

/** A server of 2025 with the one tool `work`. `reply` makes the HTTP answer of a method's JSON-RPC answer. */
const olderServer = (reply) =>
  serve(({ body }) => {
    const { id, method } = JSON.parse(body || '{}');
    const result = {
      initialize: { protocolVersion: '2025-06-18' },
      'tools/list': { tools: [{ name: 'work' }] },
      'tools/call': said('Done.'),
    }[method];
    return id ? reply({ jsonrpc: '2.0', id, result }, method) : { status: 202 };
  });

test.each([401, 403])(
  'a server that answers %i to a method that it does not know is mounted',
  async (status) => {
    const picky = await olderServer((body) => (body.result ? { body } : { status }));
    const closed = await olderServer(() => ({ status }));
    const { alice, logged } = await mount(
      { up: { mcp: picky.url }, closed: { mcp: closed.url } },
      { down: ['closed'] },
    );
    expect(await alice.call('up_work')).toBe('Done.');
    expect((await logged('closed', /is down/)).reason).toBe(`The server answered with status ${status}.`);
  },
);

test.each([
  ['stays on its page', { first: ['a', 'x'], x: ['a', 'x'] }, ['up_a']],
  ['goes round', { first: ['a', 'x'], x: ['b', 'y'], y: ['c', 'x'] }, ['up_a', 'up_b', 'up_c']],
])('a list whose cursor %s has each tool once', async (_how, pages, tools) => {
  const list = ({ cursor = 'first' }) => ({
    tools: [{ name: pages[cursor][0] }],
    nextCursor: pages[cursor][1],
  });
  const server = await listen(scriptedListener({ 'tools/list': list }));
  const { names, logs } = await mount({ up: { mcp: server.url } });
  expect(await names()).toEqual(tools);
  expect(JSON.stringify(logs)).not.toContain('twice');
});

/** An agent of 0.3 that has only these two paths, and whose card names `/inner`. */
const agentAt = (cardPath, callPath) =>
  serve(({ url, method }) => {
    if (url !== (method === 'GET' ? cardPath : callPath)) return { status: 404 };
    return {
      body: method === 'GET' ? { name: 'Stock', url: '/inner' } : { result: { parts: [{ text: '12' }] } },
    };
  });

test.each([
  ['/stock/agentCard/v0.3', '/stock/agentCard/v0.3'],
  ['/?agent=7', '/.well-known/agent-card.json?agent=7'],
])('an agent that is mounted as %s has its card read at %s', async (path, cardPath) => {
  const { alice } = await mount({ up: { a2a: (await agentAt(cardPath, '/inner')).url + path } });
  expect(await alice.call('up_ask', { text: 'How many?' })).toBe('12');
});

test.each([
  ['/outer/', '/outer/'],
  ['', '/inner'],
])('an agent whose baseUrl has the path "%s" is called at %s', async (path, callPath) => {
  const { url } = await agentAt('/outer/.well-known/agent-card.json', callPath);
  const { alice } = await mount({ up: { a2a: `${url}/outer`, baseUrl: url + path } });
  expect(await alice.call('up_ask', { text: 'How many?' })).toBe('12');
});
