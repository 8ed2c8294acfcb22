import { describeStores } from '#store/fixtures';
import { defineTool } from 'tercet';
import { useServers } from '../../../apps/e2e/src/support/servers.js';
import { callerOf } from '../../../apps/e2e/src/support/caller.js';
import { http } from '../../../apps/e2e/src/support/gateways.js';
import { until } from '../../../apps/e2e/src/support/waiting.js';
import { routesOf, SEARCH, useDirectories } from '../../../apps/e2e/src/support/directories.js';

const open = useDirectories();
const serve = useServers();
const statusesOf = async (requests) => (await Promise.all(requests)).map(({ status }) => status);

describeStores('an entry', (newStore) => {
  test('is seen by every replica, survives a restart, and can be changed only by its owner', async () => {
    const store = newStore();
    const [one, two] = [await open({}, { store }), await open({}, { store })];
    const registered = await routesOf(one, 'alice').declare('finder', {
      '@context': 'https://schema.org/',
      '@type': 'Agent',
      name: 'Finder',
      ttl: 600,
      capabilities: [{ ...SEARCH, '@type': 'Action', output: { hits: ['string'] } }],
    });
    expect(registered.body).toEqual({
      agentId: 'finder',
      ttl: 600,
      expiresAt: expect.any(String),
      actions: ['search'],
    });

    const bob = routesOf(two, 'bob');
    expect(await statusesOf([bob.declare('finder'), bob.heartbeat('finder'), bob.remove('finder')])).toEqual([
      403, 403, 403,
    ]);

    await Promise.all([one.stop(), two.stop()]);
    const alice = routesOf(await open({}, { store }), 'alice');
    expect((await alice.discover({ action: 'search' })).body).toEqual({
      results: [
        {
          agentId: 'finder',
          name: 'Finder',
          action: 'search',
          endpoint: 'http://127.0.0.1/rpc',
          protocol: 'jsonrpc',
          input: { type: 'object', properties: { query: { type: 'string' }, limit: { type: 'integer' } } },
          output: { type: 'object', properties: { hits: { type: 'array', items: { type: 'string' } } } },
          expiresAt: registered.body.expiresAt,
        },
      ],
    });
    expect((await alice.heartbeat('finder')).body.expiresAt > registered.body.expiresAt).toBe(true);

    await alice.declare('finder', { capabilities: [{ action: 'fetch' }] });
    expect([await alice.found({ action: 'search' }), await alice.found({ action: 'fetch' })]).toEqual([
      [],
      ['finder'],
    ]);
  });

  test('disappears when it is removed or its lease runs out, and its id stays reserved', async () => {
    const gateway = await open({}, { store: newStore() });
    const [alice, bob] = [routesOf(gateway, 'alice'), routesOf(gateway, 'bob')];
    expect(await statusesOf([alice.declare('brief', { ttl: 1 }), alice.declare('removed')])).toEqual([
      200, 200,
    ]);
    expect((await alice.remove('removed')).body).toEqual({ agentId: 'removed' });
    await until(async () => (await alice.found()).length === 0);

    for (const id of ['brief', 'removed']) {
      expect(await statusesOf([alice.heartbeat(id), bob.declare(id)])).toEqual([404, 403]);
      expect((await alice.declare(id)).status).toBe(200);
    }
  });

  test('goes to one of those who race for its id, and no race passes the quota', async () => {
    const gateway = await open({ entries: 3 }, { store: newStore() });
    const [alice, bob] = [routesOf(gateway, 'alice'), routesOf(gateway, 'bob')];
    expect((await statusesOf([alice.declare('prize'), bob.declare('prize')])).sort()).toEqual([200, 403]);

    const statuses = await statusesOf(Array.from({ length: 8 }, (_, n) => alice.declare(`many-${n}`)));
    const kept = (await alice.found()).filter((id) => id !== 'prize');
    expect(kept.length).toBeLessThanOrEqual(3);
    expect(statuses.toSorted()).toEqual([...kept.map(() => 200), ...Array(8 - kept.length).fill(429)]);
  });

  test('is found by action or by words, page by page', async () => {
    const alice = routesOf(await open({}, { store: newStore() }), 'alice');
    const ids = ['a', 'a-1', 'a.2', 'ab', 'b', 'b~', 'c'];
    const capabilities = [{ action: 'findOrders', description: 'Looks up purchases on GitHub.' }, SEARCH];
    await Promise.all(ids.map((id) => alice.declare(id, { capabilities })));
    await alice.declare('z', {
      name: 'Wetter',
      description: '天气预报',
      capabilities: [{ action: 'forecast' }],
    });

    const offers = (...actions) => ids.flatMap((id) => actions.map((action) => `${id} ${action}`));
    expect(await alice.everything({ limit: 3 })).toEqual([...offers('findOrders', 'search'), 'z forecast']);
    expect(await alice.everything({ action: 'search', limit: 2 })).toEqual(offers('search'));
    expect(await alice.everything({ q: 'ORDERS github', limit: 1 })).toEqual(offers('findOrders'));
    expect(await alice.found({ q: 'wetter 天气 forecast' })).toEqual(['z']);
    expect(await alice.found({ q: 'purchases', action: 'search' })).toEqual([]);
    expect(await alice.found({ q: 'purchases', agentId: 'a' })).toEqual(['a']);
    expect(await alice.found({ q: '???' })).toEqual([]);
    const cursor = (await alice.discover({ limit: 1 })).body.nextCursor;
    expect((await alice.discover({ q: 'orders', cursor })).body.detail).toMatch(/cursor: .*with "q"/);
  });

  test('is ranked by a sentence, with the tags and examples that it declares or that its card has', async () => {
    const alice = routesOf(await open(), 'alice');
    const capabilities = [
      { action: 'cancel', description: 'Cancels an order for a customer.' },
      { action: 'refund', description: 'Gives customers their money back.', examples: [{ why: 'damaged' }] },
      { action: 'status', description: 'Tells where an order is.', tags: ['tracking'] },
    ];
    await alice.declare('shop', { description: 'Orders.', tags: ['retail'], capabilities });
    const skills = [{ id: 'rhyme', tags: ['poetry'], examples: ['Write me a sonnet'] }];
    const poet = await serve(() => ({ body: { name: 'Poet', url: poet.url, skills } }));
    await alice.register({ url: `${poet.url}/card.json` });

    const best = async (q) => (await alice.discover({ q })).body.results[0];
    for (const [q, action] of [
      ['refund a customer', 'refund'],
      ['where is my order', 'status'],
      ['track it', 'status'],
      ['it came damaged', 'refund'],
      ['cancellations in retail', 'cancel'],
      ['sonnets', 'rhyme'],
    ])
      expect([q, (await best(q)).action]).toEqual([q, action]);
    expect((await alice.everything({ q: 'orders' })).sort()).toEqual(['shop cancel', 'shop status']);
    expect(await alice.found({ q: 'retail' })).toHaveLength(3);
    expect(await best('poetry')).toMatchObject({ tags: ['poetry'], examples: ['Write me a sonnet'] });
  });
});

test('a registrant at the limit may replace and renew, and may not reserve ids without end', async () => {
  const alice = routesOf(await open({ entries: 1 }), 'alice');
  for (let n = 0; n < 9; n++) await alice.declare(`old-${n}`).then(() => alice.remove(`old-${n}`));
  await alice.declare('last');
  expect((await alice.declare('more')).body).toMatchObject({
    status: 429,
    detail: expect.stringContaining('directory.entries'),
  });
  expect([(await alice.declare('last')).status, (await alice.heartbeat('last')).status]).toEqual([200, 200]);

  await alice.remove('last');
  expect((await alice.declare('more')).body.detail).toContain('10 ids in a week');
  expect((await alice.declare('old-0')).status).toBe(200);
});

test('an invalid declaration is refused with the field and the reason', async () => {
  const alice = routesOf(await open({}, { egress: { allow: ['127.0.0.1:80'] } }), 'alice');
  const one = (capability) => ({ capabilities: [{ action: 'search', ...capability }] });
  const cases = [
    [{ agentId: 'two words' }, /agentId: .*without spaces/],
    [{ agentId: 'did:wba:example.com' }, /agentId: a DID may be the id only/],
    [{ endpoint: undefined }, /endpoint: is required/],
    [{ endpoint: 'ftp://127.0.0.1/' }, /endpoint: expected an http/],
    [{ endpoint: 'http://127.0.0.1:81/rpc' }, /endpoint: .*private.*egress\.allow/],
    [{ ttl: 0 }, /ttl: /],
    [{ ttl: 86_401 }, /ttl: expected at most 86400 seconds/],
    [{ capabilities: [] }, /capabilities: /],
    [{ capabilities: [SEARCH, SEARCH] }, /capabilities\[1\]\.action: "search" is declared twice/],
    [one({ action: 'task_list' }), /capabilities\[0\]\.action: the task_\* tools/],
    [one({ input: { query: 'strng' } }), /capabilities\[0\]\.input\.query: .*Did you mean "string"/],
    [
      one({ input: { type: 'object', required: 'query' } }),
      /capabilities\[0\]\.input: .*"required" must be a list/,
    ],
    [one({ input: { $ref: 'other.json' } }), /capabilities\[0\]\.input: .*leaves the schema/],
  ];
  for (const [changes, reason] of cases) {
    expect((await alice.declare('finder', changes)).body).toMatchObject({
      status: 400,
      detail: expect.stringMatching(reason),
    });
  }
  const large = await alice.declare('finder', { description: 'x'.repeat(300_000) });
  expect(large.body).toMatchObject({ status: 413, detail: expect.stringContaining('directory.entrySize') });
  expect(
    await statusesOf([alice.register('{'), alice.register([]), alice.discover({ limit: 'many' })]),
  ).toEqual([400, 400, 400]);
  expect(await alice.found()).toEqual([]);
});

describe('the directory', () => {
  const own = (name) => defineTool({ name, description: 'Of the user.' }, () => 'ran');
  const everything = [{ tools: ['*'], to: ['anyone'] }];
  const methodsFor = async ({ url }, key) => {
    const { methods } = (await http(`${url}/anp/ad.json`, { key })).body.interfaces[0].content;
    return methods.map(({ name }) => name).filter((name) => !name.startsWith('task_'));
  };

  test('is open only as far as its own rules say, whatever expose says', async () => {
    const gateway = await open(
      { registrants: ['key:alice'], readers: ['key:bob'], invoke: [] },
      { modules: [own('ping')], expose: everything },
    );
    const attempts = (key) => {
      const routes = routesOf(gateway, key);
      return statusesOf([routes.declare('finder'), routes.discover(), routes.invoke('finder', 'search')]);
    };
    expect(await attempts('alice')).toEqual([200, 404, 404]);
    expect(await attempts('bob')).toEqual([404, 200, 404]);
    expect(await attempts(undefined)).toEqual([404, 404, 404]);
    expect((await callerOf(gateway, 'fiona').call('discover')).error.code).toBe('unknown_tool');
    expect(await methodsFor(gateway, 'alice')).toEqual(['deregister', 'heartbeat', 'ping', 'register']);
  });

  test("does not exist without settings, and its routes never reach a user's own tool", async () => {
    const gateway = await open({}, { modules: [own('register')], expose: everything, directory: undefined });
    expect((await routesOf(gateway, 'alice').register({})).status).toBe(404);
  });

  test('has its operations as OpenRPC methods, under its rate limit', async () => {
    const gateway = await open({ rateLimit: '1/d' });
    expect(await methodsFor(gateway, 'alice')).toEqual([
      'deregister',
      'discover',
      'heartbeat',
      'invoke',
      'register',
    ]);
    const alice = callerOf(gateway, 'alice');
    await alice.call('register', {
      agentId: 'finder',
      endpoint: 'http://127.0.0.1/',
      capabilities: [SEARCH],
    });
    expect((await alice.call('discover', { action: 'search' })).results).toMatchObject([
      { agentId: 'finder' },
    ]);
    expect((await routesOf(gateway, 'alice').discover()).status).toBe(429);
  });

  test('cannot be opened to anonymous registrants, who could not own anything', async () => {
    await expect(open({ registrants: ['anyone'] })).rejects.toThrow(
      /directory\.registrants\[0\]: a registrant must be/,
    );
  });
});
