-- A script for wrk. Each connection is a shopper who pauses between requests.

function delay()
  return math.random(20, 60) -- milliseconds
end

local sent = 0

function request()
  sent = sent + 1
  if sent % 4 == 0 then
    return wrk.format("POST", "/checkout")
  elseif sent % 12 == 1 then
    return wrk.format("GET", "/popular")
  end
  return wrk.format("GET", "/items/" .. math.random(0, 299))
end
