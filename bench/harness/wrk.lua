-- Sends the calls in a file, and checks each reply against the call whose JSON-RPC id it carries.
-- The file's first line is the body, with %s for the id and for the arguments. Every other line
-- is a call: how many times a text must occur in the reply, the text, and the arguments.

local template, min_bytes, authorizations
local times, texts, arguments = {}, {}, {}
local sent = 0

-- Globals, so that done() can read them from the thread.
wrong, first_wrong = 0, ""

function init(args)
  local next_line = io.lines(args[1])
  template, min_bytes = next_line(), tonumber(args[2])
  authorizations = { unpack(args, 3) }
  for line in next_line do
    local id = #times + 1
    local count, text, json = line:match("^(%d+)\t([^\t]+)\t(.*)$")
    times[id], texts[id], arguments[id] = tonumber(count), text, json
  end
end

function request()
  local id = sent % #times + 1
  sent = sent + 1
  if #authorizations > 0 then
    wrk.headers.Authorization = authorizations[sent % #authorizations + 1]
  end
  return wrk.format("POST", nil, nil, template:format(id, arguments[id]))
end

local function occurrences(body, text)
  local count, at = 0, body:find(text, 1, true)
  while at do
    count, at = count + 1, body:find(text, at + #text, true)
  end
  return count
end

-- wrk shares the cores with the server, so a large reply is searched only at its ends.
local SEARCHED_WHOLE, EDGE = 200000, 4096

-- Quotes inside a text block are escaped, so these searches cannot match a row's own keys.
local function fault(status, body)
  if status ~= 200 then return "HTTP " .. status end
  local size = #body
  if size > SEARCHED_WHOLE then body = body:sub(1, EDGE) .. body:sub(-EDGE) end
  if not body:find('"result":', 1, true) then return "no result" end
  if body:find('Error":true', 1, true) then return "isError" end
  local at = body:find('"id":', 1, true)
  local id = at and tonumber(body:match("^%d+", at + 5) or "")
  if not times[id] then return "the id of no call" end
  if size < min_bytes then return ("%d bytes, not %d or more"):format(size, min_bytes) end
  local found = occurrences(body, texts[id])
  if found ~= times[id] then
    return ("%s occurs %d times, not %d"):format(texts[id], found, times[id])
  end
end

function response(status, _, body)
  local reason = fault(status, body or "")
  if not reason then return end
  wrong = wrong + 1
  if wrong == 1 then first_wrong = reason .. ": " .. (body or ""):sub(1, 600) end
end

local worker

function setup(thread)
  worker = thread
end

function done(summary, latency)
  local errors = summary.errors
  print(('OUTCOME {"replies":%d,"micros":%d,"p50":%d,"p99":%d,"lost":%d,"wrong":%d}'):format(
    summary.requests, summary.duration, latency:percentile(50), latency:percentile(99),
    errors.connect + errors.read + errors.write + errors.timeout, worker:get("wrong")))
  print(worker:get("first_wrong"))
end
