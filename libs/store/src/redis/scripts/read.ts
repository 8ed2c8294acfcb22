import { MAX_PAGE_ENTRIES } from '../../driver.js';
import { INDEX_READS } from './indexes.js';

/** Takes a JSON array of queries, and returns a row for each. It writes nothing. */
export const READ = String.raw`${INDEX_READS}
local read = {}

local function boundsOf(query)
  return query.above and query.above .. '\1' or '', query.below or END
end

function read.get(query)
  local revision, value, expires = readRecord(query.key, 'value')
  if not revision or expired(expires) then return {} end
  return { revision, value }
end

-- Returns a function that gives the entry at a place, and the sizes of the large ones.
local function openLog(key)
  local record, sizes = ns .. 'record:' .. key, {}
  if call('TYPE', record).ok == 'string' then
    local _, textOf = unpacked(key, call('GET', record))
    return function(place) return textOf(place + 5) end, sizes
  end
  local expires, large = unpack(call('HMGET', record, 'expires', 'sizes'))
  if expired(expires) then return function() end, sizes end
  for place, size in string.gmatch(large or '', '(%d+)=(%d+)') do sizes[tonumber(place)] = tonumber(size) end
  return function(place) return call('LINDEX', ns .. 'log:' .. key, place) end, sizes
end

function read.log(query)
  local entryAt, sizes = openLog(query.key)
  local row, room = { 0 }, query.bytes
  for place = query.skip, query.skip + query.limit - 1 do
    local size, entry = sizes[place] or 0
    if size <= room then
      entry = entryAt(place)
      if not entry then break end
      size = #entry
    end
    if size > room or #row > ${MAX_PAGE_ENTRIES} then
      row[1] = size
      break
    end
    row[#row + 1], room = entry, room - size
  end
  return row
end

function read.range(query)
  local low, high = boundsOf(query)
  local row, wanted = {}, query.limit
  while wanted > 0 do
    local entries = listEntries(query.index, low, high, query.descending, wanted)
    for _, entry in ipairs(entries) do
      local position, key = parseEntry(entry)
      local record = read.get({ key = key })
      if record[1] then
        local size = #row
        row[size + 1], row[size + 2], row[size + 3] = position, record[1], record[2]
      end
    end
    if #entries < wanted then break end
    wanted = query.limit - #row / 3
    if query.descending then high = entries[#entries] else low = entries[#entries] .. '\0' end
  end
  return row
end

-- This and the next serve the scanner.
function read.head(query)
  local _, indexes, expires = readRecord(query.key, 'indexes')
  return { indexes, expires }
end

function read.counter(query)
  local counter = ns .. 'counter:' .. query.key
  local ttl = call('PTTL', counter)
  return { call('GET', counter), ttl >= 0 and now + ttl }
end

function read.count(query)
  return { countEntries(query.index, boundsOf(query)) }
end

function read.present(query)
  return call('ZRANGEBYSCORE', ns .. 'leases', now - query.lookback + 1, '+inf')
end

function read.describe(query)
  if tonumber(call('ZSCORE', ns .. 'leases', query.id) or 0) <= now - query.lookback then return {} end
  return { call('HGET', ns .. 'descriptions', query.id) }
end

local rows = {}
for i, query in ipairs(cjson.decode(ARGV[2])) do rows[i] = read[query.op](query) end
return rows
`;
