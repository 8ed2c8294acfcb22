import { describe } from '@jest/globals';
import { defineMiddleware } from 'tercet';
import { http } from '../../../apps/e2e/src/support/gateways.js';
import { ERAS, useClients } from '../../../apps/e2e/src/support/mcp-clients.js';
import { useListeners, useMounting } from './fixtures/hosting.js';
import { said, scriptedListener } from './fixtures/scripted.js';

const connect = useClients();
const mount = useMounting();
const listen = useListeners();

const inputSchema = { type: 'object' };
const icons = [{ src: 'data:image/png;base64,AA==', sizes: ['48x48'] }];
const _meta = { 'com.example/trace': 'abc' };
const annotations = { audience: ['user'], priority: 0.5 };

const server = async (methods, about = {}) => ({ mcp: (await listen(scriptedListener(methods, about))).url });
const oneTool = (tool, result) =>
  server({ 'tools/list': { tools: [{ name: 'work', inputSchema, ...tool }] }, 'tools/call': result });
const echo = ({ arguments: given }) => ({ content: [], structuredContent: given });
function withoutHop({ _meta: given = {}, ...result }) {
  const own = Object.entries(given).filter(([key]) => key !== 'io.modelcontextprotocol/serverInfo');
  return own.length > 0 ? { ...result, _meta: Object.fromEntries(own) } : result;
}

describe.each(ERAS)('a client of %s', (era) => {
  test('gets each result as the server wrote it', async () => {
    const results = [
      { content: [{ type: 'text', text: 'Hello' }], structuredContent: { result: 'Hello' } },
      { content: [{ type: 'text', text: '{ "a": 1 }' }], structuredContent: { a: 1 }, _meta },
      { content: [{ type: 'text', text: 'Hello', annotations }] },
      {
        content: [
          { type: 'image', data: 'AA==', mimeType: 'image/png' },
          { type: 'resource_link', uri: 'a://b', name: 'b', title: 'B', size: 7, icons, annotations },
          { type: 'resource', resource: { uri: 'a://c', mimeType: 'text/csv', text: 'c', _meta }, _meta },
        ],
      },
    ];
    const gateway = await mount({ up: await oneTool({}, (params) => results[params.arguments.at]) });
    const client = await connect(era, gateway);
    for (const [at, result] of results.entries())
      expect(withoutHop(await client.call('up_work', { at }))).toEqual(result);
    expect(await gateway.alice.call('up_work', { at: 0 })).toEqual({ result: 'Hello' });
  });

  test("gets an error's images and _meta, which other protocols do not", async () => {
    const content = [
      { type: 'text', text: 'The page did not load.' },
      { type: 'image', data: 'AA==', mimeType: 'image/png', annotations },
    ];
    const failed = {
      content,
      isError: true,
      _meta: { ..._meta, sent: 'with top-secret', 'tercet/error': 1 },
    };
    const gateway = await mount({
      up: { ...(await oneTool({}, failed)), headers: { 'x-key': 'top-secret' } },
    });
    const client = await connect(era, gateway);
    const passedOn = {
      ...failed,
      _meta: { ..._meta, sent: 'with [secret]', 'tercet/error': { code: 'tool_error' } },
    };
    expect(withoutHop(await client.call('up_work'))).toEqual(passedOn);
    // A call with a key is stored, and its repeat is answered from the store.
    const keyed = { name: 'up_work', _meta: { 'tercet/idempotencyKey': 'once' } };
    for (let time = 0; time < 2; time++) expect(withoutHop(await client.callTool(keyed))).toEqual(passedOn);
    const { body } = await http(`${gateway.url}/api/tools/up_work`, { key: 'alice', body: {} });
    expect(body).toEqual({
      code: 'tool_error',
      detail: 'The page did not load.',
      status: 422,
      title: 'Unprocessable Entity',
    });
  });

  test('accepts a result that misses its own output schema', async () => {
    const properties = { at: { type: 'string', format: 'date-time' }, count: { type: 'integer' } };
    const answer = ({ arguments: { value } }) => ({ ...said('Saved.'), structuredContent: value });
    const client = await connect(
      era,
      await mount({ up: await oneTool({ outputSchema: { type: 'object', properties } }, answer) }),
    );
    await client.listTools();
    for (const value of [{ at: '2026-01-02T03:04:05.678901' }, { count: null }, undefined]) {
      const { content, structuredContent, isError } = await client.call('up_work', { value });
      expect({ content, isError }).toEqual(said('Saved.'));
      expect(structuredContent).toEqual({ unvalidated_result: value ?? 'Saved.' });
    }
    expect((await client.call('up_work', { value: { count: 1 } })).structuredContent).toEqual({ count: 1 });
  });

  test("reads a template's resources at the URI that it wrote, with or without the optional parts", async () => {
    const up = await server({
      'resources/templates/list': {
        resourceTemplates: [{ name: 'tree', uriTemplate: 'git://{repo}{/path*}{?at}' }],
      },
      'resources/read': ({ uri }) => ({ contents: [{ uri, text: uri }] }),
    });
    const client = await connect(era, await mount({ up }));
    for (const uri of ['git://shop', 'git://shop/src/a.ts', 'git://ada@shop/a%2Fb,c?at=v:2'])
      expect((await client.readResource({ uri })).contents[0].text).toBe(uri);
    await expect(client.readResource({ uri: 'git://shop/../other' })).rejects.toThrow('may not hold ".."');
  });

  test('sees items on every array of an input', async () => {
    const properties = {
      any: { type: ['string', 'array'] },
      rows: { type: 'array', items: { type: 'array' } },
    };
    const client = await connect(era, await mount({ up: await oneTool({ inputSchema: { properties } }) }));
    const { tools } = await client.listTools();
    expect(tools.find(({ name }) => name === 'up_work').inputSchema.properties).toEqual({
      any: { type: ['string', 'array'], items: {} },
      rows: { type: 'array', items: { type: 'array', items: {} } },
    });
  });

  test('sees what describes tools, resources and prompts, and gets their completions', async () => {
    const contents = [{ uri: 'a://1', mimeType: 'text/plain', text: 'One', _meta }];
    const messages = [{ role: 'user', content: { type: 'text', text: 'Hi', annotations } }];
    const hints = { title: 'Work', openWorldHint: false, readOnlyHint: true };
    const fields = { type: 'object', properties: { data: true } };
    const up = await server({
      'tools/list': { tools: [{ name: 'work', inputSchema: fields, icons, _meta, annotations: hints }] },
      'resources/list': { resources: [{ name: 'one', uri: 'a://1', size: 3, icons, annotations, _meta }] },
      'resources/templates/list': { resourceTemplates: [{ name: 'any', uriTemplate: 'b://{id}', icons: 1 }] },
      'prompts/list': { prompts: [{ name: 'greet', icons, arguments: [{ name: 'who' }] }] },
      'resources/read': { contents },
      'prompts/get': { description: 'For Ada.', messages, _meta },
      'completion/complete': ({ ref, argument }) => ({
        completion: { values: [ref.name ?? ref.uri, argument.name, argument.value] },
      }),
    });
    const client = await connect(era, await mount({ up }));
    expect((await client.listTools()).tools[0]).toMatchObject({
      icons,
      _meta,
      annotations: { ...hints, readOnlyHint: false, destructiveHint: true },
    });
    expect((await client.listResources()).resources).toMatchObject([{ size: 3, icons, annotations, _meta }]);
    expect((await client.listResourceTemplates()).resourceTemplates[0]).not.toHaveProperty('icons');
    expect((await client.listPrompts()).prompts).toMatchObject([{ icons }]);
    expect((await client.readResource({ uri: 'a://1' })).contents).toEqual(contents);
    expect(withoutHop(await client.getPrompt({ name: 'up_greet' }))).toEqual({
      description: 'For Ada.',
      messages,
      _meta,
    });
    const complete = async (ref, name) =>
      (await client.complete({ ref, argument: { name, value: 'A' } })).completion.values;
    expect(await complete({ type: 'ref/prompt', name: 'up_greet' }, 'who')).toEqual(['greet', 'who', 'A']);
    expect(await complete({ type: 'ref/resource', uri: 'b://{id}' }, 'id')).toEqual(['b://{id}', 'id', 'A']);
  });

  test("is told the instructions of its own upstreams, and of no one else's", async () => {
    const tools = { 'tools/list': { tools: [{ name: 'work', inputSchema }] } };
    const gateway = await mount(
      {
        crm: await server(tools, { instructions: 'Search first.' }),
        pay: await server(tools, { instructions: 'Refunds are final.' }),
      },
      { mcp: { instructions: 'Be brief.' }, expose: [{ tools: ['crm_*'], to: ['group:staff'] }] },
    );
    expect((await connect(era, gateway)).getInstructions()).toMatch(
      /^Be brief\.\n\n.*"crm_".*\n\nSearch first\.$/,
    );
  });
});

test('a result that is read from the store is as the server wrote it', async () => {
  const result = { ...said('Hello'), structuredContent: { result: 'Hello' }, _meta };
  const answers = [result];
  const { url } = await mount(
    { up: await oneTool({}, () => answers.pop()) },
    { tasks: { encrypt: true }, secrets: ['s'.repeat(32)] },
  );
  const body = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'up_work' } };
  const send = () => http(`${url}/mcp`, { key: 'alice', body, headers: { 'idempotency-key': 'once' } });
  expect([(await send()).body.result, (await send()).body.result]).toEqual([result, result]);
});

test('the upstream gets what was sent, and only the defaults that the operator wrote', async () => {
  const input = { type: 'object', properties: { id: { type: 'string' }, archived: { default: false } } };
  const up = await oneTool({ inputSchema: input }, echo);
  const { alice } = await mount({ up, pinned: { ...up, tools: { work: { input } } } });
  expect(await alice.call('up_work', { id: 'a' })).toEqual({ id: 'a' });
  expect(await alice.call('pinned_work', { id: 'a' })).toEqual({ id: 'a', archived: false });
});

test('a flaw in one list, or in one block of a result, costs only that', async () => {
  const page = (name, nextCursor) => ({ tools: [{ name, inputSchema }], nextCursor });
  const { names, alice } = await mount({
    paged: await server({
      'tools/list': ({ cursor }) => (cursor === '' ? page('second', null) : page('first', '')),
      'tools/call': { content: [{ type: 'video', url: 'a://b' }] },
      'resources/list': { resources: null },
      'prompts/list': 500,
    }),
    again: await server({ 'tools/list': page('only', '') }),
    refusing: await server({ 'tools/list': ({ cursor }) => (cursor === '' ? undefined : page('only', '')) }),
  });
  expect(await names()).toEqual(['again_only', 'paged_first', 'paged_second', 'refusing_only']);
  expect(await alice.call('paged_first')).toEqual(said('{"type":"video","url":"a://b"}'));
});

test('effects follow the hints of a server that is trusted, unless they are set', async () => {
  const tools = [
    { name: 'add', annotations: { destructiveHint: false } },
    { name: 'get', annotations: { readOnlyHint: true } },
    { name: 'peek', annotations: { readOnlyHint: true } },
    { name: 'put', annotations: { idempotentHint: true } },
  ];
  const up = { ...(await server({ 'tools/list': { tools } })), trustAnnotations: true };
  const client = await connect(ERAS[0], await mount({ up: { ...up, tools: { peek: { effect: 'write' } } } }));
  expect((await client.listTools()).tools.slice(0, 4).map((tool) => tool.annotations)).toEqual([
    { readOnlyHint: false, destructiveHint: false, idempotentHint: false },
    { readOnlyHint: true, destructiveHint: false, idempotentHint: true },
    { readOnlyHint: false, destructiveHint: true, idempotentHint: false },
    { readOnlyHint: false, destructiveHint: true, idempotentHint: true },
  ]);
});

test('what middleware takes out of a result is not sent in its text or its _meta', async () => {
  const answer = ({ arguments: value }) => ({
    ...said(JSON.stringify(value, null, 1)),
    structuredContent: value,
    _meta: { copy: value },
  });
  const mask = defineMiddleware({ tools: ['up_*'] }, async (_call, next) => {
    const result = await next();
    delete result['ssn'];
    return result;
  });
  const client = await connect(ERAS[1], await mount({ up: await oneTool({}, answer) }, { modules: [mask] }));
  expect(await client.call('up_work', { id: 1 })).toEqual(answer({ arguments: { id: 1 } }));
  expect(JSON.stringify(await client.call('up_work', { id: 1, ssn: 'secret' }))).not.toContain('secret');
});

test("an error's _meta passes middleware, unless that rewords the error", async () => {
  const failed = ({ arguments: { text } }) => ({ ...said(text), isError: true, _meta: { text } });
  const mask = defineMiddleware({ tools: ['up_*'] }, (_call, next) =>
    next().catch((error) => {
      throw Object.assign(error, { message: error.message.replace('secret', '***') });
    }),
  );
  const client = await connect(ERAS[1], await mount({ up: await oneTool({}, failed) }, { modules: [mask] }));
  expect((await client.call('up_work', { text: 'No page.' }))._meta.text).toBe('No page.');
  expect(JSON.stringify(await client.call('up_work', { text: 'A secret.' }))).not.toContain('secret');
});

test("an app's page is served though unlisted, calls tools by its server's names, and keeps its own from models", async () => {
  const ui = { resourceUri: 'ui://clock/page.html' };
  const tools = [
    { name: 'poll', inputSchema, _meta: { ui: { ...ui, visibility: ['app'] } } },
    { name: 'show', inputSchema, _meta: { ui } },
  ];
  const up = await server({
    'tools/list': { tools },
    'tools/call': ({ name }) => said(name),
    'resources/read': ({ uri }) => ({ contents: [{ uri, text: '<p>' }] }),
  });
  const gateway = await mount(
    { up },
    {
      expose: [
        { tools: ['up_*'], to: ['key:alice'] },
        { tools: ['up_show', 'up_app_*'], to: ['key:bob'] },
      ],
    },
  );
  const [alice, bob] = [await connect(ERAS[1], gateway), await connect(ERAS[1], gateway, { key: 'bob' })];
  expect((await alice.readResource({ uri: ui.resourceUri })).contents).toMatchObject([{ text: '<p>' }]);
  expect(await alice.call('poll')).toEqual(said('poll'));
  await expect(bob.call('poll')).rejects.toThrow('There is no tool "poll"');
  expect(await gateway.names()).toEqual(['up_show']);
  expect((await gateway.alice.call('up_poll')).error.code).toBe('unknown_tool');
});
