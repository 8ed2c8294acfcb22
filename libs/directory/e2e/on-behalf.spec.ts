import { createRemoteJWKSet, exportJWK, generateKeyPair, jwtVerify, SignJWT } from 'jose';
import { defineTool } from 'tercet';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { AUTH, http } from '../../../apps/e2e/src/support/gateways.js';
import { openFront, useServers } from '../../../apps/e2e/src/support/servers.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';
import { echoAs, NEIGHBOURS, routesOf, useDirectories } from '../../../apps/e2e/src/support/directories.js';

const open = useDirectories();
const serve = useServers();

const HEADER = 'tercet-on-behalf-of';
const parts = ['mcp', 'a2a', 'anp', 'worker'];
const apiKeys = [...AUTH.apiKeys, { id: 'support', key: 'support' }];

const refund = defineTool({ name: 'refund', description: 'Refunds.' }, (_input, { caller }) => ({
  for: caller.onBehalfOf?.id ?? null,
}));

/** The gateway that is called. It is known to the other by DID or by key. */
const openBilling = (gateways, overrides) =>
  open(
    {},
    {
      parts,
      modules: [refund],
      directory: undefined,
      auth: { ...NEIGHBOURS.auth, apiKeys, gateways },
      ...overrides,
    },
  );

const admin = async (gateway, path, key = 'olga', body) =>
  (await http(gateway.adminUrl + path, { key, body })).body;

const throughDirectory = (path) => async (billing, own) => {
  const support = await own({ forwardCaller: [billing.url] });
  await routesOf(support, 'alice').register({ url: billing.url + path });
  return [support, 'invoke', { action: 'refund' }];
};

const throughUpstream = (kind, path, headers) => async (billing, own) => {
  const upstreams = { billing: { [kind]: billing.url + path, headers, forwardCaller: true } };
  const support = await own({}, { upstreams, expose: [{ tools: ['billing_*'], to: ['group:staff'] }] });
  await until(async () =>
    (await http(`${support.url}/anp/ad.json`, { key: 'bob' })).text.includes('billing_refund'),
  );
  return [support, 'billing_refund', {}];
};

const KEY = { authorization: 'Bearer support' };

test.each([
  ['the directory, over ANP', undefined, throughDirectory('/anp/ad.json')],
  ['the directory, over A2A', undefined, throughDirectory('/.well-known/agent-card.json')],
  ['an ANP upstream', undefined, throughUpstream('anp', '/anp/ad.json')],
  ['an A2A upstream', 'key:support', throughUpstream('a2a', '', KEY)],
  ['an MCP upstream', 'key:support', throughUpstream('mcp', '/mcp', KEY)],
])('through %s, the approver and the audit trail see both callers', async (_route, key, connect) => {
  const front = await openFront(serve);
  const receiver = await serve(() => ({ body: {} }));
  const caller = key ?? `did:wba:localhost%3A${front.port}`;
  const billing = await openBilling([{ url: front.url, caller: key }], {
    expose: [{ tools: ['refund'], to: [caller], approvers: ['key:fiona'], advertise: true }],
    approvals: { notify: [{ url: receiver.url, secret: `whsec_${'A'.repeat(32)}` }] },
  });
  const [support, tool, input] = await connect(billing, async (directory, overrides) => {
    const gateway = await open(directory, { publicUrl: front.url, ...overrides });
    front.target = gateway.url;
    return gateway;
  });

  const answer = callerOf(support, 'bob').call(tool, input);
  const held = await until(async () => (await admin(billing, '/approvals', 'fiona')).approvals[0]);
  const both = { caller, on_behalf_of: 'key:bob' };
  expect(held).toMatchObject(both);
  await admin(billing, `/approvals/${held.task_id}`, 'fiona', { decision: 'approve' });
  expect(JSON.stringify(await answer)).toContain('{"for":"key:bob"}');

  expect(JSON.parse((await until(() => receiver.requests[0])).body).data).toMatchObject(both);
  const listed = await admin(billing, `/api/tasks?${new URLSearchParams({ caller })}`);
  expect(listed.tasks).toMatchObject([both]);
  await until(async () => {
    const { records } = await admin(billing, `/api/audit?task=${held.task_id}&tool=refund`);
    expect(records.toSorted((a, b) => a.event.localeCompare(b.event))).toMatchObject([
      { outcome: 'approved', caller: 'key:fiona', subject: caller, onBehalfOf: 'key:bob' },
      { event: 'call', caller, onBehalfOf: 'key:bob' },
      { event: 'task', caller, onBehalfOf: 'key:bob' },
    ]);
    return true;
  });
});

test('the directory tells only the URLs that its operator named, and says nothing of anonymous callers', async () => {
  const [named, other] = [await serve(echoAs('named')), await serve(echoAs('other'))];
  const invoke = [{ actions: ['*'], registeredBy: ['key:alice'], to: ['anyone'] }];
  const gateway = await open({ invoke, forwardCaller: [`${named.url}/billing`] });
  const statementAt = async (server, path, key) => {
    await routesOf(gateway, 'alice').declare('agent', { endpoint: server.url + path });
    expect((await routesOf(gateway, key).invoke('agent', 'search')).status).toBe(200);
    return server.requests.at(-1).headers[HEADER];
  };

  const keys = createRemoteJWKSet(new URL(`${gateway.url}/.well-known/jwks.json`));
  const expected = { issuer: gateway.url, audience: named.url, typ: 'tercet-on-behalf-of+jwt' };
  const { payload } = await jwtVerify(await statementAt(named, '/billing/rpc', 'bob'), keys, expected);
  expect(payload.caller).toEqual({ id: 'key:bob', groups: ['staff'], scopes: [], claims: {} });

  expect(await statementAt(named, '/billing/rpc')).toBeUndefined();
  expect(await statementAt(other, '/billing/rpc', 'bob')).toBeUndefined();
  for (const path of ['/', '/billing-2', '/billing/../rpc', '/billing/..%2Frpc', '/billing/..;/rpc'])
    expect([path, await statementAt(named, path, 'bob')]).toEqual([path, undefined]);
});

describe('a gateway that is told who asked', () => {
  const person = (id, more) => ({ id, groups: [], scopes: [], claims: {}, ...more });

  /** Billing, and a way to call it as a gateway whose keys it knows. */
  async function withSigner(overrides) {
    const own = await generateKeyPair('ES256');
    const support = await serve(async () => ({ body: { keys: [await exportJWK(own.publicKey)] } }));
    const billing = await openBilling([{ url: support.url, caller: 'key:support' }], overrides);
    const sign = (caller, { key = own.privateKey, typ = 'tercet-on-behalf-of+jwt', ...claims } = {}) =>
      new SignJWT({ aud: billing.url, exp: Math.floor(Date.now() / 1000) + 600, caller, ...claims })
        .setProtectedHeader({ alg: 'ES256', typ })
        .sign(key);
    const call = async (asker, tool, input, headers) =>
      callerOf(billing, 'support').call(tool, input, {
        ...(asker && { [HEADER]: await sign(asker) }),
        ...headers,
      });
    return { billing, sign, call };
  }

  test('keeps the tasks and idempotency keys of each apart, counts them against one limit, and erases them together', async () => {
    const expose = [{ tools: ['refund'], to: ['key:support'], approvers: ['key:fiona'], rateLimit: '5/mo' }];
    const { billing, call } = await withSigner({ expose });
    const askers = [person('key:ada'), person('key:bob'), person('key:ada', { tenant: 'acme' }), undefined];
    const start = (asker) => call(asker, 'refund', {}, { 'idempotency-key': 'same' });
    const ids = [];
    for (const asker of askers) ids.push((await start(asker)).task_id);
    expect(new Set(ids).size).toBe(askers.length);
    expect((await start(person('key:ada', { groups: ['new'] }))).task_id).toBe(ids[0]);
    expect((await start(person('key:cy'))).error.code).toBe('rate_limited');

    for (const [at, asker] of askers.entries()) {
      expect((await call(asker, 'task_list')).tasks.map(({ task_id }) => task_id)).toEqual([ids[at]]);
      for (const tool of ['task_get', 'task_cancel'])
        expect((await call(asker, tool, { task_id: ids.at(at - 1) })).error.code).toBe('unknown_task');
    }
    expect(await admin(billing, '/api/erase', 'olga', { caller: 'key:support' })).toMatchObject({ tasks: 4 });
  });

  test('grants nothing for it, unless a condition names it', async () => {
    const when = 'has(caller.onBehalfOf) && "leads" in caller.onBehalfOf.groups';
    const expose = [
      { tools: ['refund'], to: ['group:staff', 'key:bob'] },
      { tools: ['refund'], to: ['key:support'], when },
    ];
    const { call } = await withSigner({ expose });
    for (const asker of [undefined, person('key:bob', { groups: ['staff'] })])
      expect((await call(asker, 'refund')).error.code).toBe('unknown_tool');
    expect(await call(person('key:ada', { groups: ['leads'] }), 'refund')).toEqual({ for: 'key:ada' });
  });

  test('refuses a statement that is not valid, or that comes from anyone else', async () => {
    const { billing, sign } = await withSigner({ expose: [{ tools: ['refund'], to: ['anyone'] }] });
    const ada = person('key:ada');
    const statusOf = async (key, statement) =>
      (await callerOf(billing, key).send('refund', {}, { [HEADER]: await statement })).status;
    const statuses = await Promise.all([
      statusOf('support', sign(ada)),
      statusOf('bob', sign(ada)),
      statusOf(undefined, sign(ada)),
      statusOf('support', 'nonsense'),
      statusOf('support', sign(ada, { key: (await generateKeyPair('ES256')).privateKey })),
      statusOf('support', sign(ada, { typ: 'tercet-assertion+jwt' })),
      statusOf('support', sign(ada, { aud: 'https://other.example' })),
      statusOf('support', sign(ada, { exp: 1 })),
      statusOf('support', sign(person('key:ada\nkey:boss'))),
    ]);
    expect(statuses).toEqual([200, ...Array(8).fill(403)]);
  });
});
