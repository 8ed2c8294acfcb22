import { describeRedis, describeStores, startRedis } from '#store/fixtures';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { http } from '../../../apps/e2e/src/support/gateways.js';
import { useServers } from '../../../apps/e2e/src/support/servers.js';
import { gate, until } from '../../../apps/e2e/src/support/waiting.js';
import { everythingOverHttp } from './fixtures/everything.js';
import { isRunning, nodeRunning, useListeners, useMounting } from './fixtures/hosting.js';
import { shopOverHttp } from './fixtures/shop.js';

const mount = useMounting();
const listen = useListeners();
const serve = useServers();

const OPEN_TO_ALL = { expose: [{ tools: ['*'], to: ['anyone'] }] };
const unruly = nodeRunning('./unruly.mjs');

const add = async (caller, item) => JSON.parse(await caller.call('up_add', { item }));
const pidOf = async (caller) => JSON.parse(await caller.call('up_pids'))[0];

async function openShop(settings = {}, hold = undefined) {
  const shop = shopOverHttp(hold);
  return { ...shop, upstreams: { up: { mcp: (await listen(shop.listener)).url, ...settings } } };
}

describeStores('with two replicas', (newStore) => {
  async function twoReplicas(upstreams) {
    const config = { store: newStore() };
    return [await mount(upstreams, config), await mount(upstreams, config), config];
  }

  test('each caller has one session, which outlives the replicas and is replaced if the server loses it', async () => {
    const { upstreams, sessions } = await openShop();
    const [a, b, config] = await twoReplicas(upstreams);
    await Promise.all([add(a.alice, 1), add(b.alice, 1)]);
    expect([await add(a.alice, 2), await add(b.alice, 3), await add(b.bob, 9)]).toEqual([
      [1, 1, 2],
      [1, 1, 2, 3],
      [9],
    ]);
    await a.stop();
    const c = await mount(upstreams, config);
    expect(await add(c.bob, 8)).toEqual([9, 8]);
    // Two are the replicas' own.
    await until(() => sessions.size === 4);

    sessions.clear();
    expect([await add(b.bob, 1), await add(c.bob, 2)]).toEqual([[1], [1, 2]]);
  });

  test("a load balancer's cookie keeps each session on its node, from either replica and to its end", async () => {
    const nodes = [shopOverHttp(), shopOverHttp(), shopOverHttp()];
    let turn = 0;
    const { url } = await listen((request, response) => {
      const at = /^node=(\d); seen=1$/.exec(request.headers.cookie)?.[1] ?? turn++ % nodes.length;
      response.setHeader('set-cookie', [`node=${at}; Path=/; HttpOnly`, 'old=; Max-Age=0', 'seen=1']);
      return nodes[at].listener(request, response);
    });
    const [a, b] = await twoReplicas({ up: { mcp: url } });
    expect([await add(a.alice, 1), await add(a.bob, 9), await add(b.alice, 2)]).toEqual([[1], [9], [1, 2]]);
    await http(`${b.adminUrl}/api/erase`, { key: 'olga', body: { caller: 'key:bob' } });
    expect(nodes.flatMap(({ sessions }) => [...sessions])).toHaveLength(3);
  });

  test("calls in one session get their own answers, and a question on the other's stream reaches its call", async () => {
    const arrived = [];
    const released = gate();
    const { upstreams } = await openShop({}, (item) => arrived.push(item) && released.reached);
    const [a, b] = await twoReplicas(upstreams);
    expect([await a.alice.call('up_ping'), await b.alice.call('up_ping')]).toEqual(['{}', '{}']);

    const { task_id, questions } = await b.alice.call('up_ask');
    expect(questions.input.message).toBe('Your PIN?');
    await a.alice.call('task_respond', { task_id, answers: { input: { pin: '1' } } });
    expect(JSON.parse((await a.alice.final(task_id)).result).content).toEqual({ pin: '1' });

    const held = [a, a, a, b, b, b].map(({ alice }, item) => alice.call('up_hold', { item }));
    await until(() => arrived.length === 6);
    released.pass();
    expect((await Promise.all(held)).map(Number)).toEqual([0, 1, 2, 3, 4, 5]);
  });

  test("a question that is taken for another replica's call is not reported as canceled when that call ends", async () => {
    const [arrived, released] = [gate(), gate()];
    const { upstreams } = await openShop({}, () => (arrived.pass(), released.reached));
    const [a, b] = await twoReplicas(upstreams);
    // The first replica has the session's stream by the time that its ping is answered.
    await a.alice.call('up_ping');
    const holding = a.alice.call('up_hold', { item: 1 });
    await arrived.reached;
    const asking = b.alice.call('up_ask');
    expect((await holding).state).toBe('input_required');
    released.pass();
    expect((await asking).error.message).toContain('cannot be tied to one call');
  });

  test('sessions are capped across them, end when idle but not while busy, and are erased', async () => {
    const released = gate();
    const settings = { sessions: { max: 2, idle: '1h' } };
    const { upstreams, sessions } = await openShop(settings, () => released.reached);
    const config = { store: newStore(), ...OPEN_TO_ALL };
    const [a, b] = [await mount(upstreams, config), await mount(upstreams, config)];
    await Promise.all([add(a.alice, 1), add(b.bob, 1)]);
    expect((await callerOf(a, 'fiona').call('up_add', { item: 1 })).error).toEqual({
      code: 'quota_exceeded',
      message: expect.stringMatching(/as many sessions as it may have \(2\).*sessions\.max/),
    });

    const erased = await http(`${a.adminUrl}/api/erase`, { key: 'olga', body: { caller: 'key:bob' } });
    expect([erased.body.upstream_records, sessions.size]).toEqual([1, 3]);
    expect(await add(b.bob, 2)).toEqual([2]);

    await Promise.all([a.stop(), b.stop()]);
    const { alice, bob } = await mount({ up: { ...upstreams.up, sessions: { idle: '1s' } } }, config);
    const holding = alice.call('up_hold', { item: 0 });
    await add(bob, 3);
    await until(() => sessions.size === 2);
    released.pass();
    expect([await holding, await add(bob, 4)]).toEqual(['0', [4]]);
  });
});

test('one id in two tenants is two callers, and anonymous calls share nothing and leave nothing', async () => {
  const { upstreams, sessions } = await openShop();
  const proxy = {
    from: ['127.0.0.1'],
    secrets: ['a-secret-that-the-proxy-sends'],
    headers: { tenant: 'X-Tenant' },
  };
  const gateway = await mount(upstreams, { auth: { proxy }, admin: { operators: [] }, ...OPEN_TO_ALL });
  const nobody = callerOf(gateway);
  const adaOf = (tenant) => ({
    call: (name, input) =>
      nobody.call(name, input, {
        'x-proxy-secret': proxy.secrets[0],
        'x-forwarded-user': 'ada',
        'x-tenant': tenant,
      }),
  });
  const carts = [];
  for (const [item, caller] of [adaOf('a'), adaOf('b'), adaOf('a'), nobody, nobody].entries())
    carts.push(await add(caller, item));
  expect(carts).toEqual([[0], [1], [0, 2], [3], [4]]);
  await until(() => sessions.size === 3);
});

test('of callers who come at once, exactly as many as the cap get a session', async () => {
  const keys = Array.from({ length: 24 }, (_, index) => `caller-${index}`);
  const auth = { apiKeys: keys.map((key) => ({ id: key, key, groups: ['staff'] })) };
  const gateway = await mount((await openShop({ sessions: { max: 16 } })).upstreams, {
    auth,
    http: { maxWait: '30s' },
  });
  const answers = await Promise.all(keys.map((key) => callerOf(gateway, key).call('up_add', { item: 1 })));
  expect(answers.map((answer) => answer.error?.code ?? answer).sort()).toEqual([
    ...Array(16).fill('[1]'),
    ...Array(8).fill('quota_exceeded'),
  ]);
});

test('a tenant whose callers come at once leaves room for the next', async () => {
  const keys = Array.from({ length: 8 }, (_, index) => `caller-${index}`);
  const keyOf = (key, tenant) => ({ id: key, key, groups: ['staff'], tenant });
  const gateway = await mount((await openShop({ sessions: { max: 8 } })).upstreams, {
    auth: { apiKeys: [...keys.map((key) => keyOf(key, 'acme')), keyOf('late', 'globex')] },
    admin: { operators: [] },
    http: { maxWait: '30s' },
  });
  const answers = await Promise.all(keys.map((key) => callerOf(gateway, key).call('up_add', { item: 1 })));
  expect(answers.flatMap(({ error }) => error?.message ?? [])).toEqual(
    Array(2).fill(expect.stringContaining('as one tenant may have')),
  );
  expect(await add(callerOf(gateway, 'late'), 2)).toEqual([2]);
});

test('callers past those that a process keeps at hand have their sessions too, and are asked once one has been', async () => {
  const keys = Array.from({ length: 260 }, (_, index) => `caller-${index}`);
  const auth = { apiKeys: keys.map((key) => ({ id: key, key, groups: ['staff'] })) };
  const gateway = await mount((await openShop()).upstreams, { auth });
  const callers = keys.map((key) => callerOf(gateway, key));
  for (const [item, caller] of callers.entries()) await add(caller, item);
  expect(await add(callers[259], 0)).toEqual([259, 0]);
  for (const caller of [callers[0], callers[259]]) {
    const { task_id, questions } = await caller.call('up_ask');
    expect(questions.input.message).toBe('Your PIN?');
    await caller.call('task_respond', { task_id, answers: { input: {} } });
    expect((await caller.final(task_id)).state).toBe('completed');
  }
});

test('with "isolation: shared", all callers have one session', async () => {
  const { alice, bob } = await mount((await openShop({ isolation: 'shared' })).upstreams);
  expect([await add(alice, 1), await add(bob, 2)]).toEqual([[1], [1, 2]]);
});

test('each caller of an HTTP+SSE server has a stream of their own', async () => {
  const everything = everythingOverHttp();
  const { alice, bob } = await mount({ up: { mcp: `${(await listen(everything.listener)).url}/sse` } });
  const toggle = async (caller) => /^\w+/.exec(await caller.call('up_toggle-simulated-logging'))[0];
  const states = [await toggle(alice), await toggle(bob), await toggle(alice), await toggle(bob)];
  expect(states).toEqual(['Started', 'Started', 'Stopped', 'Stopped']);
  everything.close();
});

test("each caller has a child of their own, whose open question is in nobody's way", async () => {
  const { alice, bob, stop } = await mount({ up: unruly });
  const pids = [await pidOf(alice), await pidOf(bob), await pidOf(alice)];
  expect(pids.map((pid) => pids.indexOf(pid))).toEqual([0, 1, 0]);
  for (const caller of [alice, bob, alice])
    expect((await caller.call('up_ask')).questions.input.message).toBe('Your PIN?');
  await stop();
  expect(pids.some(isRunning)).toBe(false);
});

test("children are capped, anonymous callers get only a share, and an idle one's place is freed", async () => {
  const gateway = await mount({ up: { ...unruly, sessions: { max: 2, idle: '500ms' } } }, OPEN_TO_ALL);
  const { alice, bob } = gateway;
  const nobody = callerOf(gateway);
  const first = await pidOf(nobody);
  await until(() => !isRunning(first));
  await nobody.call('up_ask');
  expect((await nobody.call('up_pids')).error.message).toContain('as anonymous callers may have');

  const { task_id } = await alice.call('up_ask');
  expect((await bob.call('up_pids')).error.code).toBe('quota_exceeded');
  await alice.call('task_cancel', { task_id });
  await until(() => pidOf(bob));
});

describeRedis('on Redis', () => {
  test('acting as the caller without a public URL or secrets stops the start', async () => {
    const redis = await startRedis();
    const up = { mcp: 'http://127.0.0.1:1', identity: 'assertion' };
    await expect(mount({ up }, { store: redis.url }).finally(() => redis.stop())).rejects.toThrow(
      /set "publicUrl".*set "secrets"/s,
    );
  });

  test('a command that does not state its isolation stops the start', async () => {
    const redis = await startRedis();
    await expect(mount({ up: unruly }, { store: redis.url }).finally(() => redis.stop())).rejects.toThrow(
      /"up" must state its "isolation".*behind HTTP/,
    );
  });
});

/** A server of 2026-07-28 with two tools, whose calls `answer` may take over. */
function statelessServer(answer) {
  return serve(({ body }) => {
    const { id, method, params } = JSON.parse(body);
    const result = {
      'server/discover': { supportedVersions: ['2026-07-28'], capabilities: { tools: {} } },
      'tools/list': { tools: [{ name: 'pay' }, { name: 'look' }] },
      'tools/call': { content: [{ type: 'text', text: 'Done.' }] },
    }[method];
    return params.arguments?.fail ? answer() : { body: { jsonrpc: '2.0', id, result } };
  });
}

test("one caller's failures shut out only their own calls to that tool, and a stateless server gets no handshakes", async () => {
  const server = await statelessServer(() => undefined);
  const { alice, bob } = await mount({ up: { mcp: server.url, sessions: { max: 1 } } });
  for (let call = 0; call < 5; call++) await alice.call('up_pay', { fail: true });
  expect((await alice.call('up_pay')).error.message).toContain('it was not called');
  expect([await alice.call('up_look'), await bob.call('up_pay')]).toEqual(['Done.', 'Done.']);
  expect(server.requests.filter(({ body }) => body.includes('server/discover'))).toHaveLength(1);
});

test('a 429 is passed on with its Retry-After, which holds back only that caller of that tool', async () => {
  const server = await statelessServer(() => ({ status: 429, headers: { 'retry-after': '120' }, body: {} }));
  const { alice, bob } = await mount({ up: { mcp: server.url } });
  const { status, headers, body } = await alice.send('up_pay', { fail: true });
  expect([status, headers.get('retry-after'), body.error.data.code]).toEqual([429, '120', 'rate_limited']);
  expect((await alice.call('up_pay')).error.message).toMatch(/too many requests. Try again in \d+ s/);
  expect([await alice.call('up_look'), await bob.call('up_pay')]).toEqual(['Done.', 'Done.']);
});

const rpcError = (message) => JSON.stringify({ jsonrpc: '2.0', id: null, error: { code: -32000, message } });

test.each([
  [400, 'That session is not one of ours.', [2]],
  [400, rpcError('Server not initialized'), [2]],
  [401, rpcError('Your session is gone.'), [2]],
  [503, rpcError('Unknown session.'), [2]],
  [401, rpcError('Wrong key.'), 'tool_unavailable'],
  [401, '<p>Sign in to start a session.</p>'.repeat(6), 'tool_unavailable'],
  [503, rpcError('The session could not be saved.'), 'outcome_unknown'],
  [503, '<html>Unknown session.</html>', 'outcome_unknown'],
])(
  'a call that gets %i with %s goes to a new session only if that says that its own is lost',
  async (status, body, expected) => {
    const { listener, sessions } = shopOverHttp();
    const { url } = await listen((request, response) => {
      const id = request.headers['mcp-session-id'];
      return id && !sessions.has(id) ? response.writeHead(status).end(body) : listener(request, response);
    });
    const { alice } = await mount({ up: { mcp: url } });
    await add(alice, 1);
    sessions.clear();
    const answer = await alice.call('up_add', { item: 2 });
    expect(answer.error?.code ?? JSON.parse(answer)).toEqual(expected);
  },
);
