"""What stacks cost: at start-up, for a long wait, for many wakeful threads, and when sampling."""

import ctypes
import os
import re
from contextlib import suppress
from pathlib import Path

from rig import TRACER_CPU, Argv, Bench, Sample, on_cpu, running, show, timed

THREAD_NAPS = 200
NAPS = 400


def measure_start(bench: Bench) -> None:
    def record(*options: str) -> float:
        return timed([bench.hookline, "record", *options, "--", "true"]).wall_s

    times = bench.interleave({"with": record, "without": lambda: record("--no-stacks")})
    show("added to record -- true by stacks", (times["with"] - times["without"]).scaled(1e3), "ms")


def measure_crowd(bench: Bench) -> None:
    crowd = [bench.build / "tests/workloads/waiters", "crowd", THREAD_NAPS]
    plain = timed([bench.hookline, "record", "--no-stacks", "-o", "plain.hlt", "--", *crowd])
    usage = timed([bench.hookline, "record", "--", *crowd])
    answer = bench.ask("offcputime", "-i", "trace.hlt")
    taken = sum(row["count"] for row in answer["stacks"] if row["kernel"])
    grown_bytes = os.path.getsize("trace.hlt") - os.path.getsize("plain.hlt")
    show("1,000 threads waking every 10 ms: events lost", answer["lost_events"], at_most=0)
    show("  stacks taken", taken / answer["window_ns"] * 1e9, "a second")
    show("  stacks kept", 100 * taken / (taken + answer["skipped_stacks"]), "%", at_least=95)
    show("  file growth per stack", grown_bytes / taken, "bytes")
    show("  memory for stacks and symbols", usage.peak_mb - plain.peak_mb, "MB")


def measure_sampling(bench: Bench) -> None:
    perf = ["perf", "record", "-BN", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf"]
    with bench.load() as load:
        tracers: dict[str, Argv] = {
            "hookline profile": [bench.hookline, "profile", "-p", load.pid],
            "hookline profile at 999 Hz": [
                bench.hookline,
                "profile",
                "--sample=999",
                "-p",
                load.pid,
            ],
            "perf record with DWARF stacks at 999 Hz": [*perf, "-p", load.pid],
        }
        bench.added_ns(load, tracers, "pipe", 50_000)


def bpf_ns(pid: int) -> int:
    """The time so far in the BPF programs that a process holds."""
    total_ns = 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):  # closed meanwhile
            total_ns += sum(map(int, re.findall(r"run_time_ns:\s+(\d+)", path.read_text())))
    return total_ns


def measure_long_waits(bench: Bench) -> None:
    """A wait that is long enough to have its stacks taken, as none in "switch" is.

    libbpf-tools takes them as the thread leaves its CPU, when the kernel has already stopped the
    thread's clock. So the time in the programs is the whole cost, and the thread's is a part.
    """
    in_bpf = {"hookline": Sample([]), "libbpf-tools": Sample([])}
    statistics_fd = ctypes.CDLL("libbpf.so.1").bpf_enable_stats(0)
    assert statistics_fd >= 0
    with bench.load() as load:

        def nap_ns(name: str, *tracer: object) -> float:
            with running(on_cpu(TRACER_CPU, [*tracer, "-p", load.pid])) as pid:
                load.time_ns("nap", NAPS)  # until hookline knows the stack
                before_ns = bpf_ns(pid)
                thread_ns = load.time_ns("nap", NAPS)
                in_bpf[name].values.append((bpf_ns(pid) - before_ns) / NAPS)
            return thread_ns

        times = bench.interleave(
            {
                "untraced": lambda: load.time_ns("nap", NAPS),
                "hookline": lambda: nap_ns("hookline", bench.hookline, "offcputime"),
                "libbpf-tools": lambda: nap_ns("libbpf-tools", "offcputime"),
            }
        )
    os.close(statistics_fd)
    show("a nap's CPU time, untraced", times["untraced"], "ns")
    for name, sample in in_bpf.items():
        show(f"time in the BPF programs of {name} offcputime", sample, "ns")
        show("  added to the thread's own CPU time", times[name] - times["untraced"], "ns")
    ratio = in_bpf["hookline"] / in_bpf["libbpf-tools"]
    show("hookline's programs over libbpf-tools'", ratio, "x", at_most=1)


def measure(bench: Bench) -> None:
    measure_start(bench)
    measure_long_waits(bench)
    measure_crowd(bench)
    measure_sampling(bench)
