/**
 * What every script starts with. Its first argument is the namespace of the keys.
 * A record is a hash of revision, value, indexes and expires. An index entry is its position, NUL and key.
 */
export const PRELUDE = String.raw`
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
