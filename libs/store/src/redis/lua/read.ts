/** Takes a JSON array of queries, and answers with a row for each. It writes nothing. */
export const READ = String.raw`
local read = {}

local function lowest(query)
  return query.above and '[' .. query.above .. '\1' or '-'
end

local function highest(query)
  return query.below and '(' .. query.below or '+'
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
  local command, from, to = 'ZRANGEBYLEX', lowest(query), highest(query)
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
  return { call('ZLEXCOUNT', index, lowest(query), highest(query)) }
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
