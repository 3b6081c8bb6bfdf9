"""An asyncio server that streams tokens: tokens.py PORT."""

import asyncio
import sys
import time

from aiohttp import web

TOKENS = 20


async def stream(request, prepare):
    reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await reply.prepare(request)
    await prepare()
    for _ in range(TOKENS * int(request.query.get("times", 1))):
        await reply.write(b"data: token\n\n")
        await asyncio.sleep(0.02)
    await reply.write_eof()
    return reply


async def chat(request):
    return await stream(request, lambda: asyncio.sleep(0.025))


async def chat_in_turn(request):
    async def load_context():
        async with request.app["slot"]:
            await asyncio.sleep(0.15)

    return await stream(request, load_context)


def count_words():
    end = time.thread_time() + 0.06
    while time.thread_time() < end:
        sum(range(20000))


async def summarise(request):
    count_words()
    return web.Response(text="done")


async def ping(request):
    return web.Response(text="done")


async def make_app():
    app = web.Application()
    app["slot"] = asyncio.Semaphore(1)
    handlers = chat, chat_in_turn, summarise, ping
    app.add_routes([web.get(f"/{handler.__name__}", handler) for handler in handlers])
    return app


web.run_app(make_app(), host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None)
