import { afterEach, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { TercetError } from '#core';
import { harness } from '../../../store/fixtures/harness.js';
import { describeStores } from '../../../store/fixtures/index.js';
import { AuditTrail } from './trail.js';

const stores = harness();
const DAY = 86_400_000;
const log = { warn: () => undefined, error: ({ err }) => expect(err).toBeUndefined() };
const alice = { id: 'key:alice', groups: ['staff'], tenant: 'acme' };
const call = (fields = {}) => ({ event: 'call', outcome: 'ok', caller: alice, tool: 'refund', ...fields });

async function all(trail, query = {}) {
  const { records, cursor } = await trail.search({ limit: 1e6, ...query });
  return cursor ? [...records, ...(await all(trail, { ...query, cursor }))] : records;
}

/** The store, with some of its methods replaced. */
const altered = (store, methods) => Object.assign(Object.create(store), methods);

describeStores('The stored audit trail', (newLocation) => {
  const trails = [];
  afterEach(() => Promise.all(trails.splice(0).map((trail) => trail.close())));
  const trailOn = (store, settings = {}) =>
    trails.at(
      trails.push(new AuditTrail(store, { retention: 30 * DAY, maxSize: 2 ** 26, ...settings }, log)) - 1,
    );

  test('a record reads back whole, and an action belongs to the tenant that was acted on', async () => {
    const trail = trailOn(await stores.open(newLocation()));
    const time = Date.now();
    const staff = { id: 'key:sam', groups: ['platform'] };
    const details = {
      shell: 'mcp',
      address: '10.0.0.7',
      route: 'POST /mcp',
      reason: 'No.',
      requestId: 'r-1',
      taskId: 't-1',
    };
    trail.add(time, call({ ...details, outcome: 'unknown_tool', denied: true, durationMs: 1.234 }));
    trail.add(time + 1, {
      event: 'action',
      outcome: 'retried',
      caller: staff,
      subject: alice,
      address: '10.0.0.8',
    });
    const inAcme = { tenant: 'acme' };
    expect(await all(trail, inAcme)).toEqual([
      {
        time: time + 1,
        event: 'action',
        outcome: 'retried',
        caller: 'key:sam',
        subject: 'key:alice',
        ...inAcme,
      },
      {
        ...{ time, event: 'call', outcome: 'denied', caller: 'key:alice', groups: ['staff'], ...inAcme },
        ...{ tool: 'refund', durationMs: 1.23, ...details },
      },
    ]);
  });

  test('the pages of any search hold exactly the matching records of every process, latest first', async () => {
    const store = await stores.open(newLocation());
    const writers = [trailOn(store), trailOn(store), trailOn(store)];
    const start = Date.now() - DAY;
    const field = {
      caller: fc.constantFrom('key:a', 'key:b', 'jwt:corp/"\n\ud800', 'key:d'),
      tenant: fc.constantFrom('acme', 'globex', null),
      tool: fc.constantFrom('refund', 'search', 'ok'),
      outcome: fc.constantFrom('ok', 'timeout'),
      task: fc.nat(400).map(String),
    };
    const offset = fc.nat(300).map((ms) => start + ms);
    const written = fc
      .sample(fc.record({ ...field, time: offset, event: fc.constantFrom('call', 'call', 'refusal') }), {
        numRuns: 5000,
        seed: 1,
      })
      .sort((a, b) => a.time - b.time)
      .map((record, index) => ({ ...record, request: `r-${index}` }));
    written.forEach(({ time, caller, tenant, request, task, ...rest }, index) =>
      writers[index % 3].add(time, {
        ...rest,
        caller: { id: caller, tenant: tenant ?? undefined, groups: [] },
        requestId: request,
        taskId: task,
      }),
    );
    await Promise.all(writers.map((trail) => trail.flush()));

    const request = fc.nat(5000).map((index) => `r-${index}`);
    const query = fc.oneof(
      fc.record({ ...field, since: offset, until: offset }, { requiredKeys: [] }),
      fc.record({ request }),
    );
    await fc.assert(
      fc.asyncProperty(query, async (wanted) => {
        const { since = 0, until = Infinity, ...equal } = wanted;
        const expected = written.filter(
          (record) =>
            record.time >= since &&
            record.time < until &&
            Object.entries(equal).every(([name, value]) => record[name] === value),
        );
        const found = await all(writers[0], { ...wanted, limit: Math.ceil(expected.length / 3) || 1 });
        expect(found.map(({ requestId }) => requestId).sort()).toEqual(
          expected.map(({ request }) => request).sort(),
        );
        expect(found.map(({ time }) => time)).toEqual(expected.map(({ time }) => time).reverse());
      }),
      { seed: 1, numRuns: 25 },
    );
  });

  test('a search reads few of the segments that lack what it asks for, however many it passes', async () => {
    const store = await stores.open(newLocation());
    let reads = 0;
    const trail = trailOn(altered(store, { get: (key) => (reads++, store.get(key)) }), {
      retention: 900 * DAY,
    });
    for (let age = 420; age > 0; age--) {
      const time = Date.now() - age * 2 * DAY;
      trail.add(time, call({ tool: age === 419 ? 'rare' : 'usual' }));
      trail.add(
        time,
        call({ caller: { ...alice, id: age === 418 ? alice.id : 'key:bob' }, outcome: 'timeout' }),
      );
      if (age % 40 === 0) await trail.flush();
    }
    await trail.flush();
    // Every segment has that caller and that outcome, but only one has them in the same record.
    for (const query of [{ tool: 'rare' }, { caller: alice.id, outcome: 'timeout' }]) {
      reads = 0;
      expect(await all(trail, query)).toHaveLength(1);
      expect(reads).toBeLessThan(5);
    }
  });

  test.each([
    ['the size', { maxSize: 2 ** 20 }, undefined],
    ['a small store', {}, 2 ** 22],
  ])(
    'a flood stays within its share of %s, and pushes out no approval or action of an operator',
    async (_, settings, maxBytes) => {
      const store = await stores.open(newLocation());
      const trail = trailOn(Object.create(store, { maxBytes: { value: maxBytes } }), settings);
      const action = (outcome, shell) => call({ event: 'action', outcome, shell });
      trail.add(Date.now(), action('approved', 'approvals'));
      trail.add(Date.now(), action('canceled', 'admin'));
      const flood = [
        call(),
        action('canceled', 'mcp'),
        call({ event: 'refusal', outcome: 'unauthenticated' }),
      ];
      for (let count = 0; count < 12_000; count++)
        trail.add(Date.now(), { ...flood[count % 3], requestId: String(count).padEnd(150) });

      const kept = await all(trail);
      const summaries = await store.range('audit', { limit: 1000 });
      expect(summaries.reduce((sum, { value }) => sum + value.bytes, 0)).toBeLessThan(2 ** 20);
      expect(kept.filter(({ requestId }) => !requestId).map(({ shell }) => shell)).toEqual([
        'admin',
        'approvals',
      ]);
      expect(await all(trail, { request: '0'.padEnd(150) })).toEqual([]);
      expect(await all(trail, { request: '11997'.padEnd(150) })).toHaveLength(1);
    },
  );

  test('records past retention are not found, and leave the store', async () => {
    const store = await stores.open(newLocation());
    const trail = trailOn(store, { retention: DAY });
    for (const age of [5, 1.5, 0.75]) trail.add(Date.now() - age * DAY, call({ requestId: `${age}` }));
    expect(await all(trail)).toMatchObject([{ requestId: '0.75' }]);
    expect(await store.count('audit')).toBe(1);
  });

  test('a write that is reported as failed, though it was applied, adds no record twice', async () => {
    const store = await stores.open(newLocation());
    let failures = 1;
    const commit = async (changes) => {
      const result = await store.commit(changes);
      if (failures-- > 0) throw new TercetError('unavailable', 'The answer was lost.');
      return result;
    };
    const trail = trailOn(altered(store, { commit }));
    trail.add(Date.now(), call({ requestId: 'first' }));
    await trail.flush();
    trail.add(Date.now(), call({ requestId: 'second' }));
    expect((await all(trail)).map(({ requestId }) => requestId)).toEqual(['second', 'first']);
  });

  test('a long outage costs the oldest calls, and a gap record counts them', async () => {
    const store = await stores.open(newLocation());
    let isDown = true;
    const get = (key) => (isDown ? Promise.reject(new TercetError('unavailable', 'Down.')) : store.get(key));
    const trail = trailOn(altered(store, { get }));
    trail.add(Date.now(), call({ event: 'action', outcome: 'approved' }));
    for (let count = 0; count < 52_000; count++) trail.add(Date.now(), call());
    await trail.flush();
    isDown = false;
    await trail.flush();
    expect(await all(trail, { outcome: 'dropped' })).toMatchObject([{ event: 'gap', dropped: 2000 }]);
    expect([trail.dropped, (await all(trail, { outcome: 'approved' })).length]).toEqual([2000, 1]);
  });
});
