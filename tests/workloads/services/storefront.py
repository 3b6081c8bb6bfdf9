"""An asyncio server in front of Redis, with something for each part of the viewer to show.

storefront.py PORT REDIS_PORT CLOSED_PORT
"""

import asyncio
import ctypes
import sys
import threading
import time

PORT, REDIS_PORT, CLOSED_PORT = map(int, sys.argv[1:])
PR_SET_NAME = 15


def restock():
    while True:
        time.sleep(0.02)


def start_thread(name, work):
    def run():
        ctypes.CDLL(None).prctl(PR_SET_NAME, name.encode())
        work()

    threading.Thread(target=run, daemon=True).start()


async def ask_redis(redis, *words):
    reader, writer = redis
    parts = [f"*{len(words)}", *(f"${len(word)}\r\n{word}" for word in words), ""]
    writer.write("\r\n".join(parts).encode())
    await reader.readline()


async def handle(target, redis):
    path, _, query = target.partition("?")
    if path == "/nap":
        await asyncio.sleep(0.15 if query == "long" else 0.04)
    elif path == "/cart":
        for item in range(6):
            await ask_redis(redis, "EXISTS", f"item{item}")
        await ask_redis(redis, "EVAL", "for i = 1, 2e6 do end", "0")
    elif path == "/refused":
        try:
            await asyncio.open_connection("127.0.0.1", CLOSED_PORT)
        except ConnectionRefusedError:
            pass


async def main():
    redis = await asyncio.open_connection("127.0.0.1", REDIS_PORT)

    async def serve(reader, writer):
        while line := await reader.readline():
            await reader.readuntil(b"\r\n\r\n")
            await handle(line.split()[1].decode(), redis)
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
        writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", PORT)
    print("ready", flush=True)
    await server.serve_forever()


start_thread("restocker", restock)
for number in range(1, 41):
    start_thread(f"spare-{number}", threading.Event().wait)
asyncio.run(main())
