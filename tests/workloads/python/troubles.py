"""Contention and collections, and their healthy twins: troubles.py SCENE."""

import ctypes
import gc
import os
import queue
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

lock = threading.Lock()


def together(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def rebuild_index():
    with lock:
        ctypes.CDLL(None).usleep(100_000)


def look_up():
    lock.acquire()
    lock.release()


def held():
    done = threading.Event()

    def write():
        for _ in range(5):
            rebuild_index()
            time.sleep(0.01)
        done.set()

    def read():
        while not done.wait(0.002):
            look_up()

    together(write, read, read, read)  # two of three are woken by another reader


def render_page():
    end = time.thread_time() + 0.003
    while time.thread_time() < end:
        sum(range(500))


def send_page():
    os.write(1, b"")


def interpreter():
    """The threads keep the lock in one function, and give it up in another."""

    def serve():
        for _ in range(100):
            render_page()
            send_page()

    together(serve, serve, serve)


def workers():
    jobs, simple_jobs, done = queue.Queue(), queue.SimpleQueue(), threading.Event()

    def feed():
        for _ in range(2):
            time.sleep(0.15)
            jobs.put(1)
            simple_jobs.put(1)
            pool.submit(int)
        done.set()

    with ThreadPoolExecutor(2) as pool:
        takers = [lambda: jobs.get(), lambda: simple_jobs.get()] * 2
        together(feed, done.wait, *takers)


def keep_orders(collects):
    """Prints the CPU time that collections took in all."""
    gc.disable()
    orders = [[number] for number in range(200_000)]
    collecting_ns = 0
    while time.thread_time() < 0.5:
        sum(map(len, orders))
        start_ns = time.thread_time_ns()
        if collects:
            gc.collect()
        collecting_ns += time.thread_time_ns() - start_ns
    print(collecting_ns, flush=True)
    os._exit(0)


def collector():
    keep_orders(True)


def no_collector():
    keep_orders(False)


globals()[sys.argv[1]]()
