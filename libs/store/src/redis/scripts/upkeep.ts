import { EXPIRED_LEASE_RETENTION_MS, PRESENCE_LEASE_MS } from '../../timing.js';

export function replicatedKey(namespace: string): string {
  return `${namespace}replicated`;
}

const SWEEP_LIMIT = 500;

/**
 * Removes some expired records, and keeps the store's version and its note of replicas. Takes the highest version that
 * this process has seen, the primary's present and previous replication ids, and how many replicas it has.
 * Returns the time, 1 if more may have expired, the version, and 1 if writes must wait for a replica.
 */
export const SWEEP = String.raw`
allowWritesWhenFull()
local keys = call('ZRANGEBYSCORE', ns .. 'expiry', '-inf', now, 'LIMIT', 0, ${SWEEP_LIMIT})
for _, key in ipairs(keys) do remove(key, call('HGET', ns .. 'record:' .. key, 'indexes')) end
flushIndexes()
for _, id in ipairs(call('ZRANGEBYSCORE', ns .. 'leases', '-inf', now - ${EXPIRED_LEASE_RETENTION_MS})) do
  call('ZREM', ns .. 'leases', id)
  call('HDEL', ns .. 'descriptions', id)
end

-- An emptied store would start again from the first version, while processes go on writing the later one.
local version = tonumber(call('GET', KEYS[1]) or 0)
if version < tonumber(ARGV[2]) then
  version = tonumber(ARGV[2])
  call('SET', KEYS[1], version)
end

-- A replica that is cut off can still be promoted, so a primary that has had one goes on waiting for one.
-- One that has just been promoted itself has had none.
local note = '${replicatedKey('')}'
local replicated = call('GET', ns .. note)
if ARGV[5] ~= '0' then
  if replicated ~= ARGV[3] then call('SET', ns .. note, ARGV[3]) end
  replicated = true
elseif replicated == ARGV[4] then
  call('DEL', ns .. note)
  replicated = false
end
return { now, #keys == ${SWEEP_LIMIT} and 1 or 0, version, replicated and 1 or 0 }
`;

/** WAIT covers only what came before the connection's own last write. This is a write that leaves nothing. */
export const TOUCH = String.raw`
allowWritesWhenFull()
call('SET', KEYS[2], '')
call('DEL', KEYS[2])
`;

/** Renews a lease. Takes an id and, optionally, a description. Returns 0 if it was given none and the server has none. */
export const LEASE = String.raw`
-- Or no process could start on a full server, to free it.
allowWritesWhenFull()
if ARGV[3] then call('HSET', ns .. 'descriptions', ARGV[2], ARGV[3])
elseif call('HEXISTS', ns .. 'descriptions', ARGV[2]) == 0 then return 0 end
call('ZADD', ns .. 'leases', now + ${PRESENCE_LEASE_MS}, ARGV[2])
return 1
`;

/** Takes an id. */
export const REMOVE_LEASE = String.raw`
call('ZREM', ns .. 'leases', ARGV[2])
call('HDEL', ns .. 'descriptions', ARGV[2])
`;

/** Takes a version. */
export const RAISE_FORMAT = String.raw`
if tonumber(call('GET', KEYS[1]) or 0) < tonumber(ARGV[2]) then call('SET', KEYS[1], ARGV[2]) end
`;
