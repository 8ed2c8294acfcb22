import { Queue } from 'bullmq';
import { KEYS_PER_PAGE, type Scanner } from '../copy/scanner.js';
import type { Job } from '../driver.js';
import { JOB_ID_PREFIX } from '../server/consumer.js';
import { Connector } from './connector.js';
import { defineScripts, formatKey } from './scripts/index.js';
import { parseTarget } from './target.js';

export async function openScanner(location: string): Promise<Scanner> {
  const target = parseTarget(location);
  const { namespace } = target;
  const redis = await new Connector(target).connect();
  const run = defineScripts(redis, namespace);
  const read = async (op: 'head' | 'counter', key: string) =>
    ((await run('read', JSON.stringify([{ op, key }]))) as [(string | number | null)[]])[0];

  /** What follows `kind:` in each key. SCAN may give a key more than once. */
  async function* scan(kind: string, pattern = '*'): AsyncIterable<string[]> {
    const start = `${namespace}${kind}:`;
    const seen = new Set<string>();
    for await (const keys of redis.scanStream({ match: start + pattern, count: KEYS_PER_PAGE })) {
      yield (keys as string[])
        .filter((key) => !seen.has(key) && seen.add(key))
        .map((key) => key.slice(start.length));
    }
  }

  async function all<T>(names: AsyncIterable<string[]>, load: (name: string) => Promise<T[]>): Promise<T[]> {
    const loaded: T[][] = [];
    for await (const page of names) loaded.push(...(await Promise.all(page.map(load))));
    return loaded.flat();
  }

  async function jobsOf(queue: string): Promise<Job[]> {
    const options = {
      connection: redis,
      prefix: `${namespace}queue`,
      skipVersionCheck: true,
      skipMetasUpdate: true,
    };
    const jobs = await new Queue(queue, options).getJobs(
      ['active', 'waiting', 'prioritized', 'delayed'],
      0,
      -1,
      true,
    );
    return jobs.map(({ id = '', priority, timestamp, delay }) => ({
      queue,
      id: id.slice(JOB_ID_PREFIX.length),
      priority,
      delay: delay && Math.max(timestamp + delay - Date.now(), 0),
    }));
  }

  return {
    format: async () => Number(await redis.get(formatKey(namespace))),
    keys: () => scan('record'),
    async head(key) {
      const [indexes, expires] = await read('head', key);
      return typeof indexes === 'string' ? { indexes, expires: expires ? Number(expires) : null } : undefined;
    },
    counters: () =>
      all(scan('counter'), async (key) => {
        const [total, expires] = await read('counter', key);
        return total ? [{ key, total: Number(total), expires: expires ? Number(expires) : null }] : [];
      }),
    jobs: () => all(scan('queue', '*:meta'), (name) => jobsOf(name.slice(0, -':meta'.length))),
    close: () => redis.disconnect(),
  };
}
