"""gateway.py PORT AUTH_PORT TOKEN_SECONDS: an asyncio service that shares one access token."""

import asyncio
import sys
import time

from aiohttp import ClientSession, web

port, auth_port, token_seconds = map(int, sys.argv[1:])


class Credentials:
    def __init__(self):
        self.lock, self.session = asyncio.Lock(), ClientSession()
        self.token, self.expiry = None, 0

    async def access_token(self):
        async with self.lock:
            if time.monotonic() >= self.expiry:
                async with self.session.get(f"http://127.0.0.1:{auth_port}/token") as reply:
                    self.token = await reply.text()
                self.expiry = time.monotonic() + token_seconds
            return self.token


async def make_app():
    credentials = Credentials()
    await credentials.access_token()

    async def profile(_):
        return web.json_response({"signed": await credentials.access_token()})

    app = web.Application()
    app.router.add_get("/profile", profile)
    return app


web.run_app(make_app(), host="127.0.0.1", port=port, access_log=None)
