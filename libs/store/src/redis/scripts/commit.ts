import { FIRST_FORMAT_VERSION } from '../../driver.js';
import { MAX_PACKED_ENTRIES, PACKED_SINCE_VERSION } from './packing.js';

/** Redis cannot measure an entry of a list without copying it, so a record notes the sizes of those past this. */
const LARGE_ENTRY_BYTES = 32 * 1024;

/**
 * Takes a JSON array of commits and a deadline. Returns the time and, unless the deadline has passed, a row for each
 * commit. A full server takes only commits that remove records. For the others the row is its error.
 */
export const COMMIT = String.raw`
if now > tonumber(ARGV[3]) then return { now } end

-- A full or read-only server refuses a script only at its first write, so make one before anything else.
local written = redis.pcall('SETNX', KEYS[1], '${FIRST_FORMAT_VERSION}')
local refusal = type(written) == 'table' and written.err
if refusal then
  if not string.find(refusal, 'OOM', 1, true) then return written end
  allowWritesWhenFull()
end

local function isRemoval(changes)
  local removes = false
  for _, change in ipairs(changes) do
    if change.op == 'put' then return false end
    removes = removes or change.op == 'remove'
  end
  return removes
end

local function isAllowed(change)
  if change.op == 'publish' then return true end
  if change.op == 'add' then
    return not change.max or (call('GET', ns .. 'counter:' .. change.key) or 0) + change.amount <= change.max
  end
  local revision, indexes, expires, isPacked = readRecord(change.key, 'indexes')
  if expired(expires) then
    remove(change.key, indexes)
    revision, indexes, expires = nil
  end
  change.oldIndexes, change.expiring, change.isPacked = indexes or '', expires, isPacked
  return tonumber(revision or 0) == change.revision
end

-- Puts a packed record's log back in a list, for a put that then writes its hash.
local function unpackRecord(key, record)
  local parts, textOf = unpacked(key, call('GET', record))
  call('DEL', record)
  for place = 5, #parts do call('RPUSH', ns .. 'log:' .. key, textOf(place)) end
end

local version

-- Returns false if the record must stay a hash.
local function putPacked(change, record, revision)
  version = version or tonumber(call('GET', KEYS[1]) or 0)
  if version < ${PACKED_SINCE_VERSION} or change.ttl or change.expiring or call('HEXISTS', record, 'sizes') == 1 then
    return false
  end
  local log = ns .. 'log:' .. change.key
  local entries = call('LRANGE', log, 0, ${MAX_PACKED_ENTRIES})
  for _, entry in ipairs(change.append) do entries[#entries + 1] = entry end
  local packed = pack(change.key, revision, change.indexes, change.value, entries)
  if not packed then return false end
  call('SET', record, packed)
  call('DEL', log)
  return true
end

local apply = {}

function apply.put(change)
  local key, record = change.key, ns .. 'record:' .. change.key
  local revision = change.next or change.revision + 1
  if change.isPacked then unpackRecord(key, record) end
  local isPacked = change.isFinished and putPacked(change, record, revision)
  if isPacked or change.isPacked or change.oldIndexes ~= change.indexes then
    bufferEntries(key, change.oldIndexes, change.isPacked, false)
    bufferEntries(key, change.indexes, isPacked, true)
  end
  if isPacked then return end
  call('HSET', record, 'revision', revision, 'value', change.value, 'indexes', change.indexes)
  if change.ttl then
    call('HSET', record, 'expires', now + change.ttl)
    call('ZADD', ns .. 'expiry', now + change.ttl, key)
  elseif change.expiring then
    call('HDEL', record, 'expires')
    call('ZREM', ns .. 'expiry', key)
  end
  for i, entry in ipairs(change.append) do
    if #entry > ${LARGE_ENTRY_BYTES} then
      local place = call('LLEN', ns .. 'log:' .. key) + i - 1
      call('HSET', record, 'sizes', (call('HGET', record, 'sizes') or '') .. place .. '=' .. #entry .. ' ')
    end
  end
  callInChunks('RPUSH', ns .. 'log:' .. key, change.append)
end

function apply.remove(change)
  remove(change.key, change.oldIndexes, change.isPacked)
end

function apply.add(change)
  local counter = ns .. 'counter:' .. change.key
  local total = call('INCRBY', counter, change.amount)
  if total == 0 then call('DEL', counter)
  elseif total == change.amount and change.ttl then call('PEXPIRE', counter, change.ttl) end
  return total
end

function apply.publish(change)
  call('PUBLISH', ARGV[4] .. change.channel, change.message)
end

local function commit(changes)
  if refusal and not isRemoval(changes) then return { refusal } end
  for i, change in ipairs(changes) do
    if not isAllowed(change) then return { i } end
  end
  local row = { 0 }
  for _, change in ipairs(changes) do row[#row + 1] = apply[change.op](change) end
  return row
end

local rows = {}
for i, changes in ipairs(cjson.decode(ARGV[2])) do rows[i] = commit(changes) end
flushIndexes()
return { now, rows }
`;
