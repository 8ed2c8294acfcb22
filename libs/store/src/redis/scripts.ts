import type { Redis } from 'ioredis';
import { LAPSED_LEASE_KEPT_MS, PRESENCE_LEASE_MS } from '../timing.js';
import { COMMIT } from './lua/commit.js';
import { PRELUDE } from './lua/prelude.js';
import { READ } from './lua/read.js';

const SWEEP_LIMIT = 500;

/** Removes some of what has expired, which a full server still allows. Answers with the time, and 1 if more is due. */
const SWEEP = String.raw`
local keys = call('ZRANGEBYSCORE', ns .. 'expiry', '-inf', now, 'LIMIT', 0, ${SWEEP_LIMIT})
for _, key in ipairs(keys) do remove(key, call('HGET', ns .. 'record:' .. key, 'indexes')) end
saveIndexes()
for _, id in ipairs(call('ZRANGEBYSCORE', ns .. 'leases', '-inf', now - ${LAPSED_LEASE_KEPT_MS})) do
  call('ZREM', ns .. 'leases', id)
  call('HDEL', ns .. 'descriptions', id)
end
return { now, #keys == ${SWEEP_LIMIT} and 1 or 0 }
`;

/** Takes an id and perhaps its description. Answers with 0 if the description is needed, as the server has none. */
const LEASE = String.raw`
if ARGV[3] then call('HSET', ns .. 'descriptions', ARGV[2], ARGV[3])
elseif call('HEXISTS', ns .. 'descriptions', ARGV[2]) == 0 then return 0 end
call('ZADD', ns .. 'leases', now + ${PRESENCE_LEASE_MS}, ARGV[2])
return 1
`;

/** Takes an id. */
const WITHDRAW = String.raw`
call('ZREM', ns .. 'leases', ARGV[2])
call('HDEL', ns .. 'descriptions', ARGV[2])
`;

const SCRIPTS = { commit: COMMIT, read: READ, sweep: SWEEP, lease: LEASE, withdraw: WITHDRAW };

export type RunScript = (name: keyof typeof SCRIPTS, ...args: (string | number)[]) => Promise<unknown>;

export function formatKey(namespace: string): string {
  return `${namespace}format`;
}

export function defineScripts(redis: Redis, namespace: string): RunScript {
  for (const [name, body] of Object.entries(SCRIPTS)) {
    redis.defineCommand(`tercet:${name}`, { lua: PRELUDE + body, numberOfKeys: 2 });
  }
  const commands = redis as unknown as Record<
    `tercet:${keyof typeof SCRIPTS}`,
    (...args: unknown[]) => never
  >;
  // Naming a key that never exists makes a Cluster refuse the whole script while the slot is being moved,
  // where it would otherwise stop halfway, at the first key that has gone.
  const keys = [formatKey(namespace), `${namespace}absent`];
  return (name, ...args) => commands[`tercet:${name}`](keys, namespace, args);
}
