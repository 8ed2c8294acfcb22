-- Sends the exchanges of a plan in turn, checks every answer, and ends with one line of JSON.
local threads = {}
local plan, number
local turn = 0

-- Globals, so that done() can read them from the thread.
wrong, example = 0, ""

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  plan = dofile(args[1])
  number = plan.first
end

function request()
  turn = turn % #plan.exchanges + 1
  number = number + 1
  local exchange = plan.exchanges[turn]
  return wrk.format("POST", exchange.path, exchange.headers, table.concat(exchange.body, tostring(number)))
end

local function holdsAll(body, texts)
  for _, text in ipairs(texts) do
    if not body:find(text, 1, true) then return false end
  end
  return true
end

-- wrk does not say which request an answer belongs to, so any exchange of the plan may claim it.
function response(status, _, body)
  for _, exchange in ipairs(plan.exchanges) do
    if status == 200 and holdsAll(body, exchange.expect) then return end
  end
  wrong, example = wrong + 1, status .. " " .. body:sub(1, 500)
end

function done(summary, latency)
  local errors, thread = summary.errors, threads[1]
  io.stderr:write(thread:get("example"))
  print(string.format('{"requests":%d,"seconds":%f,"p99":%f,"wrong":%d,"lost":%d}',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3, thread:get("wrong"),
    errors.connect + errors.read + errors.write + errors.timeout))
end
