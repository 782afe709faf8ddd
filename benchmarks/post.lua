-- For wrk: POSTs the calls in a file, in turn, and ends by printing its counts as JSON.
--
--   wrk -t1 -c32 -s post.lua URL -- CALLS [verify]
--
-- Each line of CALLS is a request's body, a tab, and text that its answer must hold. Reading answers slows wrk down, so
-- it is done only with `verify`, which needs -c1 to pair them with their requests if there are several calls.

local threads = {}
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Accept"] = "application/json, text/event-stream"
  local requests, answers, at = {}, {}, 1
  for line in io.lines(args[1]) do
    wrk.body, answers[#answers + 1] = line:match("^(.*)\t(.*)$")
    requests[#requests + 1] = wrk.format()
  end
  -- With no `request` function, wrk sends one fixed request and never enters Lua.
  if #requests > 1 then
    request = function()
      at = at % #requests + 1
      return requests[at]
    end
  end
  if args[2] == "verify" then
    response = function(status, _, body)
      if status ~= 200 or not body:find(answers[at], 1, true) then wrong = wrong + 1 end
    end
  end
end

function done(summary)
  local e = summary.errors
  local errors = e.connect + e.read + e.write + e.status + e.timeout
  for _, thread in ipairs(threads) do errors = errors + thread:get("wrong") end
  local format = '{"requests":%d,"bytes":%d,"microseconds":%d,"errors":%d}'
  print(format:format(summary.requests, summary.bytes, summary.duration, errors))
end
