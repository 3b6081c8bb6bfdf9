"""A small web shop with two performance bugs. docs/tutorial.md finds and fixes them."""

import threading
import time

from flask import Flask
from redis import Redis

app = Flask(__name__)
store = Redis(unix_socket_path="redis.sock")
stock_lock = threading.Lock()


def charge_card() -> None:
    time.sleep(0.03)  # stands in for a call to a payment provider


@app.get("/items/<int:item>")
def show_item(item: int) -> dict[str, int]:
    return {"views": store.incr(f"views:{item}")}


@app.get("/popular")
def show_popular() -> dict[str, int]:
    keys = [f"views:{item}" for item in range(300)]
    views = list(map(store.get, keys))
    return {"item": max(range(300), key=lambda item: int(views[item] or 0))}


@app.post("/checkout")
def checkout() -> dict[str, int]:
    with stock_lock:
        left = store.decr("stock")
        charge_card()
    return {"left": left}
