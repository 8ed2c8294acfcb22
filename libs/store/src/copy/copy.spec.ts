import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { harness, until } from '../../fixtures/harness.js';
import {
  describePostgres,
  describeRedis,
  redisCli,
  startPostgres,
  startRedis,
  temporaryFiles,
} from '../../fixtures/index.js';
import { copyStore } from '../index.js';

const AWKWARD = 'a\0b\ud800{c}*\n"\\é😀';
const LOG = [AWKWARD, 'x'.repeat(1_500_000), ...Array.from({ length: 700 }, (_, entry) => entry)];
const HOUR = 3_600_000;

const { open } = harness();
const newFile = temporaryFiles();
const log = { warn() {} };
const copy = (from, to, onProgress = () => {}) =>
  copyStore({ location: from, log }, { location: to, log }, onProgress);

async function fill(location) {
  const store = await open(location);
  await store.raiseFormat();
  const numbered = (n) => ({
    put: `n/${n}`,
    revision: 0,
    value: n,
    indexes: { all: `${1000 + n}` },
    append: [n],
  });
  await store.commit(Array.from({ length: 450 }, (_, n) => ({ ...numbered(n), isFinished: n % 2 === 0 })));
  await store.commit([{ put: AWKWARD, revision: 0, value: 1 }]);
  await until(() =>
    store.commit([{ put: AWKWARD, revision: 1, value: AWKWARD, indexes: { [AWKWARD]: 'a' }, append: LOG }]),
  );
  await store.commit([
    { put: 'expiring', revision: 0, value: 1, ttl: HOUR },
    { add: AWKWARD, amount: Number.MAX_SAFE_INTEGER },
    { add: 'quota', amount: 7, ttl: HOUR },
  ]);
  await store.queue('work').enqueue('second', { priority: 2 });
  await store.queue('work').enqueue('first');
  await store.queue('work').enqueue('later', { delay: HOUR });
  await store.close();
}

async function expectFilled(location) {
  const store = await open(location);
  expect(await store.range(AWKWARD, { limit: 9 })).toEqual([{ position: 'a', revision: 2, value: AWKWARD }]);
  expect(await store.log(AWKWARD)).toEqual(LOG);
  expect([await store.count('all'), await store.log('n/448')]).toEqual([450, [448]]);
  expect(await store.commit([AWKWARD, 'quota'].map((add) => ({ add, amount: 0 })))).toMatchObject({
    totals: [Number.MAX_SAFE_INTEGER, 7],
  });
  const delivered = [];
  store.queue('work').consume(async (id) => void delivered.push(id), 1);
  await until(() => delivered.includes('second'));
  expect(delivered).toEqual(['first', 'second']);
}

describeRedis('a copy', () => {
  describePostgres('', () => {
    let redis, postgres;
    beforeAll(async () => void ([redis, postgres] = await Promise.all([startRedis(), startPostgres()])));
    afterAll(() => Promise.all([redis.stop(), postgres.stop()]));

    test('keeps everything on its way into and out of every kind of store', async () => {
      const stops = [
        redis.url,
        newFile(),
        postgres.url,
        `${redis.url}?prefix=again`,
        `${postgres.url}?schema=again`,
      ];
      await fill(stops[0]);
      for (let i = 1; i < stops.length; i++)
        expect(await copy(stops[i - 1], stops[i])).toEqual({ records: 452, counters: 2, jobs: 3 });
      await expectFilled(stops.at(-1));
      for (const source of stops.slice(0, -1)) await expect(open(source)).rejects.toThrow('has been copied');

      const minutesLeft =
        'round((expires - extract(epoch FROM now()) * 1000) / 600000)::integer * 10 AS minutes';
      for (const table of ['records', 'counters'])
        expect(await postgres.sql(`SELECT ${minutesLeft} FROM again.${table} WHERE expires > 0`)).toEqual([
          { minutes: 60 },
        ]);
      expect(await postgres.sql('SELECT format FROM again.tercet')).toEqual([{ format: 2 }]);
    });

    test('can be made of a source that is too full to be marked', async () => {
      const [from, to] = [`${redis.url}?prefix=full`, newFile()];
      await fill(from);
      await redisCli(redis, 'config', 'set', 'maxmemory', 1);
      expect(await copy(from, to)).toMatchObject({ records: 452, isSourceUnmarked: true });
      await expectFilled(to);
    });
  });
});

test('a copy is refused from an empty store, into one that is not, and while a process runs', async () => {
  const [from, to] = [newFile(), newFile()];
  await expect(copy(from, to)).rejects.toThrow('The source holds nothing');

  const [source, target] = [await open(from), await open(to)];
  await source.commit([{ put: 'key', revision: 0, value: 'source' }]);
  await target.commit([{ put: 'key', revision: 0, value: 'target' }]);
  await expect(copy(from, to)).rejects.toThrow('The target is not empty');
  expect(await target.get('key')).toEqual({ revision: 1, value: 'target' });

  await source.presence.announce('worker', {});
  await expect(copy(from, newFile())).rejects.toThrow('A process is running on the source');
});

test('a copy that was cut off takes no process, and can be made again', async () => {
  const [from, to] = [newFile(), newFile()];
  await fill(from);
  const cutOff = copy(from, to, (stage) => {
    if (stage === 'verifying') throw new Error('Cut off.');
  });
  await expect(cutOff).rejects.toThrow('Cut off.');
  await expect(open(to)).rejects.toThrow('a copy that has not finished');
  await (await open(from)).close();
  await copy(from, to);
  await expectFilled(to);
});

test('a source takes no process once it is copied, and can be copied again', async () => {
  const [from, again] = [newFile(), newFile()];
  await fill(from);
  const first = await copy(from, newFile());
  await expect(open(from)).rejects.toThrow('has been copied to another');
  expect(await copy(from, again)).toEqual(first);
  await expectFilled(again);
});

test('a copy fails if the source changes meanwhile', async () => {
  const from = newFile();
  await fill(from);
  const source = await open(from);
  const change = () => void source.commit([{ put: 'n/0', revision: 1, value: 'changed' }]);
  await expect(copy(from, newFile(), change)).rejects.toThrow('differs from the source in the record "n/0"');
});
