import type { Redis } from 'ioredis';
import { FORMAT_VERSION } from '../format.js';
import { LAPSED_LEASE_KEPT_MS, PRESENCE_LEASE_MS } from '../timing.js';

const SWEEP_LIMIT = 500;

/** A record is a hash of revision, value, indexes and expires. An index entry is its position, NUL and key. */
const PRELUDE = String.raw`
local call, ns = redis.call, ARGV[1]
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function expired(expires)
  return expires and tonumber(expires) <= now
end

-- The commits of a batch mostly touch the same few indexes, so each is written once, by saveIndexes.
local pending = {}

local function mark(key, indexes, listed)
  local at = 1
  while at <= #indexes do
    local middle = string.find(indexes, '\n', at, true)
    local last = string.find(indexes, '\n', middle + 1, true)
    local index, entry = string.sub(indexes, at, middle - 1), string.sub(indexes, middle + 1, last - 1) .. '\0' .. key
    local entries = pending[index] or {}
    pending[index] = entries
    -- An entry that is taken out and put back, or the reverse, needs no write.
    if entries[entry] == nil then entries[entry] = listed else entries[entry] = nil end
    at = last + 1
  end
end

local function relist(key, before, after)
  if before == after then return end
  mark(key, before, false)
  mark(key, after, true)
end

local function callWithAll(command, key, values)
  for first = 1, #values, 1000 do call(command, key, unpack(values, first, math.min(first + 999, #values))) end
end

local function saveIndexes()
  for index, entries in pairs(pending) do
    local added, removed = {}, {}
    for entry, listed in pairs(entries) do
      if listed then
        added[#added + 1] = '0'
        added[#added + 1] = entry
      else removed[#removed + 1] = entry end
    end
    callWithAll('ZREM', ns .. 'index:' .. index, removed)
    callWithAll('ZADD', ns .. 'index:' .. index, added)
  end
end

local function remove(key, indexes)
  call('UNLINK', ns .. 'record:' .. key, ns .. 'log:' .. key)
  call('ZREM', ns .. 'expiry', key)
  relist(key, indexes or '', '')
end
`;

/** Takes a JSON array of commits and a deadline. Answers with the time and, unless it is late, a row for each. */
const COMMIT = String.raw`
if now > tonumber(ARGV[3]) then return { now } end

-- A server that is full or read-only refuses a script at its first write or not at all.
call('SETNX', KEYS[1], '${FORMAT_VERSION}')

local function holds(step)
  if step.op == 'publish' then return true end
  if step.op == 'add' then
    return not step.max or (call('GET', ns .. 'counter:' .. step.key) or 0) + step.amount <= step.max
  end
  local head = call('HMGET', ns .. 'record:' .. step.key, 'revision', 'indexes', 'expires')
  if expired(head[3]) then
    remove(step.key, head[2])
    head = {}
  end
  step.listed, step.expiring = head[2] or '', head[3]
  return tonumber(head[1] or 0) == step.revision
end

local apply = {}

function apply.put(step)
  local key, record = step.key, ns .. 'record:' .. step.key
  call('HSET', record, 'revision', step.revision + 1, 'value', step.value, 'indexes', step.indexes)
  if step.ttl then
    call('HSET', record, 'expires', now + step.ttl)
    call('ZADD', ns .. 'expiry', now + step.ttl, key)
  elseif step.expiring then
    call('HDEL', record, 'expires')
    call('ZREM', ns .. 'expiry', key)
  end
  relist(key, step.listed, step.indexes)
  callWithAll('RPUSH', ns .. 'log:' .. key, step.append)
end

function apply.remove(step)
  remove(step.key, step.listed)
end

function apply.add(step)
  local counter = ns .. 'counter:' .. step.key
  local total = call('INCRBY', counter, step.amount)
  if total == 0 then call('DEL', counter)
  elseif total == step.amount and step.ttl then call('PEXPIRE', counter, step.ttl) end
  return total
end

function apply.publish(step)
  call('PUBLISH', ARGV[4] .. step.channel, step.message)
end

local function commit(steps)
  for place, step in ipairs(steps) do
    if not holds(step) then return { place } end
  end
  local row = { 0 }
  for _, step in ipairs(steps) do row[#row + 1] = apply[step.op](step) end
  return row
end

local rows = {}
for place, steps in ipairs(cjson.decode(ARGV[2])) do rows[place] = commit(steps) end
saveIndexes()
return { now, rows }
`;

/** Takes a JSON array of queries, and answers with a row for each. It writes nothing. */
const READ = String.raw`
local read = {}

local function lowest(query)
  return query.above and '[' .. query.above .. '\1' or '-'
end

function read.get(query)
  local record = call('HMGET', ns .. 'record:' .. query.key, 'revision', 'value', 'expires')
  if not record[1] or expired(record[3]) then return {} end
  return { record[1], record[2] }
end

function read.log(query)
  if query.limit == 0 or expired(call('HGET', ns .. 'record:' .. query.key, 'expires')) then return {} end
  return call('LRANGE', ns .. 'log:' .. query.key, query.skip, query.skip + query.limit - 1)
end

function read.range(query)
  local command, from, to = 'ZRANGEBYLEX', lowest(query), query.below and '(' .. query.below or '+'
  if query.descending then command, from, to = 'ZREVRANGEBYLEX', to, from end
  local row, wanted = {}, query.limit
  while wanted > 0 do
    local entries = call(command, ns .. 'index:' .. query.index, from, to, 'LIMIT', '0', wanted)
    if #entries == 0 then break end
    for _, entry in ipairs(entries) do
      local split = string.find(entry, '\0', 1, true)
      local record = read.get({ key = string.sub(entry, split + 1) })
      if record[1] then
        local size = #row
        row[size + 1], row[size + 2], row[size + 3] = string.sub(entry, 1, split - 1), record[1], record[2]
        wanted = wanted - 1
      end
    end
    from = '(' .. entries[#entries]
  end
  return row
end

function read.count(query)
  local index = ns .. 'index:' .. query.index
  return { query.above and call('ZLEXCOUNT', index, lowest(query), '+') or call('ZCARD', index) }
end

function read.present(query)
  return call('ZRANGEBYSCORE', ns .. 'leases', now - query.lookback + 1, '+inf')
end

function read.describe(query)
  if tonumber(call('ZSCORE', ns .. 'leases', query.id) or 0) <= now - query.lookback then return {} end
  return { call('HGET', ns .. 'descriptions', query.id) }
end

local rows = {}
for place, query in ipairs(cjson.decode(ARGV[2])) do rows[place] = read[query.op](query) end
return rows
`;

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
