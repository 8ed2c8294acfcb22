import { openStore } from '#store';
import { describeStores } from '#store/fixtures';
import { until } from '../../../tools/until.mjs';
import { endOf, positionOf } from './agent.js';
import { rankedPage, RankedSearch, rankTogether } from './ranked-search.js';
import { INDEX, Registry } from './registry.js';
import { directorySettings } from './settings.js';

const settings = directorySettings.parse({});
const alice = { id: 'key:alice', groups: [], scopes: [], claims: {} };

const agentOf = (agentId, description, more) => ({
  ...{
    agentId,
    name: 'Agent',
    registrant: alice,
    ttl: 300,
    endpoint: 'https://a.example',
    protocol: 'jsonrpc',
  },
  capabilities: [{ action: 'run', description, input: {} }],
  ...more,
});

describeStores('a ranked search', (newLocation) => {
  const stores = [];
  afterEach(() => Promise.all(stores.splice(0).map((store) => store.close())));

  /** A process of its own, as far as the search can tell. */
  async function replica(location) {
    const store = await openStore({ location, log: console });
    stores.push(store);
    const warnings = [];
    const search = new RankedSearch(settings, { warn: (fields) => warnings.push(fields) });
    const registry = (tenant) => new Registry(store, settings, tenant);
    const page = (query, tenant) => rankedPage(query, (count) => search.best(registry(tenant), query, count));
    const found = async (q, tenant) =>
      (await page({ q, limit: 20 }, tenant)).results.map(({ agentId }) => agentId);
    return { store, registry, page, found, warnings };
  }

  test('sees at once what another replica registers, replaces and removes, and only in its own tenant', async () => {
    const location = newLocation();
    const [writer, reader] = [await replica(location), await replica(location)];
    await writer.registry().put(agentOf('first', 'Brews tea.'));
    expect([await reader.found('tea'), await reader.found('tea', 'acme')]).toEqual([['first'], []]);

    await writer.registry().put(agentOf('first', 'Brews coffee.'));
    await writer.registry().put(agentOf('second', 'Sells teas.'));
    await writer.registry().renew('second', alice);
    await writer.registry('acme').put(agentOf('theirs', 'Tea.'));
    expect([await reader.found('tea'), await reader.found('coffee')]).toEqual([['second'], ['first']]);
    expect(await reader.found('tea', 'acme')).toEqual(['theirs']);

    await writer.registry().remove('second', alice);
    expect(await reader.found('tea')).toEqual([]);
    await writer.registry().put(agentOf('second', 'Sells teas.'));
    expect(await reader.found('tea')).toEqual(['second']);
  });

  test('fills its pages past entries whose lease has ended, and pages alike on every replica', async () => {
    const location = newLocation();
    const replicas = [await replica(location), await replica(location)];
    const registry = replicas[0].registry();
    const live = ['a', 'b', 'c', 'd', 'e'];
    const dying = Array.from({ length: 10 }, (_, n) => agentOf(`best-${n}`, 'Green tea.'));
    for (const agent of [...live.toReversed().map((id) => agentOf(id, 'Tea.')), ...dying])
      await registry.put(agent);
    for (const { found } of replicas) expect((await found('green tea'))[0]).toBe('best-0');
    for (const agent of dying) await registry.put({ ...agent, ttl: 0.001 });
    await until(async () => !(await registry.get('best-9')));

    const pages = [];
    for (let after; pages.length === 0 || after;) {
      const { results, next } = await replicas[pages.length % 2].page({ q: 'green tea', limit: 2, after });
      pages.push(results.map(({ agentId }) => agentId));
      after = next;
    }
    expect(pages).toEqual([['a', 'b'], ['c', 'd'], ['e']]);
  });

  test('finds, after a while, an entry that an older release has registered', async () => {
    const { store, found } = await replica(newLocation());
    expect(await found('tea')).toEqual([]);
    const value = agentOf('old', 'Tea.');
    await store.commit([
      { put: 'directory/entry/old', revision: 0, value, indexes: { [INDEX.all]: endOf('old') } },
    ]);
    const now = store.now.bind(store);
    store.now = () => now() + 6 * 60_000;
    await until(async () => (await found('tea')).includes('old'));
  });

  test("leaves out a registrant's entries past a limit on their text, and nobody else's", async () => {
    const { registry, found, warnings } = await replica(newLocation());
    const capabilities = Array.from({ length: 1000 }, (_, n) => ({
      action: `a${n}`,
      description: '.'.repeat(1000),
    }));
    for (const name of ['amber', 'beige', 'coral', 'denim'])
      await registry().put(agentOf(name, '', { name, capabilities }));
    await registry().put(agentOf('other', 'Tea.', { registrant: { ...alice, id: 'key:bob' } }));
    expect([(await found('coral'))[0], await found('denim'), await found('tea')]).toEqual([
      'coral',
      [],
      ['other'],
    ]);
    expect(warnings).toEqual([{ registrant: 'key:alice', agentId: 'denim' }]);
  });
});

test("several directories' results are ranked as one list, in which the earlier directory's entry stands", async () => {
  const result = (agentId, description) => ({ agentId, name: 'Agent', action: 'run', description });
  const own = [
    result('weak', 'Tea.'),
    result('unmatched', ''),
    result('both', 'Green paint for a garden shed, and tea.'),
  ];
  const theirs = [result('strong', 'Green tea.'), result('both', 'Green tea, green tea.')];
  const ranked = await rankTogether([own, theirs], 'green tea');
  expect(ranked.map(positionOf)).toEqual(['strong run', 'both run', 'weak run', 'unmatched run']);
  expect(ranked[1]).toBe(own[2]);
});
