import type { Redis } from 'ioredis';
import type { Log } from '#core';
import { FORMAT_VERSION, newerFormatMessage } from '../driver.js';
import { readInfo } from './info.js';
import { formatKey } from './scripts/index.js';
import type { Target } from './target.js';

/** The server is reachable but cannot hold the store. Its message ends with the fix. */
export class UnsuitableServerError extends Error {}

const OVERRIDE = 'or set tasks.allowVolatileStore to accept that';

/** Throws unless the server can hold the store. */
export async function checkServer(redis: Redis, namespace: string): Promise<void> {
  const info = await readInfo(redis);
  // Valkey has the second name.
  if ((info.redis_mode ?? info.server_mode) === 'sentinel') {
    throw new UnsuitableServerError("it is a Sentinel. Use redis+sentinel://host:port/<the primary's name>");
  }
  if (info.role === 'slave')
    throw new UnsuitableServerError('it is a read-only replica. Name its primary instead');

  const version = await redis.get(formatKey(namespace));
  if (Number(version) > FORMAT_VERSION) throw new UnsuitableServerError(newerFormatMessage(Number(version)));
  if (version !== null && !/^[1-9]\d*$/.test(version)) {
    throw new UnsuitableServerError(
      `the keys under ${namespace} are not a Tercet store. Choose another prefix`,
    );
  }
}

/** Throws unless the server says that it keeps what it is given. */
export async function checkDurability(redis: Redis, log: Log): Promise<void> {
  const info = await readInfo(redis);
  // Hosted services often forbid CONFIG, and some leave fields out of INFO.
  const configured = async (name: string) =>
    ((await redis.config('GET', name).catch(() => [])) as string[]).at(1);
  const policy = info.maxmemory_policy ?? (await configured('maxmemory-policy'));
  const appendOnly = info.aof_enabled ?? (await configured('appendonly'));

  if (policy === undefined || appendOnly === undefined) {
    const unknown = policy === undefined ? 'evicts keys' : 'has an append-only file';
    throw new UnsuitableServerError(
      `it does not say whether it ${unknown}, so it may lose tasks. Let this user run CONFIG GET, ${OVERRIDE}`,
    );
  }
  // These policies evict only keys that have a time to live in Redis, which no record has.
  const evictsCounters = policy.startsWith('volatile-');
  if (policy !== 'noeviction' && !evictsCounters) {
    throw new UnsuitableServerError(
      `its maxmemory-policy is ${policy}, so it may evict tasks. Set "maxmemory-policy noeviction", ${OVERRIDE}`,
    );
  }
  if (appendOnly !== '1' && appendOnly !== 'yes') {
    throw new UnsuitableServerError(
      'it has no append-only file, so a restart would lose tasks, and its replicas would copy the loss. ' +
        `Set "appendonly yes", ${OVERRIDE}`,
    );
  }
  if (evictsCounters)
    log.warn(
      `Redis has maxmemory-policy ${policy}. Tasks are safe, but when it is full, rate limits may start afresh.`,
    );
}

/** Says why a first connection failed, and what to do about it. */
export function explainFailure(error: Error, { topology }: Target): string {
  const reason = (error.message || String((error as NodeJS.ErrnoException).code)).replace(/\.$/, '');
  if (error instanceof UnsuitableServerError) return reason;
  if (topology !== 'cluster' && reason.startsWith('MOVED'))
    return 'it is part of a Cluster. Use redis+cluster://';
  if (reason.includes('cluster support disabled')) return 'it is not part of a Cluster. Use redis://';
  if (reason.includes('sentinels are unreachable')) {
    return `${reason}. Check the Sentinels' addresses and credentials, and the primary's name`;
  }
  if (/NOAUTH|WRONGPASS/.test(reason)) return `${reason}. Check the user name and password in the URL`;
  if (reason.includes('NOPERM'))
    return `${reason}. Give this user the permissions that docs/reference/stores.md lists`;
  if (/certificate/i.test(reason)) {
    return `${reason}. Name the server's CA with ?ca=<file>, or the name on its certificate with ?servername=`;
  }
  return `${reason}. Check that Redis is running there, and that the scheme says whether it uses TLS`;
}
