"""Runs serve and the flight recorder for a long time, and checks that neither of them grows.

The load is light, but it never repeats itself: threads, processes, names and connections come and
go, so that whatever is kept for each of them piles up unless it is let go. A second, light serve
watches real services as well.
"""

import argparse
import itertools
import os
import select
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from rig import Argv, free_port, words
from services import servers_and_clients

# The allocator's own ups and downs.
SLACK_KIB = 512
MAX_FILES = 3


def exchange(listener: socket.socket) -> None:
    with socket.create_connection(listener.getsockname()) as client, listener.accept()[0] as served:
        client.send(b"ping")
        served.send(served.recv(16))
        client.recv(16)


def load() -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    for turn in itertools.count(1):
        thread = threading.Thread(target=exchange, args=(listener,))
        thread.start()
        thread.join()
        if turn % 10 == 0:
            subprocess.run(["/bin/sh", "-c", f"printf job{turn} >/proc/self/comm"], check=True)
        if turn % 200 == 0:
            time.sleep(0.15)  # the stall that the trigger is for
        select.select([], [], [], 0.05)


@dataclass
class Watched:
    name: str
    process: "subprocess.Popen[bytes]"
    heap_kib: list[int] = field(default_factory=list)
    descriptors: list[int] = field(default_factory=list)

    def look(self) -> None:
        if self.process.poll() is not None:
            sys.exit(f"{self.name} ended early:\n{Path(self.name + '.log').read_text()}")
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        self.heap_kib.append(int(status.split("RssAnon:")[1].split()[0]))
        self.descriptors.append(len(os.listdir(f"/proc/{self.process.pid}/fd")))

    def is_flat(self) -> bool:
        """The first quarter is the warm-up. The second is set against the last."""
        heap, descriptors = quarters(self.heap_kib), quarters(self.descriptors)
        is_flat = heap[3] <= heap[1] + SLACK_KIB and descriptors[3] <= descriptors[1]
        print(f"{self.name}: heap {heap} KiB, descriptors {descriptors} by quarter: ", end="")
        print("flat" if is_flat else "GROWING")
        return is_flat


def quarters(values: list[int]) -> list[int]:
    edges = [len(values) * quarter // 4 for quarter in range(5)]
    return [statistics.median_low(values[low:high]) for low, high in zip(edges, edges[1:])]


def start(stack: ExitStack, name: str, argv: Argv) -> Watched:
    with open(f"{name}.log", "wb") as log:
        process = subprocess.Popen(words(argv), stdout=log, stderr=log)
    stack.callback(process.wait)
    stack.callback(process.terminate)
    return Watched(name, process)


def scrape(port: int) -> list[str]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}/metrics", timeout=30) as answer:
        return [line.decode() for line in answer if not line.startswith(b"#")]


def total(page: list[str], name: str) -> float:
    return sum(float(line.split()[-1]) for line in page if line.startswith(name))


def soak(hookline: Path, duration_s: float) -> bool:
    port, light_port = free_port(), free_port()
    serve: Argv = ["serve", "--max-groups", 20, "--forget", "5s", "--listen"]
    record: Argv = [
        "record",
        "--last",
        "5s",
        "--trigger",
        "blocked:sleep>100ms",
        "--max-files",
        MAX_FILES,
    ]
    with ExitStack() as stack:
        target = start(stack, "load", [sys.executable, "-B", __file__, "--load"])
        servers, clients = servers_and_clients(duration_s + 60)
        services = [start(stack, name, argv) for name, argv in servers.items()]
        time.sleep(5)
        pid = target.process.pid
        all_pids = ",".join(str(watched.process.pid) for watched in [target, *services])
        tracers = [
            start(stack, "serve", [hookline, *serve, port, "-p", pid]),
            start(stack, "light", [hookline, *serve, light_port, "--light", "-p", all_pids]),
            start(stack, "record", [hookline, *record, "-p", pid]),
        ]
        services += [start(stack, f"client{i}", argv) for i, argv in enumerate(clients)]
        end_s = time.monotonic() + duration_s
        time.sleep(5)
        while time.monotonic() < end_s:
            for watched in [target, *services, *tracers]:
                watched.look()
            page, light_page = scrape(port), scrape(light_port)
            time.sleep(1)
    dumps = Path("record.log").read_text().count("wrote the last")
    files = len(list(Path().glob("trace.hlt.*")))  # trace.hlt is a link to the newest
    connections = total(page, "hookline_tcp_connection_seconds_count")
    print(
        f"{total(page, 'hookline_events_total'):,.0f} events,",
        f"{total(page, 'hookline_lost_events_total'):,.0f} lost, {connections:,.0f} connections,",
        f"{len(page):,} series; {dumps} dumps, of which {files} are kept",
    )
    requests = total(light_page, "hookline_endpoint_seconds_count")
    print(
        f"light: {total(light_page, 'hookline_events_total'):,.0f} events,",
        f"{total(light_page, 'hookline_lost_events_total'):,.0f} lost, {requests:,.0f} requests",
    )
    are_flat = [tracer.is_flat() for tracer in tracers]
    return all(are_flat) and connections > 0 and requests > 0 and dumps > files == MAX_FILES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hookline", type=Path, default=Path("build/hookline"))
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--load", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.load:
        load()
    if arguments.minutes < 1:
        parser.error("--minutes must be at least 1")
    hookline = arguments.hookline.resolve()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chdir(folder)
        has_passed = soak(hookline, arguments.minutes * 60)
    sys.exit(0 if has_passed else "the soak failed")


if __name__ == "__main__":
    main()
