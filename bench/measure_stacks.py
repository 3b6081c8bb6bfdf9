"""What stacks cost: at start-up, for a long wait, for many wakeful threads, and when sampling."""

import os

from rig import Argv, Bench, show, timed

THREAD_NAPS = 200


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


def measure_long_waits(bench: Bench) -> None:
    """CPU time for a wait that is long enough to have its stacks taken, as none in "switch" is."""
    with bench.load() as load:
        tracers: dict[str, Argv] = {
            "hookline offcputime": [bench.hookline, "offcputime", "-p", load.pid],
            "libbpf-tools offcputime": ["offcputime", "-p", load.pid],
        }
        ours, theirs = bench.added_ns(load, tracers, "nap", 500).values()
    show("hookline's over libbpf-tools'", ours.median / theirs.median, "x", at_most=1)


def measure(bench: Bench) -> None:
    measure_start(bench)
    measure_long_waits(bench)
    measure_crowd(bench)
    measure_sampling(bench)
