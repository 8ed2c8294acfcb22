import { FORMAT_VERSION } from '../../format.js';

/** Takes a JSON array of commits and a deadline. Answers with the time and, unless it is late, a row for each. */
export const COMMIT = String.raw`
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
