"""What saturated servers lose in each mode, and what --light adds to others' syscalls.

Each server has one CPU and its client the other. The tracer goes where the scheduler puts it.
"""

import os
import re
import shutil
from functools import partial
from pathlib import Path
from typing import Callable, Optional

from rig import LOAD_CPU, TRACER_CPU, Argv, Bench
from rig import free_port, nginx_command, on_cpu, output, running, show

Load = Callable[[bool], float]  # gives requests a second; True asks for a short warm-up


def rate_of(pattern: str, client: Argv) -> float:
    return float(re.findall(pattern, output(on_cpu(TRACER_CPU, client)))[-1])


def request_ns(load: Load, tracer: Optional[Argv]) -> float:
    with running(tracer):
        load(True)
        return 1e9 / load(False)


def measure_server(bench: Bench, name: str, server: Argv, load: Load) -> None:
    with running(on_cpu(LOAD_CPU, server)) as pid:
        tracers: dict[str, Optional[Argv]] = {
            "untraced": None,
            "the floor": [bench.build / "bench" / "floor"],
            "--light": [bench.hookline, "record", "--light", "-p", pid],
            "the default": [bench.hookline, "record", "-p", pid],
        }
        times = bench.interleave(
            {side: partial(request_ns, load, tracer) for side, tracer in tracers.items()}
        )
    untraced = times.pop("untraced")
    lost = {side: ((time - untraced) / time).scaled(100) for side, time in times.items()}
    show(f"{name}, requests a second", 1e9 / untraced.median)
    show("  throughput lost to the floor", lost["the floor"], "%")
    show("  throughput lost to a default recording", lost["the default"], "%")
    show("  throughput lost to --light", lost["--light"], "%", at_most=3)
    over_floor = lost["--light"].median / lost["the floor"].median
    show("  --light's loss over the floor's", over_floor, "x", at_most=1 / 3)


def measure_redis(bench: Bench) -> None:
    port = free_port()

    def load(is_brief: bool) -> float:
        count = 30_000 if is_brief else 100_000
        client = ["redis-benchmark", "-p", port, "-t", "set", "-n", count, "--csv"]
        return rate_of(r'"SET","([\d.]+)"', client)

    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    measure_server(bench, "Redis", server, load)


def measure_nginx(bench: Bench) -> None:
    port = free_port()
    url = f"http://127.0.0.1:{port}/index.html"

    def load(is_brief: bool) -> float:
        stop = ["timeout", "--preserve-status", "-sINT", 0.3] if is_brief else []
        return rate_of(r"Requests/sec: +([\d.]+)", [*stop, "wrk", "-t1", "-c50", "-d1s", url])

    measure_server(bench, "nginx", nginx_command(port), load)


def measure_postgres(bench: Bench) -> None:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    owner = ["setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"]
    port = free_port()
    os.chmod(".", 0o755)
    os.mkdir("data")
    shutil.chown("data", "postgres")
    output([*owner, programs / "initdb", "-N", "-A", "trust", "-D", "data"])
    server = [*owner, programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
    pgbench = ["pgbench", "-h", "127.0.0.1", "-p", port, "-U", "postgres", "postgres"]
    with running(server):
        output([*pgbench, "-i", "-q"])

    def load(is_brief: bool) -> float:
        count = 1000 if is_brief else 2500
        return rate_of(r"tps = ([\d.]+)", [*pgbench, "-n", "-S", "-c8", "-t", count])

    measure_server(bench, "PostgreSQL", server, load)


def measure_bystander(bench: Bench) -> None:
    with bench.load() as load, running(["sleep", "infinity"]) as other:
        tracers: dict[str, Argv] = {
            "the floor": [bench.build / "bench" / "floor"],
            "--light on another process": [bench.hookline, "record", "--light", "-p", other],
            "--light on this one": [bench.hookline, "record", "--light", "-p", load.pid],
        }
        bench.added_ns(load, tracers, "getppid", 300_000)


def measure(bench: Bench) -> None:
    measure_redis(bench)
    measure_nginx(bench)
    measure_postgres(bench)
    measure_bystander(bench)
