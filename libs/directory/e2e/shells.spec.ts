import { defineTool } from 'tercet';
import { http } from '../../../apps/e2e/src/support/gateways.js';
import { ERAS, useClients } from '../../../apps/e2e/src/support/mcp-clients.js';
import { useServers } from '../../../apps/e2e/src/support/servers.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';
import { routesOf, useDirectories } from '../../../apps/e2e/src/support/directories.js';

const open = useDirectories();
const connect = useClients();
const serve = useServers();

const parts = ['mcp', 'anp', 'worker'];
const namesIn = async (client) => (await client.listTools()).tools.map(({ name }) => name);

test('only the shells that via names have discover and invoke, and only ANP has the rest', async () => {
  expect(await namesIn(await connect(ERAS[0], await open({}, { parts })))).toEqual([]);

  const gateway = await open({ via: ['mcp'] }, { parts });
  const names = await namesIn(await connect(ERAS[0], gateway));
  expect(names.filter((name) => !name.startsWith('task_'))).toEqual(['discover', 'invoke']);
  expect((await routesOf(gateway, 'alice').declare('finder')).status).toBe(200);
  expect((await routesOf(gateway, 'alice').discover()).status).toBe(404);

  await expect(open({ via: ['mpc'] })).rejects.toThrow(/no shell "mpc"/);
});

test.each(ERAS)('a %s MCP client finds an A2A agent, and sends it prose', async (era) => {
  const skills = [{ id: 'rhyme', description: 'Writes poems.' }];
  const agent = await serve(({ method, body }) => {
    if (method === 'GET') return { body: { name: 'Poet', url: agent.url, skills } };
    const { id, params } = JSON.parse(body);
    const answer = [{ kind: 'text', text: `You said: ${params.message.parts[0].text}` }];
    const result = { kind: 'message', messageId: 'm', role: 'agent', parts: answer };
    return { body: { jsonrpc: '2.0', id, result } };
  });
  const gateway = await open({ via: ['anp', 'mcp'] }, { parts });
  await routesOf(gateway, 'alice').register({ url: `${agent.url}/card.json` });

  const client = await connect(era, gateway, { key: 'bob' });
  await client.listTools();
  const [{ agentId, action, input }] = (await client.call('discover', { q: 'poems' })).structuredContent
    .results;
  expect(input.required).toEqual(['text']);
  const answer = await client.call('invoke', { agentId, action, input: { text: 'One on tea, please.' } });
  expect(answer.structuredContent.result).toBe('You said: One on tea, please.');
});

test('a call that the other side holds for approval comes back to an MCP client as a task', async () => {
  const directory = await open({ via: ['mcp'] }, { parts, tasks: { wait: '100ms' } });
  const did = `did:wba:localhost%3A${new URL(directory.url).port}`;
  const billing = await open(
    {},
    {
      modules: [defineTool({ name: 'refund', description: 'Refunds.' }, () => 'refunded')],
      expose: [{ tools: ['refund'], to: [did], approvers: ['key:fiona'], advertise: true }],
      directory: undefined,
    },
  );
  await routesOf(directory, 'alice').register({ url: `${billing.url}/anp/ad.json` });

  const client = await connect(ERAS[1], directory, { key: 'bob' });
  await client.listTools();
  const { task_id } = (await client.call('invoke', { action: 'refund' })).structuredContent;
  const approvals = `${billing.adminUrl}/approvals`;
  const held = await until(async () => (await http(approvals, { key: 'fiona' })).body.approvals[0]);
  const progress = async () => (await client.call('task_get', { task_id })).structuredContent.progress;
  expect((await until(progress)).message).toBe('The agent has asked a person to approve the call.');
  await http(`${approvals}/${held.task_id}`, { key: 'fiona', body: { decision: 'approve' } });

  const read = async () => (await client.call('task_get', { task_id, wait_ms: 5000 })).structuredContent;
  expect(await until(async () => (await read()).result)).toMatchObject({
    action: 'refund',
    result: 'refunded',
  });
});
