import { randomBytes } from 'node:crypto';
import { beforeEach, describe, expect, jest, test } from '@jest/globals';
import { harness, until } from '../fixtures/harness.js';
import { describeEveryStore } from '../fixtures/index.js';

const AWKWARD = 'a\0b\ud800{c}\n"\\é😀';

describeEveryStore('a store', (newLocation) => {
  const { open } = harness();
  let location, store;
  beforeEach(async () => {
    location = newLocation();
    store = await open(location);
  });

  describe('commit', () => {
    test('keeps what it stored when it is opened again', async () => {
      await store.commit([{ put: AWKWARD, revision: 0, value: { AWKWARD }, append: [AWKWARD, null] }]);
      await store.close();
      const reopened = await open(location);
      expect(await reopened.get(AWKWARD)).toEqual({ revision: 1, value: { AWKWARD } });
      expect(await reopened.log(AWKWARD)).toEqual([AWKWARD, null]);
    });

    test('lets exactly one of many rivals on two connections win', async () => {
      const stores = [store, await open(location)];
      const commits = await Promise.all(
        Array.from({ length: 300 }, (_, rival) =>
          stores[rival % 2].commit([
            { add: 'winners', amount: 1 },
            { put: 'prize', revision: 0, value: rival },
          ]),
        ),
      );
      expect(commits.filter(({ applied }) => applied)).toEqual([{ applied: true, totals: [1] }]);
      expect((await store.get('prize')).value).toBe(commits.findIndex(({ applied }) => applied));
    });

    test('takes a large value, a long log and a large total', async () => {
      const value = 'é"'.repeat(4 << 20);
      const append = Array.from({ length: 10_000 }, (_, entry) => entry);
      const amount = Number.MAX_SAFE_INTEGER - 1;
      const changes = [
        { put: 'big', revision: 0, value, append },
        { add: 'big', amount, max: Infinity },
      ];
      // On a busy machine this much may miss the store's deadline, and be applied or not.
      await until(() => store.commit(changes));
      await until(async () => (await store.get('big')).value === value);
      expect(await store.commit([{ add: 'big', amount: 0 }])).toEqual({ applied: true, totals: [amount] });
      expect(await store.log('big')).toEqual(append);
    });

    test('takes names that are longer than a database can index', async () => {
      const name = randomBytes(6000).toString('base64');
      await store.commit([
        { put: name, revision: 0, value: 1, indexes: { [name]: 'a' } },
        { add: name, amount: 1 },
      ]);
      expect(await store.range(name, { limit: 9 })).toEqual([{ position: 'a', revision: 1, value: 1 }]);
      expect(await store.get(name.slice(0, -1))).toBeUndefined();
    });

    test.each([
      ['twice', [0, 1].map((revision) => ({ put: 'key', revision, value: 1 }))],
      ['whole number', [{ add: 'counter', amount: 0.5 }]],
      ['NaN', [{ put: 'key', revision: 0, value: 1, ttl: NaN }]],
      ['printable ASCII', [{ put: 'key', revision: 0, value: 1, indexes: { all: 'é' } }]],
    ])('refuses a mistake (%s) without harming the commit beside it', async (message, changes) => {
      const beside = store.commit([{ put: 'beside', revision: 0, value: 1 }]);
      await expect(store.commit(changes)).rejects.toThrow(message);
      expect((await beside).applied).toBe(true);
    });

    test('is finished by close, and refused after it', async () => {
      const committing = store.commit([{ put: 'last', revision: 0, value: 1 }]);
      await store.close();
      expect((await committing).applied).toBe(true);
      await expect(store.ping()).rejects.toMatchObject({ code: 'unavailable' });
      expect(store.logged).toEqual([]);
    });
  });

  test('an index of keys lists and counts the records under its prefix, as any other index would', async () => {
    const put = (id) => ({ put: `task/${id}`, revision: 0, value: id, indexes: { 'keys/task/': id } });
    const others = ['task', 'task0', 'tasks/b'].map((key) => ({ put: key, revision: 0, value: 0 }));
    await store.commit([...['a', 'b', 'bc', 'c', 'd'].map(put), ...others]);
    await store.commit([{ remove: 'task/c', revision: 1 }]);
    for (const [range, ids] of [
      [{}, ['a', 'b', 'bc', 'd']],
      [{ above: 'b' }, ['bc', 'd']],
      [{ below: 'd', descending: true }, ['bc', 'b', 'a']],
    ]) {
      const listed = ids.map((id) => ({ position: id, revision: 1, value: id }));
      expect(await store.range('keys/task/', { ...range, limit: 9 })).toEqual(listed);
      expect(await store.count('keys/task/', range)).toBe(ids.length);
    }
  });

  describe('a log', () => {
    /** An entry of this many bytes as JSON. */
    const entryOf = (bytes) => 'é'.repeat(bytes / 2 - 1);

    test('comes in pages that fit the bytes asked for, and that tell the size of what follows', async () => {
      const append = [10, 20, 100_000, 30].map(entryOf);
      await store.commit([{ put: 'key', revision: 0, value: 1, append: append.slice(0, 1) }]);
      await store.commit([{ put: 'key', revision: 1, value: 1, append: append.slice(1) }]);
      for (const [skip, bytes, count, nextBytes] of [
        [0, 29, 1, 20],
        [0, 30, 2, 100_000],
        [2, 99_999, 0, 100_000],
        [2, 100_000, 1, 30],
        [1, Infinity, 3, 0],
        [4, 100, 0, 0],
      ]) {
        const entries = append.slice(skip, skip + count);
        expect(await store.logPage('key', skip, bytes)).toEqual({ entries, nextBytes });
      }
    });

    test('of many large entries is read whole, and lets other requests in between', async () => {
      const append = Array.from({ length: 8 }, (_, place) => entryOf(300_000) + place);
      await until(() => store.commit([{ put: 'key', revision: 0, value: 1, append }]));
      const order = [];
      const reading = store.log('key', 1, 6).finally(() => order.push('log'));
      for (const turn of [1, 2, 3]) await store.get('key').then(() => order.push(turn));
      expect(await reading).toEqual(append.slice(1, 7));
      expect(order).toEqual([1, 2, 3, 'log']);
    });
  });

  describe('update', () => {
    const increment = (count = 0) => ({ value: count + 1 });
    const put = (key, revision, value) => store.commit([{ put: key, revision, value }]);

    test('creates a record, and then changes it, its log and its index entries', async () => {
      const first = await store.update('key', () => ({ value: 1, indexes: { old: 'a' }, append: ['one'] }));
      expect(first).toEqual({ applied: true, stored: { revision: 1, value: 1 }, totals: [] });
      await store.update('key', (count) => ({ ...increment(count), indexes: { new: 'b' }, append: ['two'] }));
      expect(await store.range('new', { limit: 9 })).toEqual([{ position: 'b', revision: 2, value: 2 }]);
      expect(await store.count('old')).toBe(0);
      expect(await store.log('key')).toEqual(['one', 'two']);
    });

    test('gives the record a time to live', async () => {
      expect((await store.update('key', () => ({ value: 1, ttl: 50 }))).applied).toBe(true);
      await until(async () => (await store.get('key')) === undefined);
    });

    test('writes nothing if the change returns nothing or throws', async () => {
      await put('key', 0, 'kept');
      const stored = { revision: 1, value: 'kept' };
      expect(await store.update('key', () => undefined)).toEqual({ applied: false, stored, totals: [] });
      await expect(store.update('key', () => Promise.reject(new Error('No.')))).rejects.toThrow('No.');
      expect(await store.get('key')).toEqual(stored);
    });

    test('calls the change again after a conflict, and commits only its last result', async () => {
      const seen = [];
      const updated = await store.update('key', async (count) => {
        if (seen.push(count) === 1) await put('key', 0, 10);
        return { ...increment(count), append: [count], also: [{ add: 'updates', amount: 1 }] };
      });
      expect(seen).toEqual([undefined, 10]);
      expect(updated).toEqual({ applied: true, stored: { revision: 2, value: 11 }, totals: [1] });
      expect(await store.log('key')).toEqual([10]);
    });

    test('loses none of many updates on two connections', async () => {
      const stores = [store, await open(location)];
      await Promise.all(Array.from({ length: 30 }, (_, rival) => stores[rival % 2].update('key', increment)));
      expect(await store.get('key')).toEqual({ revision: 30, value: 30 });
    });

    test('removes a record with its log and index entries', async () => {
      await store.update('key', () => ({ value: 1, indexes: { all: 'a' }, append: ['one'] }));
      const removed = await store.update('key', () => ({ remove: true, also: [{ add: 'gone', amount: 1 }] }));
      expect(removed).toEqual({ applied: true, stored: undefined, totals: [1] });
      expect([await store.get('key'), await store.log('key')]).toEqual([undefined, []]);
      expect(await store.count('all')).toBe(0);
    });

    test('commits the changes in "also" with it, and starts again if one of them conflicts', async () => {
      let attempts = 0;
      const updated = await store.update('key', async (count) => {
        const revision = (await store.get('other'))?.revision ?? 0;
        if (++attempts === 1) await put('other', 0, 'theirs');
        return { ...increment(count), also: [{ put: 'other', revision, value: 'ours' }] };
      });
      expect([attempts, updated.stored]).toEqual([2, { revision: 1, value: 1 }]);
      expect(await store.get('other')).toEqual({ revision: 2, value: 'ours' });
    });

    test('stops, naming the counter, when one would pass its max', async () => {
      const slot = { add: 'slots', amount: 1, max: 1 };
      const take = () => store.update('key', (count) => ({ ...increment(count), also: [slot] }));
      const stored = { revision: 1, value: 1 };
      expect(await take()).toEqual({ applied: true, stored, totals: [1] });
      const refused = await take();
      expect(refused).toEqual({ applied: false, stored, totals: [], refusedBy: slot });
      expect(refused.refusedBy).toBe(slot);
      expect(await store.get('key')).toEqual(stored);
    });

    test.each([
      ['up to date', { revision: 2, value: 5 }, [5]],
      ['out of date', { revision: 1, value: 4 }, [4, 5]],
      ['wrongly absent', 'absent', [undefined, 5]],
    ])(
      'starts from a lastSeen that is %s, and reads only after a conflict',
      async (_, lastSeen, expected) => {
        await put('key', 0, 4);
        await put('key', 1, 5);
        const reads = jest.spyOn(store, 'get');
        const seen = [];
        const { stored } = await store.update(
          'key',
          (count) => (seen.push(count), increment(count)),
          lastSeen,
        );
        expect([seen, stored]).toEqual([expected, { revision: 3, value: 6 }]);
        expect(reads).toHaveBeenCalledTimes(expected.length - 1);
      },
    );
  });

  describe('expiry', () => {
    test('takes a record with its log and index entries, unless a later put keeps it', async () => {
      const put = (key, revision, ttl) => ({
        put: key,
        revision,
        value: key,
        indexes: { all: key },
        append: [1],
        ttl,
      });
      await store.commit([put('goes', 0, 60_000), put('stays', 0, 60_000)]);
      await store.commit([put('goes', 1, 50), put('stays', 1, undefined)]);
      await until(async () => (await store.count('all')) === 1);
      expect(await store.get('goes')).toBeUndefined();
      expect(await store.log('goes')).toEqual([]);
      expect(await store.range('all', { limit: 9 })).toEqual([
        { position: 'stays', revision: 2, value: 'stays' },
      ]);
    });

    test("counts from a counter's creation, however often it is added to", async () => {
      const add = () => store.commit([{ add: 'window', amount: 1, ttl: 300 }]);
      await add();
      await until(async () => (await add()).totals[0] === 1);
    });
  });

  describe('bus', () => {
    test('brings the messages of applied commits, in order, to this connection and others', async () => {
      const received = [[], [], []];
      await store.subscribe(AWKWARD, (message) => received[0].push(message));
      await store.subscribe(AWKWARD, (message) => received[1].push(message));
      await (await open(location)).subscribe(AWKWARD, (message) => received[2].push(message));
      const messages = ['', ...Array.from({ length: 300 }, (_, number) => `${AWKWARD}${number}`)];
      await store.commit([
        { publish: AWKWARD, message: 'refused' },
        { remove: 'absent', revision: 1 },
      ]);
      await store.commit([{ publish: 'another', message: 'elsewhere' }]);
      await Promise.all(messages.map((message) => store.commit([{ publish: AWKWARD, message }])));
      await until(() => received.every(({ length }) => length >= messages.length));
      expect(received).toEqual([messages, messages, messages]);
    });

    test('brings long messages whole, and equal ones each time', async () => {
      const received = [];
      await store.subscribe('news', (message) => received.push(message));
      const messages = ['😀'.repeat(50_000), 'same', 'same'];
      await Promise.all(messages.map((message) => store.commit([{ publish: 'news', message }])));
      await until(() => received.length >= messages.length);
      expect(received).toEqual(messages);
    });

    test('stops for one listener, and survives one that throws', async () => {
      const received = [];
      (await store.subscribe('news', () => received.push('stopped alone')))();
      const stop = await store.subscribe('news', () => received.push('stopped'));
      await store.subscribe('news', () => JSON.parse('{'));
      await store.subscribe('news', (message) => received.push(message));
      stop();
      await store.commit([{ publish: 'news', message: 'hello' }]);
      await until(() => received.length);
      expect(received).toEqual(['hello']);
      expect(store.logged).toEqual(['error']);
    });
  });

  describe('queue', () => {
    test('delivers by priority and then by age, once for each waiting id', async () => {
      const queue = store.queue('work');
      const jobs = [['last', 9], ['12', 1], ['wait', 0], ['0', 1], ['meta', 0], ['12', 0]]; // prettier-ignore
      for (const [id, priority] of jobs) await queue.enqueue(id, { priority });
      await store.queue('other').enqueue('elsewhere');
      const delivered = [];
      queue.consume(async (id) => void delivered.push(id), 1);
      await until(() => delivered.includes('last'));
      expect(delivered).toEqual(['wait', 'meta', '12', '0', 'last']);
    });

    test("delivers a put's job if the commit says that it enqueued it, which a refused or excessive one never does", async () => {
      const put = (id, revision, maxTotal) =>
        store.commit([
          { put: id, revision, value: 1, job: { queue: 'work', id, priority: 0, maxTotal } },
          { add: 'backlog', amount: 1 },
        ]);
      const commits = [await put('fits', 0, 1), await put('refused', 1, 9), await put('excessive', 0, 1)];
      const isFile = !location.includes('://');
      expect(commits.map(({ isEnqueued = false }) => isEnqueued)).toEqual([isFile, false, false]);
      await store.queue('work').enqueue('last', { priority: 1 });
      const delivered = [];
      store.queue('work').consume(async (id) => void delivered.push(id), 1);
      await until(() => delivered.includes('last'));
      expect(delivered).toEqual(isFile ? ['fits', 'last'] : ['last']);
    });

    test('holds back a delayed id until it is due', async () => {
      const delivered = new Map();
      store.queue('work').consume(async (id) => void delivered.set(id, Date.now()), 5);
      const enqueued = Date.now();
      await store.queue('work').enqueue('never', { delay: 3_600_000 });
      await store.queue('work').enqueue('later', { delay: 300 });
      await until(() => delivered.size);
      expect([...delivered.keys()]).toEqual(['later']);
      expect(delivered.get('later') - enqueued).toBeGreaterThanOrEqual(300);
    });

    test('ignores an id that is being delivered, and takes it again afterwards', async () => {
      const queue = store.queue('work');
      const delivered = [];
      queue.consume(async (id) => {
        if (delivered.push(id) === 1)
          await Promise.all([queue.enqueue('again'), queue.enqueue('next', { priority: 1 })]);
      }, 1);
      await queue.enqueue('again');
      await until(() => delivered.includes('next'));
      await queue.enqueue('again');
      await until(() => delivered.length >= 3);
      expect(delivered).toEqual(['again', 'next', 'again']);
    });

    test("keeps to its concurrency, and leaves the rest to another connection's consumer", async () => {
      const [held, rest] = [[], []];
      const ids = Array.from({ length: 200 }, (_, number) => `id-${number}`);
      store.queue('work').consume((id) => new Promise(() => held.push(id)), 3);
      await Promise.all(ids.map((id) => store.queue('work').enqueue(id)));
      await until(() => held.length >= 3);
      (await open(location)).queue('work').consume(async (id) => void rest.push(id), 100);
      await until(() => held.length + rest.length >= ids.length);
      expect(held).toHaveLength(3);
      expect([...held, ...rest].sort()).toEqual(ids.sort());
    });

    test('takes nothing after stop, which does not wait for a delivery', async () => {
      const [first, second] = [[], []];
      const consumer = store.queue('work').consume((id) => new Promise(() => first.push(id)), 5);
      await store.queue('work').enqueue('before');
      await until(() => first.length);
      await consumer.stop();
      await store.queue('work').enqueue('after');
      store.queue('work').consume(async (id) => void second.push(id), 5);
      await until(() => second.length);
      expect([first, second]).toEqual([['before'], ['after']]);
    });

    test('refuses a name or an id with other characters', async () => {
      expect(() => store.queue('A:b')).toThrow('lower-case');
      await expect(store.queue('work').enqueue('a:b')).rejects.toThrow('letters, digits');
    });
  });

  test('presence lists a process, with its latest description, until it closes', async () => {
    const other = await open(location);
    await other.presence.announce(AWKWARD, { version: 1 });
    await other.presence.announce(AWKWARD, { version: AWKWARD });
    expect(await store.presence.list()).toEqual([AWKWARD]);
    expect(await store.presence.describe(AWKWARD)).toEqual({ version: AWKWARD });
    await other.close();
    expect(await store.presence.list()).toEqual([]);
    expect(await store.presence.describe(AWKWARD)).toBeUndefined();
  });
});
