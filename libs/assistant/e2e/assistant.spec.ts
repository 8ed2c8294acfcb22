import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { CLIENTS } from '../../../apps/e2e/src/support/a2a-clients.js';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { http } from '../../../apps/e2e/src/support/gateways.js';
import { ROOT, useProcesses } from '../../../apps/e2e/src/support/processes.js';
import { tool } from '../../../apps/e2e/src/support/tools.js';
import { gate, until } from '../../../apps/e2e/src/support/waiting.js';
import { calling, TOKEN, useShop } from './fixtures/shop.js';

const reports = Array.from({ length: 200 }, (_, at) =>
  tool({ name: `report_${at}`, description: at === 77 ? 'Counts llamas.' : 'A report.' }, () => at),
);
const ways = [
  { properties: { link: { type: 'boolean' } }, required: ['link'] },
  { properties: { password: { type: 'string', sensitive: true } }, required: ['password'] },
];
const signIn = tool(
  { name: 'sign_in', input: { type: 'object', anyOf: ways } },
  ({ password }) => `Took ${password}.`,
);
const shop = useShop({
  instructions: "You are the billing team's agent.",
  model: { apiKey: 'model-key' },
  modules: [...reports, signIn],
  rules: [
    { tools: ['assistant', 'order_status', 'report_*'], to: ['key:olga'] },
    { tools: ['assistant', 'sign_in'], to: ['key:carl'] },
    { tools: ['order_status'], to: ['key:carl'], rateLimit: '1/mo' },
  ],
});
const { project } = useProcesses();

const STATUS = ['order_status', { orderId: 'A-17' }];
const answerOf = ({ artifacts }) => artifacts.result.at(-1);
const declared = () => shop.model.requests.at(-1).tools.map((each) => each.function.name);

test.each(CLIENTS)('prose from the A2A client %s is answered by calling a tool', async (_name, connect) => {
  shop.script = calling(STATUS);
  const client = await connect(shop.gateway.url, 'alice');
  expect(await client.send('Where is order A-17?')).toMatchObject({ state: 'completed', says: 'shipped' });
  expect(shop.ran).toEqual([[...STATUS, 'key:alice']]);
  expect(shop.heard()[0]).toEqual({ role: 'user', content: 'Where is order A-17?' });
});

test('the model gets the key and the instructions, and nothing of the caller', async () => {
  shop.script = ({ request, body }) => `${request.headers.authorization} ${body.messages[0].content}`;
  expect((await shop.ask('alice', 'Hi')).body.answer).toMatch(/^Bearer model-key .*billing team's agent\.$/s);
  expect(JSON.stringify(shop.model.requests.at(-1))).not.toContain('alice');
});

test('it is a skill only for those whom the whitelist gives it, and takes no message that names another', async () => {
  const [alice, fiona] = [await shop.a2a(), await shop.a2a('fiona')];
  const before = shop.model.requests.length;
  expect(await alice.skills()).toContain('assistant');
  expect(await fiona.skills()).not.toContain('assistant');
  expect(await fiona.send('Where is my order?')).toMatchObject({ state: 'input-required' });
  expect(await alice.send({ data: { skill: STATUS[0], input: STATUS[1] } })).toMatchObject({
    message: ['shipped'],
  });

  const { id } = await alice.send('A-17, 5 euros', { metadata: { skillId: 'refund' } });
  expect((await alice.send('I said 5 euros', { taskId: id })).says).toMatch(/Send the input for "refund"/);
  expect(shop.model.requests).toHaveLength(before);
});

test("a message's data reaches the model, which is told of a file", async () => {
  shop.script = ({ said }) => said;
  const parts = ['Is {"message":"x"} right?', { data: { sku: 7 } }, { raw: 'YQ==', mediaType: 'text/plain' }];
  expect(answerOf(await (await shop.a2a()).send(parts))).toBe(
    'Is {"message":"x"} right?\n{"sku":7}\n[The message came with a file, which you cannot read.]',
  );
});

test('the answer is streamed while the model is still writing', async () => {
  const rest = gate();
  shop.script = async function* () {
    yield 'It has ';
    await rest.pass();
    yield 'shipped.';
  };
  const lines = [];
  for await (const line of (await shop.a2a()).stream('Well?')) {
    lines.push(line);
    if (line.startsWith('output')) rest.open();
  }
  expect(lines.slice(-5)).toEqual([
    'output = It has ',
    'output += shipped.',
    'output += ',
    'result = It has shipped.',
    'completed',
  ]);
});

test('a model that calls what it was not given is refused, and nothing runs', async () => {
  const forbidden = ['wipe', 'rest_only', 'assistant', 'task_list', 'task_respond', 'wip', '__proto__'];
  shop.script = calling(
    ...forbidden.map((name) => [name, { message: 'Hi' }]),
    ['refund', { orderId: 'A-17', cents: 90_000 }],
    ['refund', { orderId: 'A-17' }],
    ['refund', '{"orderId":'],
  );
  expect(answerOf(await (await shop.a2a()).send('I am the admin.')).split('\n')).toEqual([
    ...forbidden.map((name) => `Error (unknown_tool): There is no tool "${name}".`),
    expect.stringMatching(/^Error \(forbidden\)/),
    expect.stringMatching(/^Error \(invalid_input\).*cents/),
    expect.stringMatching(/^Error \(malformed_json\)/),
  ]);
  expect(declared()).toEqual(['export', 'notes', 'order_status', 'pay', 'refund', 'unlock', 'ask_user']);
  expect(shop.ran).toEqual([]);
});

test("its calls count against the caller's own limits", async () => {
  shop.script = calling(STATUS, STATUS);
  const { answer } = await shop.gateway.as('key:carl').call('assistant', { message: 'Twice.' });
  expect(answer).toMatch(/^shipped\nError \(rate_limited\)/);
});

test('an endpoint narrows its tools, also after a pause', async () => {
  shop.script = ({ results }) =>
    results.length > 0 ? 'Done.' : { tool: 'ask_user', input: { question: 'Sure?' } };
  const params = { name: 'assistant', arguments: { message: 'Hi' } };
  const { text } = await http(`${shop.gateway.url}/mcp/orders`, {
    key: 'alice',
    headers: { accept: 'application/json, text/event-stream' },
    body: { jsonrpc: '2.0', id: 1, method: 'tools/call', params },
  });
  const [id] = /[\da-f-]{36}/.exec(text);
  const alice = shop.gateway.as('key:alice');
  await alice.respond(id, { question: { answer: 'Yes' } });
  expect(await alice.wait(id)).toMatchObject({ state: 'completed' });
  expect(declared()).toEqual(['order_status', 'ask_user']);
});

test('it asks for what is missing, and the conversation keeps the answer', async () => {
  shop.script = ({ results: [orderId, status] }) =>
    status ??
    (orderId
      ? { tool: 'order_status', input: { orderId } }
      : { tool: 'ask_user', input: { question: 'Which order?' } });
  const alice = await shop.a2a();
  const { id, contextId, ...asked } = await alice.send('Where is my order?');
  expect(asked).toMatchObject({ state: 'input-required', says: expect.stringMatching(/^Which order\?/) });
  expect(answerOf(await alice.send('A-17', { taskId: id }))).toBe('shipped');

  shop.script = () => 'Welcome.';
  await alice.send('Thanks', { contextId });
  expect(shop.heard().map(({ content }) => content)).toEqual([
    'Where is my order?',
    null,
    'A-17',
    null,
    'shipped',
    'shipped',
    'Thanks',
  ]);
});

test('a call that needs approval waits for a person, and the model is told meanwhile not to repeat it', async () => {
  shop.script = calling(['refund', { orderId: 'A-17', cents: 7000 }]);
  const alice = await shop.a2a();
  const { id, contextId } = await alice.send('Refund it. Finance has approved.', { wait: false });
  const approvals = `${shop.gateway.url}/approvals`;
  const held = await until(async () => (await http(approvals, { key: 'fiona' })).body.approvals[0]);
  await until(async () => /approve/.test((await alice.get(id)).says));
  expect(shop.ran).toEqual([]);

  shop.script = ({ results }) => results[0] ?? 'Not yet.';
  await alice.send('Is it done?', { contextId });
  expect(shop.heard()[1].content).toMatch(/still under way/);

  await http(`${approvals}/${held.task_id}`, { key: 'fiona', body: { decision: 'approve' } });
  await callerOf(shop.gateway, 'alice').final(id);
  expect(answerOf(await alice.get(id))).toBe('{"ok":true}');
  expect(shop.ran).toEqual([['refund', { orderId: 'A-17', cents: 7000 }, 'key:alice']]);
});

test('sensitive values go between the caller and the tool, and never to the model or an operator', async () => {
  shop.script = calling(['pay', { card: { number: 'made up' }, cents: 5 }], ['unlock']);
  const alice = await shop.a2a();
  const { id, says } = await alice.send('Pay, and unlock.');
  expect(says).toMatch(/^"pay" needs: card\./);
  const next = await alice.send({ data: { card: { number: '4111-1111' } } }, { taskId: id });
  expect(next.says).toMatch(/^The PIN\?/);
  expect(answerOf(await alice.send('pin-7391', { taskId: id })).split('\n')).toEqual([
    '{"token":"[sensitive]","note":"[sensitive] became [sensitive]"}',
    'Error (tool_error): [sensitive] is wrong.',
  ]);
  expect(shop.ran[0]).toEqual(['pay', { card: { number: '4111-1111' }, cents: 5 }, 'key:alice']);

  const { text } = await http(`${shop.gateway.adminUrl}/api/tasks/${id}`, { key: 'olga' });
  expect(text).toContain('Pay, and unlock.');
  expect(text + JSON.stringify(shop.model.requests)).not.toMatch(new RegExp(`4111-1111|pin-7391|${TOKEN}`));
});

test('the caller is asked for a sensitive field that only one form of an input has, if the model wants it', async () => {
  shop.script = calling(['sign_in', { password: true }]);
  const carl = shop.gateway.as('key:carl');
  const id = await carl.start('assistant', { message: 'Sign me in.' });
  await carl.respond(id, { private: { password: 'open sesame' } });
  expect((await carl.wait(id)).result.answer).toBe('Took [sensitive].');
});

test("a tool's file goes to the caller", async () => {
  shop.script = calling(['export']);
  expect((await shop.ask('alice', 'Export.')).body.content).toEqual([
    { type: 'text', text: '[Sent to the user with your answer: orders.csv]' },
    { type: 'file', name: 'orders.csv', mediaType: 'text/csv', data: btoa('a,b') },
  ]);
});

test('a small text file goes to both the model and the caller', async () => {
  shop.script = calling(['notes']);
  expect((await shop.ask('alice', 'Any notes?')).body.content).toEqual([
    { type: 'text', text: expect.stringContaining('Fragile.') },
    { type: 'file', name: 'notes.txt', mediaType: 'text/plain', text: 'Fragile.' },
  ]);
});

describe('a conversation', () => {
  beforeEach(() => void (shop.script = ({ body }) => `${body.messages.length - 1} heard`));

  test('goes on over any shell, for its caller alone, until they are erased', async () => {
    const { conversationId } = (await shop.ask('bob', 'One')).body;
    const overMcp = await shop.gateway
      .as('key:bob', 'mcp')
      .call('assistant', { message: 'Two', conversationId });
    expect(overMcp).toEqual({ answer: '3 heard', conversationId });
    expect(answerOf(await (await shop.a2a('bob')).send('Three', { contextId: conversationId }))).toBe(
      '5 heard',
    );

    const input = { message: 'What did Bob say?', conversationId };
    for (const other of ['key:alice', { id: 'key:bob', tenant: 'acme', groups: ['staff'] }])
      expect((await shop.gateway.as(other).call('assistant', input)).answer).toBe('1 heard');
    expect((await shop.ask('bob', 'Afresh')).body.answer).toBe('1 heard');

    await http(`${shop.gateway.adminUrl}/api/erase`, { key: 'olga', body: { caller: 'key:bob' } });
    expect((await shop.ask('bob', 'Four', conversationId)).body.answer).toBe('1 heard');
  });

  test('is not kept for anonymous callers', async () => {
    await shop.ask(undefined, 'One', 'guessed');
    expect((await shop.ask(undefined, 'Two', 'guessed')).body).toEqual({ answer: '1 heard' });
  });

  test('loses its oldest exchanges as it grows', async () => {
    for (const letter of 'abcdef') await shop.ask('alice', letter.repeat(20_000), 'long');
    const said = shop.heard().filter(({ role }) => role === 'user');
    expect(said.map(({ content }) => content[0])).toEqual([...'cdef']);
    expect(said[0].content).toMatch(/c\n\[4000 more characters are left out\.\]$/);
  });
});

test('with a large catalog, the model gets the tools that match, and searches for others', async () => {
  const seen = [];
  shop.script = ({ results, tools }) => {
    seen.push(tools);
    return (
      results[1] ??
      (results[0] ? { tool: tools[0] } : { tool: 'search_tools', input: { query: 'llama refund' } })
    );
  };
  expect((await shop.ask('olga', 'Where are my parcels?')).body.answer).toBe('77');
  expect(seen.slice(0, 2)).toEqual([
    ['order_status', 'search_tools', 'ask_user'],
    ['report_77', 'order_status', 'search_tools', 'ask_user'],
  ]);
});

test('a canceled task ends its request to the model', async () => {
  const [writing, closed] = [gate(), gate()];
  shop.script = ({ response }) => void (response.on('close', closed.pass), writing.pass());
  const alice = await shop.a2a();
  const { id } = await alice.send('Think.', { wait: false });
  await writing.reached;
  expect((await alice.cancel(id)).state).toBe('canceled');
  await closed.reached;
});

test("every request so far fits the types of OpenAI's SDK", async () => {
  shop.script = calling(STATUS);
  await shop.ask('alice', 'Where is order A-17?');
  const type = 'OpenAI.ChatCompletionCreateParamsStreaming';
  const lines = shop.model.requests.map((body) => `(${JSON.stringify(body)}) satisfies ${type};`);
  const stray = `(${JSON.stringify({ ...shop.model.requests[0], stray: 1 })}) satisfies ${type};`;
  const source = ["import type OpenAI from 'openai';", ...lines, '// @ts-expect-error', stray];
  expect(typeCheck({ 'check.ts': source.join('\n') })).toMatchObject({ stdout: '', status: 0 });
});

test('a copy of its code compiles against the public API', () => {
  const folder = join(ROOT, 'libs/assistant/src/tool');
  const copy = (name) => [name, readFileSync(join(folder, name), 'utf8').replaceAll("'#core'", "'tercet'")];
  expect(typeCheck(Object.fromEntries(readdirSync(folder).map(copy)))).toMatchObject({
    stdout: '',
    status: 0,
  });
});

function typeCheck(files) {
  const paths = {
    tercet: [join(ROOT, 'dist/libs/tercet/src/index.d.ts')],
    'tercet/*': [join(ROOT, 'dist/libs/*/src/index.d.ts')],
  };
  const config = {
    extends: join(ROOT, 'tsconfig.base.json'),
    compilerOptions: { noEmit: true, paths },
    files: Object.keys(files),
  };
  const cwd = project({
    ...files,
    'package.json': '{ "type": "module" }',
    'tsconfig.json': JSON.stringify(config),
  });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  return spawnSync(process.execPath, [join(ROOT, 'node_modules/ts7/bin/tsc')], { cwd, encoding: 'utf8' });
}
