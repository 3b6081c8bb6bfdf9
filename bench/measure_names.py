"""The CPU time that a default recording adds to a saturated server, and what names are of that.

With --peer it is compared with an earlier hookline's, beyond the floor of two empty syscall hooks.
"""

import os
import re
from functools import partial
from pathlib import Path
from typing import Callable

from rig import LOAD_CPU, TRACER_CPU, Argv, Bench, Sample
from rig import cpu_ns, free_port, nginx_command, on_cpu, output, running, show

REDIS_REQUESTS = 150_000


def tracers(bench: Bench, pid: int) -> dict[str, Argv]:
    sides: dict[str, Argv] = {
        "the floor": [bench.build / "bench" / "floor"],
        "without names": [bench.hookline, "record", "--no-request-names", "-p", pid],
        "with names": [bench.hookline, "record", "-p", pid],
    }
    return {**sides, "the peer": [bench.peer, "record", "-p", pid]} if bench.peer else sides


def measure_server(bench: Bench, name: str, server: Argv, load: Callable[[], int]) -> None:
    """load returns the number of requests. The tracer shares the client's CPU."""
    own: dict[str, Sample] = {}
    size: dict[str, Sample] = {}

    def server_ns(pid: int, side: str, tracer: Argv) -> float:
        Path("trace.hlt").write_bytes(b"")
        with running(on_cpu(TRACER_CPU, tracer)) as tracer_pid:
            before, own_before = cpu_ns(pid), cpu_ns(tracer_pid)
            count = load()
            used_ns, own_ns = cpu_ns(pid) - before, cpu_ns(tracer_pid) - own_before
        own.setdefault(side, Sample([])).values.append(own_ns / count)
        size.setdefault(side, Sample([])).values.append(os.path.getsize("trace.hlt") / count)
        return used_ns / count

    with running(on_cpu(LOAD_CPU, server)) as pid:
        sides = tracers(bench, pid)
        times = bench.interleave(
            {side: partial(server_ns, pid, side, tracer) for side, tracer in sides.items()}
        )
    floor = times.pop("the floor")
    show(f"{name}'s CPU time a request, at the floor", floor, "ns")
    for side, time in times.items():
        show(f"added to that, {side}", time - floor, "ns")
        show("  the recorder's own CPU time a request", own[side], "ns")
        show("  bytes a request", size[side], "B")
    by_names = (times["with names"] - times["without names"]) / times["without names"]
    show("added to the server by names", by_names.scaled(100), "%", at_most=3)
    if bench.peer:
        total = {side: own[side] - (floor - time) for side, time in times.items()}
        ratio = total["with names"] / total["the peer"]
        show("all that is added, over the peer's", ratio, "x", at_most=0.7)


def measure_redis(bench: Bench) -> None:
    port = free_port()

    def load() -> int:
        output(
            on_cpu(TRACER_CPU, ["redis-benchmark", "-p", port, "-t", "set", "-n", REDIS_REQUESTS])
        )
        return REDIS_REQUESTS

    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    measure_server(bench, "Redis", server, load)


def measure_nginx(bench: Bench) -> None:
    port = free_port()

    def load() -> int:
        wrk = ["wrk", "-t1", "-c50", "-d1s", f"http://127.0.0.1:{port}/index.html"]
        return int(re.findall(r"(\d+) requests in", output(on_cpu(TRACER_CPU, wrk)))[0])

    measure_server(bench, "nginx", nginx_command(port), load)


def measure(bench: Bench) -> None:
    measure_redis(bench)
    measure_nginx(bench)
