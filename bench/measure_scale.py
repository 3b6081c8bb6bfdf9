"""How time and memory grow with events, threads, connections and processes.

BILLION=1 adds a trace of a billion events, which takes several minutes. SCALE=KIND runs one kind.
"""

import os
import select
import subprocess
import time

from rig import LOAD_CPU, TRACER_CPU, Bench, cpu_ns, on_cpu, private_mb, running, timed, words

CASES = [
    ("calls", 5_000_000),
    ("calls", 50_000_000),
    *([("calls", 500_000_000)] if os.environ.get("BILLION") else []),
    *(("threads", count) for count in (10, 100, 1000, 10_000)),
    ("connections", 10_000),
    ("connections", 100_000),
    ("open-connections", 100_000),
    ("processes", 2000),
    ("processes", 20_000),
]


def record(bench: Bench, kind: str, count: int) -> tuple[int, float]:
    """The recorder's CPU time once attached, and its peak memory."""
    argv = words(on_cpu(LOAD_CPU, [bench.build / "bench" / "crowd", kind, count]))
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as crowd:
        assert crowd.stdin and crowd.stdout
        with running(on_cpu(TRACER_CPU, [bench.hookline, "record", "-p", crowd.pid])) as pid:
            before_ns, peak_mb = cpu_ns(pid), 0.0
            crowd.stdin.write(b"\n")
            while not select.select([crowd.stdout], [], [], 0.1)[0]:
                peak_mb = max(peak_mb, private_mb(pid))
            if not crowd.stdout.readline():
                raise RuntimeError(f"crowd {kind} {count} failed")
            time.sleep(0.3)
            return cpu_ns(pid) - before_ns, max(peak_mb, private_mb(pid))


def measure(bench: Bench) -> None:
    print(f"{'':<29}{'events':>14} {'lost':>6}   record ns/event, MB   report ns/event, MB")
    for kind, count in CASES:
        if os.environ.get("SCALE", kind) != kind:
            continue
        used_ns, peak_mb = record(bench, kind, count)
        usage = timed([bench.hookline, "report", "trace.hlt"])
        answer = bench.ask("report", "trace.hlt")
        events = answer["events"]
        print(
            f"{count:>11,} {kind:<17}{events:>14,} {answer['lost_events']:>6,}"
            f"{used_ns / events:>15.1f} {peak_mb:>6.0f}"
            f"{usage.wall_s * 1e9 / events:>15.1f} {usage.peak_mb:>6.0f}",
            flush=True,
        )
