"""hookline run beside bpftrace: start-up, memory, and the cost of an event in five scripts."""

import time
from functools import partial
from pathlib import Path
from typing import Callable

from rig import Argv, Bench, Sample, Usage, show, timed

ENTER = "tracepoint:raw_syscalls:sys_enter /pid == $1/"
EXIT = "tracepoint:raw_syscalls:sys_exit"
SCRIPTS = {
    "count by name": f"{ENTER} {{ @[comm] = count(); }}",
    "latency histogram": f"""{ENTER} {{ @start[tid] = nsecs; }}
        {EXIT} /@start[tid]/ {{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }}""",
    "count by stack": f"{ENTER} {{ @[kstack] = count(); }}",
    "struct fields": f"{ENTER} {{ @[curtask->real_parent->comm, args->id] = sum(curtask->prio); }}",
    "a line an event": f'{ENTER} {{ printf("%-16s %d %d\\n", comm, tid, args->id); }}',
}
# With -d, touch reads the precise clock.
STAMP = "/usr/bin/touch -d 0sec started"
# bpftrace needs tracefs mounted, which this does where no other process sees it.
MOUNT = 'mountpoint -q $0 || mount -t tracefs none $0; exec "$@"'
WITH_TRACEFS: Argv = ["unshare", "-m", "sh", "-c", MOUNT, "/sys/kernel/tracing"]


def measure_start(bench: Bench, name: str, pid: int) -> None:
    """Start-up ends when -c's command runs. The whole is timed until the tracer exits."""
    peaks = {"hookline": Sample([]), "bpftrace": Sample([])}
    wholes = {"hookline": Sample([]), "bpftrace": Sample([])}

    def start(side: str) -> float:
        program = bench.hookline if side == "hookline" else side
        before_ns = time.time_ns()
        usage: Usage = timed([*WITH_TRACEFS, program, "-c", STAMP, "-e", SCRIPTS[name], pid])
        peaks[side].values.append(usage.peak_mb)
        wholes[side].values.append(usage.wall_s * 1000)
        return (Path("started").stat().st_mtime_ns - before_ns) / 1e6

    sides: dict[str, Callable[[], float]] = {side: partial(start, side) for side in peaks}
    times = bench.interleave(sides)
    for side, peak in peaks.items():
        show(f"{name}: {side} start-up", times[side], "ms")
        show(f"{name}: {side} from start to exit", wholes[side], "ms")
        show(f"{name}: {side} peak memory", peak, "MB")
    show("start-up over bpftrace", times["hookline"] / times["bpftrace"], "x", at_most=1 / 5)
    show("start to exit over bpftrace", wholes["hookline"] / wholes["bpftrace"], "x", at_most=1 / 5)
    show("memory over bpftrace", peaks["hookline"] / peaks["bpftrace"], "x", at_most=1 / 8)


def measure(bench: Bench) -> None:
    with bench.load() as load:
        for name in ("count by name", "struct fields"):
            measure_start(bench, name, load.pid)
        for name, script in SCRIPTS.items():
            tracers: dict[str, Argv] = {
                "hookline": [*WITH_TRACEFS, bench.hookline, "-e", script, load.pid],
                "bpftrace": [*WITH_TRACEFS, "bpftrace", "-e", script, load.pid],
            }
            # At this pace both keep up with the printing, so neither gains by dropping events.
            operation, count = ("paced", 30_000) if "printf" in script else ("getppid", 300_000)
            added = bench.added_ns(load, tracers, operation, count)
            show(f"{name} over bpftrace", added["hookline"] / added["bpftrace"], "x", at_most=1)
