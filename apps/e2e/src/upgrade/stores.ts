// Stores as text. None of this uses Tercet's own code, so a change to that code cannot change what is loaded.
import { join } from 'node:path';
import { Redis } from 'ioredis';
import Database from 'libsql';
import pg from 'pg';
import { startRedis } from '../../../../libs/store/fixtures/redis-server.js';

/** The SQL that rebuilds a file. */
function dumpSqlite(path) {
  const database = new Database(path);
  const rows = (sql) => database.prepare(sql).raw().all();
  const pragmas = ['journal_mode', 'application_id', 'user_version'].map(
    (name) => `PRAGMA ${name} = ${rows(`PRAGMA ${name}`)}`,
  );
  const schema = rows("SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite_%'").flat();
  // Inserting rows fills sqlite_sequence, which is then replaced with what it held.
  const tables = rows(
    "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name = 'sqlite_sequence'",
  );
  const inserts = tables.flatMap(([table]) => {
    const columns = rows(`SELECT name FROM pragma_table_info('${table}')`).map(
      ([name]) => `quote("${name}")`,
    );
    return [
      ...(table === 'sqlite_sequence' ? ['DELETE FROM sqlite_sequence'] : []),
      ...rows(`SELECT ${columns} FROM ${table}`).map((values) => `INSERT INTO ${table} VALUES (${values})`),
    ];
  });
  database.close();
  return [...pragmas, 'BEGIN', ...schema, ...inserts, 'COMMIT'].map((sql) => `${sql};\n`).join('');
}

function loadSqlite(path, dump) {
  const database = new Database(path);
  database.exec(dump);
  database.close();
}

/** For each type of key, the commands that rebuild one. All are in Redis 6.2. */
const REBUILD = {
  string: async (redis, key) => [['SET', key, await redis.get(key)]],
  list: async (redis, key) => (await redis.lrange(key, 0, -1)).map((item) => ['RPUSH', key, item]),
  set: async (redis, key) => [['SADD', key, ...(await redis.smembers(key))]],
  hash: async (redis, key) => [['HSET', key, ...Object.entries(await redis.hgetall(key)).flat()]],
  stream: async (redis, key) =>
    (await redis.xrange(key, '-', '+')).map(([id, fields]) => ['XADD', key, id, ...fields]),
  zset: async (redis, key) => {
    const members = await redis.zrange(key, 0, -1);
    return Promise.all(members.map(async (member) => ['ZADD', key, await redis.zscore(key, member), member]));
  },
};

/** The commands that rebuild every key, BullMQ's included, as one JSON array on each line. */
async function dumpRedis(url) {
  const redis = new Redis(url, { protocol: 2 });
  const commands = [];
  for (const key of (await redis.keys('*')).sort()) {
    const [type, ttl] = await Promise.all([redis.type(key), redis.pttl(key)]);
    if (type === 'none') continue;
    commands.push(...(await REBUILD[type](redis, key)));
    if (ttl >= 0) commands.push(['PEXPIREAT', key, Date.now() + ttl]);
  }
  redis.disconnect();
  return toJsonLines(commands);
}

async function loadRedis(url, dump) {
  const redis = new Redis(url, { protocol: 2 });
  try {
    for (const command of fromJsonLines(dump)) await redis.call(...command);
  } finally {
    redis.disconnect();
  }
}

/** Every row of the store's schema, one on each line. It is for searching, and cannot be loaded. */
async function dumpPostgres(location) {
  const schema = new URL(location).searchParams.get('schema') ?? 'tercet';
  const client = new pg.Client(location);
  await client.connect();
  const query = async (text, values) => (await client.query({ text, values, rowMode: 'array' })).rows.flat();
  const lines = [];
  for (const table of await query('SELECT tablename FROM pg_tables WHERE schemaname = $1', [schema]))
    lines.push(...(await query(`SELECT to_json(t)::text FROM "${schema}"."${table}" t`)));
  await client.end();
  return lines.join('\n');
}

/** All that a store of any kind holds, as text. */
export function dumpStore(location) {
  if (!URL.canParse(location)) return dumpSqlite(location);
  return location.startsWith('postgres') ? dumpPostgres(location) : dumpRedis(location);
}

export const toJsonLines = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join('');

export const fromJsonLines = (text) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

async function startRedisStore() {
  const { url, stop } = await startRedis();
  return { location: url, stop };
}

/** For each kind of store: its fixture's file, the server that it needs, and how to start, save and load one. */
export const STORES = {
  sqlite: {
    file: 'sqlite.sql',
    start: (folder) => ({ location: join(folder, 'state.db') }),
    dump: dumpSqlite,
    load: loadSqlite,
  },
  redis: {
    file: 'redis.jsonl',
    program: 'redis-server',
    start: startRedisStore,
    dump: dumpRedis,
    load: loadRedis,
  },
};
