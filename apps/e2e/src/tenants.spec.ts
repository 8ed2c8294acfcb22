import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { ToolError } from 'tercet';
import { startGateway } from 'tercet/testing';
import { SHELLS } from '../../../libs/access/e2e/shells.js';
import { callerOf } from './support/caller.js';
import { http, useGateways } from './support/gateways.js';
import { tool } from './support/tools.js';
import { until } from './support/waiting.js';

const RUNS = Number(process.env.TENANT_RUNS ?? 4);
const SEED = Number(process.env.TENANT_SEED ?? 1);

const start = useGateways();

const TOOLS = [
  tool({ name: 'everywhere', effect: 'write' }, (input, { caller }) => ({ input, caller })),
  tool({ name: 'held' }, () => 'done'),
  tool({ name: 'asks', effect: 'read' }, (_, ctx) =>
    ctx.ask('why', { message: 'Why?', schema: { type: 'string' } }),
  ),
  tool({ name: 'nests', slow: true, resumable: true, uses: ['held'] }, (input, ctx) =>
    ctx.call('held', input),
  ),
  tool({ name: 'fails', effect: 'read', slow: true }, () => Promise.reject(new ToolError('No.'))),
];

/** Everyone is an operator, an approver and a registrant, so that only their tenant stands in their way. */
const EVERYONE = ['group:all'];
const configOf = (callers, more) => ({
  auth: { apiKeys: callers.map((caller) => ({ ...caller, groups: ['all'] })) },
  admin: { operators: EVERYONE, staff: ['key:root'] },
  expose: [
    { tools: ['*'], to: EVERYONE },
    { tools: ['held'], to: EVERYONE, approvers: EVERYONE },
  ],
  directory: { registrants: EVERYONE, readers: EVERYONE },
  egress: { allow: ['127.0.0.1:9'] },
  tasks: { drain: '10ms' },
  ...more,
});

const ROOT = { id: 'root', key: 'root' };
/** Among them are names that would be confused if a tenant and an id were simply joined. */
const tenant = fc.constantFrom(
  undefined,
  'a',
  'A',
  'a/key:bot',
  '"a"',
  'a/',
  'queued/a',
  'undefined',
  '商店',
);
/** Two tenants, or one and none. The first caller of each has the same id. */
const callers = fc
  .tuple(
    fc.uniqueArray(tenant, { minLength: 2, maxLength: 2 }),
    fc.shuffledSubarray(['bot', 'ann', 'a'], { minLength: 3 }),
  )
  .map(([[one, other], [shared, ...own]]) =>
    [one, other, one, other].map((name, at) => ({
      id: own[at - 2] ?? shared,
      tenant: name,
      key: `key-${at}`,
    })),
  );

const CONSOLE = ['session', 'overview', 'directory', 'catalog', 'catalog/held'];

function listings({ id, tenant }) {
  const query = new URLSearchParams({ ...(tenant && { tenant }) });
  const spelled = encodeURIComponent(`${JSON.stringify(tenant)}/key:${id}`);
  const admin = [
    ...['', 'limit=1', `${query}`, `${query}&caller=key:${id}`, `caller=${spelled}`].map(
      (end) => `/api/tasks?${end}`,
    ),
    ...['', 'limit=1', `${query}`, `caller=key:${id}`].map((end) => `/api/audit?${end}`),
    ...['/approvals', '/approvals?limit=1'],
    ...CONSOLE.flatMap((page) => [`/api/console/${page}`, `/api/console/${page}?${query}`]),
  ];
  return [
    ...Object.values(SHELLS).flatMap(({ tasks = [], lists = [] }) => [tasks, lists].flat()),
    { path: '/a2a/tasks?contextId=shared' },
    { path: '/anp/discover?action=search' },
    ...admin.map((path) => ({ path, isAdmin: true })),
  ];
}

const onTask = (id) => [
  ...Object.values(SHELLS).flatMap((shell) => shell.onTask(id)),
  { path: `/a2a/tasks?contextId=${id}` },
  { path: `/a2a/tasks/${id}/pushNotificationConfigs`, body: { url: 'http://127.0.0.1:9/hook' } },
  { path: `/api/audit?task=${id}&outcome=task`, isAdmin: true },
  { path: `/approvals?task=${id}` },
  ...['', '/events'].map((end) => ({ path: `/api/tasks/${id}${end}`, isAdmin: true })),
  ...['cancel', 'retry'].map((verb) => ({ path: `/api/tasks/${id}/${verb}`, body: {}, isAdmin: true })),
  { path: `/api/tasks?id=${id.slice(0, 8)}`, isAdmin: true },
  ...['cancel', 'retry'].map((verb) => ({
    path: `/api/tasks/${verb}`,
    body: { id, counted_at: '2200-01-01T00:00:00Z' },
    isAdmin: true,
  })),
];

const send = (gateway, { key }, { path, isAdmin, ...request }) =>
  http((isAdmin ? gateway.adminUrl : gateway.url) + path, { key, ...request });

/** Stores something of each kind, marked as this caller's, under the keys and ids that every caller uses. */
async function populate(gateway, caller) {
  const { call } = callerOf(gateway, caller.key);
  const input = { mark: `mark-of-${caller.key}` };
  const keyed = await call('everywhere', input, { 'idempotency-key': 'shared' });
  expect([keyed.input, keyed.caller.tenant]).toEqual([input, caller.tenant]);
  for (const name of ['held', 'asks', 'nests', 'fails']) await call(name, input);
  const message = {
    messageId: 'shared',
    contextId: 'shared',
    role: 'ROLE_USER',
    parts: [{ text: input.mark }],
  };
  const draft = await send(gateway, caller, { path: '/a2a/message:send', body: { message } });
  expect(draft.body.task.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  const agent = { agentId: caller.id, name: input.mark, endpoint: 'http://127.0.0.1:9/rpc' };
  expect(await call('register', { ...agent, capabilities: [{ action: 'search' }] })).toHaveProperty(
    'agentId',
  );
}

/** Every task, as staff see them once none is moving. */
const allTasks = (gateway) =>
  until(async () => {
    const { tasks } = (await send(gateway, ROOT, { path: '/api/tasks?limit=100', isAdmin: true })).body;
    const isAtRest = ({ tool, state }) => state !== 'queued' && (state !== 'running' || tool === 'nests');
    const count = (name) => tasks.filter(({ tool }) => tool === name).length;
    return tasks.every(isAtRest) && count('held') === 2 * count('nests') && tasks;
  });

async function checkApart(gateway, viewer, everyone, tasks, pick) {
  const others = everyone.filter(({ tenant }) => tenant !== viewer.tenant);
  const [own, foreign] = [true, false].map((is) =>
    tasks.filter(({ tenant }) => (tenant === viewer.tenant) === is),
  );
  let shown = '';
  for (const request of listings(others[0])) {
    const { text, body } = await send(gateway, viewer, request);
    shown += text + Buffer.from(body?.next_cursor ?? '', 'base64url').toString();
  }
  const secrets = [...foreign.map(({ task_id }) => task_id), ...others.map(({ key }) => `mark-of-${key}`)];
  expect(secrets.filter((secret) => shown.includes(secret))).toEqual([]);
  expect(own.filter(({ task_id }) => !shown.includes(task_id))).toEqual([]);
  expect(shown).toContain(`mark-of-${viewer.key}`);
  const { counts } = (await send(gateway, viewer, { path: '/api/tasks', isAdmin: true })).body;
  expect(Object.values(counts).reduce((sum, count) => sum + count)).toBe(own.length);

  for (const { id, tenant } of others.filter(({ id, tenant }) => tenant ?? id !== viewer.id)) {
    const body = { caller: `key:${id}`, tenant };
    const { status } = await send(gateway, viewer, { path: '/api/erase', body, isAdmin: true });
    expect(status).toBe(tenant ? 403 : 200);
  }

  const repliesAbout = async (id) => {
    const replies = await Promise.all(onTask(id).map((request) => send(gateway, viewer, request)));
    return replies.map(
      ({ status, text }) => `${status} ${text.replaceAll(id, '…').replace(/"counted_at":".*?"/, '')}`,
    );
  };
  const absent = await repliesAbout(randomUUID());
  // Those of the caller who has the viewer's own id, in an order that does not depend on timing.
  const twins = foreign.filter(({ caller }) => caller === `key:${viewer.id}`);
  for (const name of ['held', pick])
    expect(await repliesAbout(twins.find(({ tool }) => tool === name).task_id)).toEqual(absent);
}

test("no route shows one tenant anything of another's, or lets it change anything", () =>
  fc.assert(
    fc.asyncProperty(
      callers,
      fc.constantFrom('everywhere', 'asks', 'nests', 'fails', ''),
      async (everyone, pick) => {
        const gateway = await startGateway({ modules: TOOLS, config: configOf([...everyone, ROOT]) });
        try {
          for (const caller of everyone) await populate(gateway, caller);
          const tasks = await allTasks(gateway);
          for (const viewer of everyone.slice(0, 2)) await checkApart(gateway, viewer, everyone, tasks, pick);
          const statesOf = (list) => Object.fromEntries(list.map(({ task_id, state }) => [task_id, state]));
          expect(statesOf(await allTasks(gateway))).toEqual(statesOf(tasks));
        } finally {
          await gateway.stop();
        }
      },
    ),
    { numRuns: RUNS, seed: SEED, endOnFailure: true },
  ));

describe('with the same key id in two tenants', () => {
  const [ACME, GLOBEX] = ['acme', 'globex'].map((tenant) => ({ id: 'bot', key: tenant, tenant }));
  const FIONA = { id: 'fiona', key: 'fiona', tenant: 'acme' };
  const open = (more) =>
    start(TOOLS, configOf([{ ...ACME, claims: { region: 'eu' } }, GLOBEX, FIONA, ROOT], more));

  test("a task keeps its caller's tenant and claims, and a test's caller gets its key's", async () => {
    const whoami = tool({ name: 'whoami', slow: true }, (_, { caller }) => caller);
    const gateway = await start(
      [...TOOLS, whoami],
      configOf([GLOBEX, { ...ACME, claims: { region: 'eu' } }]),
    );
    const { call, final } = callerOf(gateway, 'acme');
    const caller = { id: 'key:bot', groups: ['all'], scopes: [], tenant: 'acme', claims: { region: 'eu' } };
    expect((await final((await call('whoami')).task_id)).result).toEqual(caller);
    expect((await gateway.as({ id: 'key:bot', tenant: 'acme' }).call('everywhere')).caller).toEqual(caller);
  });

  test("an approver decides on their own tenant's calls, and staff on any", async () => {
    const gateway = await open();
    const hold = async ({ key }) => (await callerOf(gateway, key).call('held')).task_id;
    const approve = async (who, id) =>
      (await send(gateway, who, { path: `/approvals/${id}`, body: { decision: 'approve' } })).status;
    const [acme, globex] = [await hold(ACME), await hold(GLOBEX)];
    const inbox = (await send(gateway, ROOT, { path: '/approvals' })).body.approvals;
    expect(inbox.map(({ tenant }) => tenant).sort()).toEqual(['acme', 'globex']);
    expect([await approve(FIONA, globex), await approve(FIONA, acme), await approve(ROOT, globex)]).toEqual([
      404, 200, 200,
    ]);
  });

  test('each has its own limit on tasks', async () => {
    const gateway = await open({ limits: { unfinishedTasks: 1 } });
    const outcomes = [];
    for (const key of ['acme', 'acme', 'globex']) outcomes.push(await callerOf(gateway, key).call('held'));
    expect(outcomes.map(({ error }) => error?.code)).toEqual([undefined, 'quota_exceeded', undefined]);
  });

  test("neither can use the other's MCP session", async () => {
    const gateway = await open();
    const { tools } = SHELLS['MCP 2025-11-25'];
    const params = {
      protocolVersion: '2025-11-25',
      capabilities: {},
      clientInfo: { name: 'a', version: '1' },
    };
    const { headers } = await send(gateway, ACME, {
      ...tools,
      body: { ...tools.body, method: 'initialize', params },
    });
    const inSession = {
      ...tools,
      headers: { ...tools.headers, 'mcp-session-id': headers.get('mcp-session-id') },
    };
    const replies = await Promise.all([ACME, GLOBEX].map((who) => send(gateway, who, inSession)));
    expect(replies.map(({ status }) => status)).toEqual([200, 404]);
  });
});
