// An index has two parts. The entries of records that are hashes are in one sorted set, `index:<name>`, as in version 1.
// Those of packed records are in pages: sorted sets so small that Redis keeps each in one block of memory, where an entry
// takes 60 bytes in place of 150. A page holds the entries from its start up to the next page's.
// The first page starts at the empty string. `pages:<name>` lists the starts of the others, and `paged:<name>` counts
// their entries, so a small index is a single key.

/** The default of `zset-max-listpack-entries`. */
const MAX_PAGE_SIZE = 128;
/** What a split leaves in a page. Most entries come in order, so most pages stay at this size, which just fills 5 kB. */
const SPLIT_PAGE_SIZE = 92;

/** That of a UUID. */
const ID_LENGTH = 36;

/**
 * An entry is its position, NUL and its record's key. In a page, a task whose id ends its position has only the
 * position, as Redis keeps a set in one block only while its members are within 64 bytes.
 */
export const INDEXES = String.raw`
local function impliedKey(position)
  return 'task/' .. string.sub(position, -${ID_LENGTH})
end

local function pageKey(index, start)
  return ns .. 'page:' .. index .. '\n' .. start
end

-- Returns the start of the page in which an entry belongs.
local function pageOf(index, entry)
  return call('ZREVRANGEBYLEX', ns .. 'pages:' .. index, '[' .. entry, '-', 'LIMIT', '0', '1')[1] or ''
end

local function addMembers(set, members)
  local scored = {}
  for i, member in ipairs(members) do scored[2 * i - 1], scored[2 * i] = '0', member end
  return callInChunks('ZADD', set, scored)
end

-- Returns by how much the set grew.
local function changeSet(set, changes)
  local added, removed = {}, {}
  for entry, isPresent in pairs(changes) do table.insert(isPresent and added or removed, entry) end
  return -callInChunks('ZREM', set, removed) + addMembers(set, added)
end

-- Writes even the entries that stay anew, since a set that has grown too large never becomes one block again.
-- Returns how many moved to new pages.
local function splitPage(index, start)
  local entries = call('ZRANGE', pageKey(index, start), 0, -1)
  call('DEL', pageKey(index, start))
  for first = 1, #entries, ${SPLIT_PAGE_SIZE} do
    if first > 1 then
      start = entries[first]
      call('ZADD', ns .. 'pages:' .. index, '0', start)
    end
    addMembers(pageKey(index, start), { unpack(entries, first, math.min(first + ${SPLIT_PAGE_SIZE - 1}, #entries)) })
  end
  return #entries - ${SPLIT_PAGE_SIZE}
end

local function changePages(index, changes)
  local byPage, growth = {}, 0
  for entry, isPresent in pairs(changes) do
    local start = pageOf(index, entry)
    byPage[start] = byPage[start] or {}
    byPage[start][entry] = isPresent
  end
  for start, ofPage in pairs(byPage) do
    local grown = changeSet(pageKey(index, start), ofPage)
    local size = call('ZCARD', pageKey(index, start))
    local moved = size > ${MAX_PAGE_SIZE} and splitPage(index, start) or 0
    if size == 0 then call('ZREM', ns .. 'pages:' .. index, start) end
    growth = growth + (start == '' and moved or grown)
  end
  if growth ~= 0 and call('INCRBY', ns .. 'paged:' .. index, growth) == 0 then call('DEL', ns .. 'paged:' .. index) end
end

-- The commits of a batch mostly touch the same few indexes, so each is written once, by flushIndexes.
local setChanges, pageChanges = {}, {}

local function bufferEntries(key, indexes, isPacked, isPresent)
  local pending, at = isPacked and pageChanges or setChanges, 1
  while at <= #indexes do
    local middle = string.find(indexes, '\n', at, true)
    local last = string.find(indexes, '\n', middle + 1, true)
    local index, position = string.sub(indexes, at, middle - 1), string.sub(indexes, middle + 1, last - 1)
    local entry = isPacked and key == impliedKey(position) and position or position .. '\0' .. key
    local changes = pending[index] or {}
    pending[index] = changes
    -- An entry that is taken out and put back, or the reverse, needs no write.
    if changes[entry] == nil then changes[entry] = isPresent else changes[entry] = nil end
    at = last + 1
  end
end

local function flushIndexes()
  for index, changes in pairs(setChanges) do changeSet(ns .. 'index:' .. index, changes) end
  for index, changes in pairs(pageChanges) do changePages(index, changes) end
end
`;

/** These functions cover the entries from `low` up to, but not including, `high`. */
export const INDEX_READS = String.raw`
local END = '\255'

-- Returns its position and its record's key.
local function parseEntry(entry)
  local split = string.find(entry, '\0', 1, true)
  if not split then return entry, impliedKey(entry) end
  return string.sub(entry, 1, split - 1), string.sub(entry, split + 1)
end

-- Lua's own comparison goes by the server's locale.
local function isBefore(a, b)
  local at = 1
  while at <= #a and string.byte(a, at) == string.byte(b, at) do at = at + 1 end
  return (string.byte(a, at) or -1) < (string.byte(b, at) or -1)
end

local function listMembers(set, low, high, descending, limit)
  if descending then return call('ZREVRANGEBYLEX', set, '(' .. high, '[' .. low, 'LIMIT', '0', limit) end
  return call('ZRANGEBYLEX', set, '[' .. low, '(' .. high, 'LIMIT', '0', limit)
end

-- Returns the starts of enough pages for that many entries, or of all for -1.
local function listPages(index, low, high, descending, limit)
  local starts = listMembers(ns .. 'pages:' .. index, low .. '\0', high, descending, limit < 0 and limit or limit + 1)
  table.insert(starts, descending and #starts + 1 or 1, pageOf(index, low))
  return starts
end

local function listEntries(index, low, high, descending, limit)
  local inSet, inPages = listMembers(ns .. 'index:' .. index, low, high, descending, limit), {}
  for _, start in ipairs(listPages(index, low, high, descending, limit)) do
    if #inPages == limit then break end
    for _, entry in ipairs(listMembers(pageKey(index, start), low, high, descending, limit - #inPages)) do
      inPages[#inPages + 1] = entry
    end
  end
  local merged, i, j = {}, 1, 1
  for place = 1, math.min(limit, #inSet + #inPages) do
    if not inPages[j] or inSet[i] and isBefore(inSet[i], inPages[j]) == not descending then
      merged[place], i = inSet[i], i + 1
    else
      merged[place], j = inPages[j], j + 1
    end
  end
  return merged
end

local function countMembers(set, low, high)
  return call('ZLEXCOUNT', set, '[' .. low, '(' .. high)
end

local function countInPages(index, low, high)
  local count = 0
  for _, start in ipairs(listPages(index, low, high, false, -1)) do
    count = count + countMembers(pageKey(index, start), low, high)
  end
  return count
end

-- Goes through the pages within the bounds or those outside them, whichever are fewer.
local function countEntries(index, low, high)
  local inSet, starts = countMembers(ns .. 'index:' .. index, low, high), ns .. 'pages:' .. index
  if countMembers(starts, low, high) * 2 <= call('ZCARD', starts) then return inSet + countInPages(index, low, high) end
  local inPages = call('ZCARD', pageKey(index, '')) + call('GET', ns .. 'paged:' .. index)
  return inSet + inPages - countInPages(index, '', low) - countInPages(index, high, END)
end
`;
