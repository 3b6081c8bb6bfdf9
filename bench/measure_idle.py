"""What recording costs when nothing happens: starting and stopping, and waiting."""

import time

from rig import Bench, cpu_ns, running, show, timed

IDLE_S = 5


def measure(bench: Bench) -> None:
    perf = ["perf", "record", "-e", "raw_syscalls:*,sched:sched_switch", "--", "true"]
    times = bench.interleave(
        {
            "hookline record": lambda: timed([bench.hookline, "record", "--", "true"]).wall_s,
            "perf record": lambda: timed(perf).wall_s,
        }
    )
    for name, sample in times.items():
        show(f"{name} -- true", sample.scaled(1000), "ms")
    show("hookline over perf", times["hookline record"] / times["perf record"], "x", at_most=0.5)
    with running(["sleep", "infinity"]) as sleeper:
        with running([bench.hookline, "record", "-p", sleeper]) as pid:
            time.sleep(2)  # The sleeper's stack is named once, after a second.
            before_ns = cpu_ns(pid)
            time.sleep(IDLE_S)
            share = (cpu_ns(pid) - before_ns) / (IDLE_S * 1e9)
    show("idle cost of record", share * 100, "% of CPU", at_most=0.5)
