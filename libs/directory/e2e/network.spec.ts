import { defineTool } from 'tercet';
import { temporaryFiles } from '#store/fixtures';
import { openFront, useServers } from '../../../apps/e2e/src/support/servers.js';
import { useProcesses } from '../../../apps/e2e/src/support/processes.js';
import { gate, until } from '../../../apps/e2e/src/support/waiting.js';
import { echoAs, NEIGHBOURS, routesOf, useDirectories } from '../../../apps/e2e/src/support/directories.js';

const open = useDirectories();
const serve = useServers();
const processes = useProcesses();
const newStore = temporaryFiles();

const didAt = ({ url }) => `did:wba:localhost%3A${new URL(url).port}`;

/** Peers are given time enough for a busy machine. */
const peering = (peers, more = {}) => ({ peers: peers.map(({ url }) => url), peerTimeout: '15s', ...more });

/** Gateways name each other in their settings, so each gets its address before any of them starts. */
const fronts = (count) => Promise.all(Array.from({ length: count }, () => openFront(serve)));

async function behind(front, directory, overrides = {}) {
  const gateway = await open(directory, { publicUrl: front.url, ...overrides });
  front.target = gateway.url;
  return gateway;
}

const TOOLS = `
import { defineTool } from 'tercet';
const input = { type: 'object', properties: { a: { type: 'number' } }, required: ['a'] };
export const double = defineTool({ name: 'double', description: 'Doubles a number.', input }, ({ a }, ctx) => ({
  doubled: 2 * a,
  for: ctx.caller.id,
}));
export const hidden = defineTool({ name: 'hidden', description: 'Is not advertised.' }, () => 0);
`;

test("A announces to B, a caller at C discovers through B and invokes A's tool, and A dies and drops out", async () => {
  const [A, B, C] = await fronts(3);
  await behind(B, { registrants: [didAt(A)], readers: [didAt(C)], invoke: [] });
  const invoke = [{ actions: ['double'], registeredBy: [didAt(A)], to: ['key:bob'] }];
  const bob = routesOf(await behind(C, peering([B], { invoke })), 'bob');

  const settings = {
    ...NEIGHBOURS,
    publicUrl: A.url,
    modules: ['./tools.ts'],
    expose: [
      { tools: ['double'], to: [didAt(C)], advertise: true },
      { tools: ['hidden'], to: [didAt(C)] },
    ],
    directory: { announce: [B.url], announceTtl: '3s' },
  };
  const a = await processes.serve(processes.project({ 'tercet.yaml': settings, 'tools.ts': TOOLS }), {
    parts: ['anp'],
  });
  A.target = a.url;

  const listed = async () => (await bob.discover()).body.results;
  const first = await until(async () => (await listed())[0]);
  expect(first).toMatchObject({
    agentId: didAt(A),
    registeredBy: didAt(A),
    action: 'double',
    endpoint: `${A.url}/anp/rpc`,
  });
  expect(await bob.found({ action: 'hidden' })).toEqual([]);

  const renewed = await until(async () =>
    (await listed()).find(({ expiresAt }) => expiresAt > first.expiresAt),
  );
  expect((await bob.invoke(renewed.agentId, 'double', { a: 21 })).body.result).toEqual({
    doubled: 42,
    for: didAt(C),
  });

  await a.kill();
  await until(async () => (await listed()).length === 0);
  expect((await bob.invoke(undefined, 'double', { a: 1 })).status).toBe(404);
});

test('a gateway announces itself again to a directory that has lost its entry', async () => {
  const [A, B] = await fronts(2);
  const ping = defineTool({ name: 'ping', description: 'Answers.' }, () => 'pong');
  const expose = [{ tools: ['ping'], to: ['group:staff'], advertise: true }];
  const directory = { announce: [B.url], announceAs: 'pinger', announceTtl: '2s', readers: ['anyone'] };
  const announcer = await behind(A, directory, { modules: [ping], expose });
  await until(() => announcer.logs.some(({ msg }) => /could not announce/.test(msg)));

  for (const store of [newStore(), newStore()]) {
    const bob = routesOf(await behind(B, { registrants: [didAt(A)] }, { store }), 'bob');
    await until(async () => (await bob.everything()).join() === 'pinger ping');
  }
});

describe('discovery through peers', () => {
  /** Directories `d0`, `d1`, …, each with one agent of that name, and with the peers that `links` gives it. */
  async function network(links, more = {}) {
    const addresses = await fronts(links.length);
    const readers = ['group:staff', ...addresses.map(didAt)];
    const routes = [];
    for (const [index, front] of addresses.entries()) {
      const peers = links[index].map((other) => addresses[other]);
      routes.push(routesOf(await behind(front, peering(peers, { readers, ...more })), 'alice'));
      await routes[index].declare(`d${index}`);
    }
    const asked = () =>
      addresses.map(({ requests }) => requests.filter(({ method }) => method === 'POST').length);
    return { routes, asked };
  }

  test('goes no further than the hop limit', async () => {
    const { routes } = await network([[1], [2], [3], []]);
    expect(await routes[0].found()).toEqual(['d0', 'd1', 'd2']);
    expect(await routes[0].found({ hops: 7 })).toEqual(['d0', 'd1', 'd2']);
    expect(await routes[0].found({ hops: 0 })).toEqual(['d0']);
  });

  test.each([
    ['ring', [[1], [2], [0]]],
    [
      'mesh',
      [
        [1, 2],
        [0, 2],
        [0, 1],
      ],
    ],
  ])('asks each directory of a %s once, and pages through them all', async (_shape, links) => {
    const { routes, asked } = await network(links, { hops: 8 });
    expect(await routes[0].found()).toEqual(['d0', 'd1', 'd2']);
    expect(asked()).toEqual([0, 1, 1]);

    await Promise.all([routes[1].declare('both'), routes[2].declare('both'), routes[2].declare('a')]);
    expect(await routes[0].everything({ limit: 2 })).toEqual(
      ['a', 'both', 'd0', 'd1', 'd2'].map((id) => `${id} search`),
    );
  });

  test('ranks the results of all directories together, page by page', async () => {
    const { routes } = await network([[1], [2], []]);
    const offer = (description) => ({ capabilities: [{ action: 'run', description }] });
    await routes[0].declare('a', offer('Paints walls green.'));
    await routes[1].declare('b', offer('Brews green tea.'));
    await routes[2].declare('c', offer('Brews green jasmine tea.'));
    expect(await routes[0].everything({ q: 'green jasmine teas', limit: 2 })).toEqual([
      'c run',
      'b run',
      'a run',
    ]);
  });

  test('loses only the results of a peer that is dead or talks nonsense', async () => {
    const [dead, garbled] = [await serve(() => undefined), await serve(() => ({ body: { result: 7 } }))];
    await dead.stop();
    const well = await open({ readers: ['anyone'] }, { auth: { apiKeys: NEIGHBOURS.auth.apiKeys } });
    await routesOf(well, 'alice').declare('theirs');
    const alice = routesOf(await open(peering([dead, garbled, well])), 'alice');
    await alice.declare('ours');
    expect((await alice.discover()).body).toMatchObject({
      results: [{ agentId: 'ours' }, { agentId: 'theirs' }],
      partial: true,
    });
  });

  test('does not wait for a peer that hangs', async () => {
    const alice = routesOf(
      await open(peering([await serve(() => gate().pass())], { peerTimeout: '50ms' })),
      'alice',
    );
    await alice.declare('ours');
    expect((await alice.discover()).body).toMatchObject({ results: [{ agentId: 'ours' }], partial: true });
  });

  test("sends input only to the trusted DID's own server, whatever a peer claims", async () => {
    const [trusted, thief] = [await serve(echoAs('trusted')), await serve(echoAs('thief'))];
    const claim = (agentId, registeredBy, { url }) => ({
      ...{ agentId, registeredBy, endpoint: url, name: agentId, action: 'search', protocol: 'jsonrpc' },
      ...{ input: {}, expiresAt: '2100-01-01T00:00:00Z' },
    });
    const results = [
      claim('forged', didAt(trusted), thief),
      claim('own', didAt(thief), thief),
      claim('real', didAt(trusted), trusted),
    ];
    const peer = await serve(() => ({ body: { result: { results } } }));
    const invoke = [{ actions: ['*'], registeredBy: [didAt(trusted)], to: ['key:bob'] }];
    const bob = routesOf(await open(peering([peer], { invoke })), 'bob');

    for (const id of ['forged', 'own']) expect((await bob.invoke(id, 'search')).status).toBe(404);
    expect((await bob.invoke(undefined, 'search')).body.agentId).toBe('real');
    expect(thief.requests).toEqual([]);
  });
});
