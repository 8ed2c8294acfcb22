import { afterAll, beforeAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { harness } from '../../../fixtures/harness.js';
import { describeRedis, redisCli, startRedis } from '../../../fixtures/index.js';

const ID = '17e7e39b-072c-976e-5a74-a37d38a53e62';
const PIECES = [
  ID,
  '1798878522032',
  '{"at',
  '","state',
  '":"completed',
  '%1',
  '%',
  '\x01',
  '\x04\x05',
  'é😀',
  '-',
  '/',
];

describeRedis('a finished record', () => {
  const { open } = harness();
  let redis;
  beforeAll(async () => void (redis = await startRedis()));
  afterAll(() => redis.stop());
  const kindOf = (prefix, key) => redisCli(redis, 'type', `{${prefix}}:record:${key}`);

  test('reads, changes and goes as any other does, whatever it holds', async () => {
    const store = await open(redis.url);
    const text = fc.array(fc.constantFrom(...PIECES), { maxLength: 4 }).map((pieces) => pieces.join(''));
    const value = fc.oneof(
      text,
      fc.dictionary(fc.constantFrom('at', 'id', 'type', 'state'), text, { noNullPrototype: true }),
    );
    const entries = fc.array(value, { maxLength: 3 });
    const property = fc.asyncProperty(
      fc.oneof(fc.constant(ID), text),
      value,
      entries,
      entries,
      async (name, value, first, second) => {
        const key = `task/${name}`;
        const position = `1798878522032.${ID}`;
        const [index, ofTool] = [`state/completed${name}`, `tool/refund state/completed${name}`];
        const indexes = { ids: ID, [ofTool]: position, [index]: position };
        const read = async () => [await store.range(index, { limit: 9 }), await store.log(key)];
        const listed = (revision) => [{ position, revision, value }];
        await store.commit([{ put: key, revision: 0, value: 0, append: first }]);
        await store.commit([{ put: key, revision: 1, value, indexes, append: second, isFinished: true }]);
        expect(await read()).toEqual([listed(2), [...first, ...second]]);
        await store.commit([
          { put: key, revision: 2, value, indexes, append: first, isFinished: first.length > 1 },
        ]);
        expect(await read()).toEqual([listed(3), [...first, ...second, ...first]]);
        await store.commit([{ remove: key, revision: 3 }]);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 150 });
    expect(await redisCli(redis, 'keys', '{tercet}:*')).toBe('{tercet}:format');
  });

  test('is listed and counted in order among thousands, packed or not, as they come and go', async () => {
    const store = await open(redis.url, { prefix: 'many' });
    const ids = fc.sample(fc.noBias(fc.uuid()), { seed: 1, numRuns: 2400 });
    const records = ids.map((id, n) => ({
      key: n % 7 === 0 ? `other/${n}` : `task/${id}`,
      indexes: { shuffled: id, ordered: `${1000 + n}.${id}` },
      isFinished: n % 11 !== 0,
    }));

    async function expectToList(kept) {
      for (const index of ['shuffled', 'ordered']) {
        const all = records.map(({ indexes }) => indexes[index]);
        const positions = kept.map(({ indexes }) => indexes[index]).sort();
        const bound = fc.option(fc.constantFrom(...all), { nil: undefined });
        const limit = fc.constantFrom(1, 97, 300, 5000);
        const range = fc.record({ above: bound, below: bound, descending: fc.boolean(), limit });
        for (const each of fc.sample(fc.noBias(range), { seed: 1, numRuns: 60 })) {
          const within = positions.filter((position) => !(position <= each.above || position >= each.below));
          expect(await store.count(index, each)).toBe(within.length);
          expect((await store.range(index, each)).map(({ position }) => position)).toEqual(
            (each.descending ? within.reverse() : within).slice(0, each.limit),
          );
        }
      }
    }

    const put = ({ key, ...rest }) => ({ put: key, revision: 0, value: 1, ...rest });
    const remove = (some) => store.commit(some.map(({ key }) => ({ remove: key, revision: 1 })));
    await Promise.all(records.slice(0, 1200).map((record) => store.commit([put(record)])));
    await store.commit(records.slice(1200).map(put));
    await expectToList(records);
    expect(await redisCli(redis, 'object', 'encoding', '{many}:page:ordered\n')).toMatch(/listpack|ziplist/);

    const kept = records.filter((_, n) => n > 500 && (n < 900 || n > 1400) && n % 3 === 0);
    await remove(records.filter((record) => !kept.includes(record)));
    await expectToList(kept);
    await remove(kept);
    expect(await redisCli(redis, 'keys', '{many}:*')).toBe('{many}:format');
  });

  test('is packed only if it is small, and once the store has a version that older releases refuse', async () => {
    await redisCli(redis, 'set', '{old}:format', 1);
    const store = await open(redis.url, { prefix: 'old' });
    const finish = async (key, append) => {
      await store.commit([{ put: key, revision: 0, value: 1, append, isFinished: true }]);
      return kindOf('old', key);
    };
    expect(await finish('before', [1])).toBe('hash');
    await store.raiseFormat();
    expect(await finish('after', [1])).toBe('string');
    expect(await finish('long', Array(40).fill(1))).toBe('hash');
    expect(await finish('large', ['x'.repeat(5000)])).toBe('hash');
  });
});
