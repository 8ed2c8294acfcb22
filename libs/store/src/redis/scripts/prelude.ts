import { INDEXES } from './indexes.js';
import { PACKING } from './packing.js';

/**
 * Prepended to every script, whose first argument is the namespace of the keys.
 * A record is a hash of revision, value, indexes, expires and sizes, unless it is packed (see packing.ts).
 */
export const PRELUDE = String.raw`
local call, ns = redis.call, ARGV[1]
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function expired(expires)
  return expires and tonumber(expires) <= now
end

-- A full server refuses only a script's first write, and never a deletion.
local function allowWritesWhenFull()
  call('DEL', KEYS[2])
end

local function callInChunks(command, key, values)
  local sum = 0
  for first = 1, #values, 1000 do sum = sum + call(command, key, unpack(values, first, math.min(first + 999, #values))) end
  return sum
end
${PACKING}${INDEXES}
-- Returns a record's revision, one of its fields ('value' or 'indexes'), when it expires, and whether it is packed.
local function readRecord(key, field)
  local record = ns .. 'record:' .. key
  local kind = call('TYPE', record).ok
  if kind == 'none' then return end
  if kind == 'hash' then return unpack(call('HMGET', record, 'revision', field, 'expires')) end
  local parts, textOf = unpacked(key, call('GET', record))
  return parts[1], textOf(field == 'indexes' and 3 or 4), false, true
end

local function remove(key, indexes, isPacked)
  call('UNLINK', ns .. 'record:' .. key, ns .. 'log:' .. key)
  call('ZREM', ns .. 'expiry', key)
  bufferEntries(key, indexes or '', isPacked, false)
end
`;
