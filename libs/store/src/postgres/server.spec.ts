import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { storedSecret } from '#core';
import { describeWith } from '../../../../tools/programs.mjs';
import { harness, until, useEverything } from '../../fixtures/harness.js';
import { describePostgres, startPgBouncer, startPostgres } from '../../fixtures/index.js';
import { promoteStandby, startSynchronousStandby, temporaryFiles } from '../../fixtures/index.js';

const UNAVAILABLE = { code: 'unavailable' };
const urlOf = (...servers) =>
  `postgres://postgres@${servers.map(({ port }) => `127.0.0.1:${port}`)}/postgres`;
const put = (key, value = 1) => ({ put: key, revision: 0, value });

describePostgres('a PostgreSQL server', () => {
  const { open, stopLater } = harness();
  const newFile = temporaryFiles();
  let server, certificate;
  const as = (role) => server.url.replace('//postgres', `//${role}`);
  const show = async (name) => (await server.sql(`SHOW ${name}`))[0][name];
  async function set(name, value) {
    await server.sql(`ALTER SYSTEM SET ${name} = ${value}`);
    await server.sql('SELECT pg_reload_conf()');
    await until(async () => (await show(name)) === value);
  }

  beforeAll(async () => {
    certificate = newFile();
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=db -keyout -';
    const names = ['-addext', 'subjectAltName=IP:127.0.0.1'];
    const key = execFileSync('openssl', [...request.split(' '), ...names, '-out', certificate], {
      stdio: 'pipe',
    });
    const rules = [
      'hostnossl all secure all reject',
      'host all guarded all scram-sha-256',
      'host all all all trust',
    ];
    server = await startPostgres({
      settings: { ssl: 'on' },
      files: { 'server.key': key, 'server.crt': readFileSync(certificate), 'pg_hba.conf': rules.join('\n') },
    });
    await server.sql(`REVOKE TEMP ON DATABASE postgres FROM PUBLIC; CREATE USER modest; CREATE USER secure SUPERUSER;
      CREATE USER guarded PASSWORD 'right'; CREATE SCHEMA modest AUTHORIZATION modest`);
  });
  afterAll(() => server.stop());

  test('is set up by processes that start together, with a role that only owns a schema', async () => {
    const stores = await Promise.all([1, 2, 3, 4].map(() => open(`${as('modest')}?schema=modest`)));
    await useEverything(stores[0]);
    expect(stores.flatMap(({ logged }) => logged)).toEqual([]);
    expect(await server.sql("SELECT FROM pg_class WHERE relnamespace = 'public'::regnamespace")).toEqual([]);
  });

  test('is refused, with the fix named, where it cannot hold the store', async () => {
    await expect(open(as('modest'))).rejects.toThrow('CREATE SCHEMA tercet AUTHORIZATION');
    await expect(open(as('guarded:wrong'))).rejects.toThrow('Check the user name and password');
    await expect(open(`${server.url}_absent`)).rejects.toThrow('Create it');

    await server.sql('CREATE SCHEMA shop; CREATE TABLE shop.records ()');
    await expect(open(`${server.url}?schema=shop`)).rejects.toThrow("tables that are not Tercet's");

    await (await open(`${server.url}?schema=newer`)).raiseFormat();
    await server.sql('UPDATE newer.tercet SET format = format + 1');
    await expect(open(`${server.url}?schema=newer`)).rejects.toThrow('Upgrade Tercet');
  });

  test('is refused without fsync, and warned of without autovacuum', async () => {
    await set('fsync', 'off');
    await set('autovacuum', 'off');
    await expect(open(server.url)).rejects.toThrow('fsync = off');
    expect((await open(server.url, { allowVolatile: true })).logged).toEqual(['warn']);
    await set('fsync', 'on');
    await set('autovacuum', 'on');
  });

  test('is reached over TLS only if its certificate is trusted, or the URL says not to check', async () => {
    const secure = as('secure');
    await expect(open(secure)).rejects.toThrow('Add ?sslmode=verify-full');
    await expect(open(`${secure}?sslmode=require`)).rejects.toThrow('sslrootcert=');
    await useEverything(await open(`${secure}?sslrootcert=${certificate}`));
    await open(`${secure}?sslmode=no-verify`);

    const byOtherName = `${secure.replace('127.0.0.1', 'localhost')}?sslrootcert=${certificate}`;
    await expect(open(byOtherName)).rejects.toThrow('name that is on its certificate');
    await open(`${byOtherName}&sslmode=verify-ca`);
  });

  test('refuses a position that it cannot index, without harming the commit beside it', async () => {
    const store = await open(`${server.url}?schema=long`);
    const at = (length) => ({
      ...put(`${length}`),
      indexes: { all: randomBytes(length).toString('base64').slice(0, length) },
    });
    const beside = store.commit([at(2640)]);
    await expect(store.commit([at(3000)])).rejects.toThrow('longer than 2640');
    expect((await beside).applied).toBe(true);
  });

  test('reads few rows for each write and job in a burst, though its tables were last seen nearly empty', async () => {
    const store = await open(`${server.url}?schema=burst`);
    const write = (n, revision) =>
      store.commit([{ ...put(`${n}`), revision, indexes: { all: `${revision}.${n}` } }]);
    await Promise.all([write('first', 0), store.queue('work').enqueue('first')]);
    await server.sql('VACUUM ANALYZE burst.records, burst.entries, burst.job');

    const numbers = Array.from({ length: 2000 }, (_, n) => n);
    for (const revision of [0, 1]) await Promise.all(numbers.map((n) => write(n, revision)));
    await Promise.all(numbers.map((n) => store.queue('work').enqueue(`${n}`)));
    let delivered = 0;
    store.queue('work').consume(async () => void delivered++, 1);
    await until(() => delivered >= 200);
    await store.close();

    const tables =
      "FROM pg_stat_user_tables WHERE schemaname = 'burst' AND relname IN ('records', 'entries', 'job')";
    const totals = `SELECT sum(n_tup_del)::integer AS deleted, sum(idx_tup_fetch + seq_tup_read)::integer AS read ${tables}`;
    // A connection reports its counts as it ends.
    const { read } = await until(async () =>
      (await server.sql(totals)).find(({ deleted }) => deleted >= 2199),
    );
    expect(read).toBeLessThan(100_000);
  });

  test('notices when its schema is dropped, and makes it again with its version and secrets', async () => {
    const store = await open(`${server.url}?schema=dropped`);
    await store.raiseFormat();
    await store.losses.watch();
    const works = await useEverything(store);
    const secret = await storedSecret(store, 'salt');
    await until(() => server.sql('DROP SCHEMA dropped CASCADE'));
    await until(async () => store.losses.lastAt && (await store.get('secret/salt'))?.value === secret);
    await works();
    expect(await server.sql('SELECT format FROM dropped.tercet')).toEqual([{ format: 2 }]);
  });

  describeWith('pgbouncer')('behind PgBouncer', () => {
    test('works with session pooling', async () => {
      await useEverything(
        await open(`${(await stopLater(startPgBouncer(server, 'session'))).url}?schema=pooled`),
      );
    });

    test('is refused with transaction pooling', async () => {
      const pooler = await stopLater(startPgBouncer(server, 'transaction'));
      await expect(open(pooler.url)).rejects.toThrow('set pool_mode = session');
    });
  });

  test('never applies a commit that was refused while it was frozen, and serves again after a crash', async () => {
    const store = await open(`${server.url}?schema=outages`);
    const works = await useEverything(store);
    server.signal('SIGSTOP');
    await expect(store.commit([put('late')])).rejects.toMatchObject(UNAVAILABLE);
    server.signal('SIGCONT');
    await works();

    await until(() => store.commit([put('kept')]));
    await server.restart();
    await works();
    expect([await store.get('late'), await store.get('kept')]).toEqual([
      undefined,
      { revision: 1, value: 1 },
    ]);
  });
});

describePostgres('a PostgreSQL primary with a standby', () => {
  const { open, stopLater } = harness();

  test('acknowledges only what a synchronous one has, whatever its default, and carries on once that is promoted', async () => {
    const primary = await stopLater(startPostgres({ settings: { synchronous_commit: 'local' } }));
    const standby = await stopLater(startSynchronousStandby(primary));
    await expect(open(standby.url)).rejects.toThrow('it is a standby');
    const store = await open(urlOf(standby, primary));
    const works = await useEverything(store);
    await store.commit([put('confirmed')]);

    await standby.kill();
    // A canceled wait leaves the commit on the primary alone, where a second attempt then finds it.
    const cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    const attempt = () => store.commit([put('unconfirmed')]).catch(({ code }) => code);
    const first = attempt();
    await until(async () => (await primary.sql(cancel)).length);
    expect(await first).toBe('unavailable');
    await until(() => store.get('confirmed'));
    expect(await attempt()).toBe('unavailable');

    await primary.kill();
    await standby.restart();
    await promoteStandby(standby);
    await works();
    expect(await store.get('confirmed')).toEqual({ revision: 1, value: 1 });
  });

  test('is warned of if the standby is asynchronous, and what its promotion loses is noticed', async () => {
    const primary = await stopLater(startPostgres());
    const replica = await stopLater(startPostgres({ standbyOf: primary }));
    await until(async () => (await primary.sql('SELECT FROM pg_stat_replication')).length);
    const store = await open(urlOf(primary, replica));
    expect(store.logged).toEqual(['warn']);
    await store.losses.watch();
    await store.commit([put('replicated')]);
    await until(async () => (await replica.sql('SELECT FROM tercet.records')).length);

    await replica.kill();
    await store.commit([put('lost')]);
    await primary.kill();
    await replica.restart();
    await promoteStandby(replica);
    await until(() => store.losses.lastAt);
    expect(await store.get('lost')).toBeUndefined();
  });
});

describePostgres('a PostgreSQL server whose files cannot grow', () => {
  const { open, stopLater } = harness();

  test('removes records even beside commits that it refuses, and then has room again', async () => {
    const server = await stopLater(startPostgres({ fileLimit: 2048, settings: { autovacuum_naptime: 1 } }));
    const store = await open(server.url);
    const large = (key) => store.commit([put(key, randomBytes(150_000).toString('base64'))]);
    const keys = [];
    while (await large(`${keys.length}`).catch(() => false)) keys.push(`${keys.length}`);

    const removals = keys.map((key) => store.commit([{ remove: key, revision: 1 }]));
    await expect(large('beside')).rejects.toMatchObject(UNAVAILABLE);
    expect(await Promise.all(removals)).toEqual(keys.map(() => ({ applied: true, totals: [] })));
    await until(() => large('afterwards'));
  });
});
