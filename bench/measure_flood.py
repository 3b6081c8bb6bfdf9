"""One core making syscalls flat out: losses, the recorder's own cost, memory, and seeking."""

import time

from rig import TRACER_CPU, Bench, cpu_ns, on_cpu, private_mb, running, show, timed


def flood(bench: Bench, seconds: int) -> str:
    path = f"{seconds}.hlt"
    with bench.load() as load:
        record = [bench.hookline, "record", "-p", load.pid, "-o", path]
        with running(on_cpu(TRACER_CPU, record)) as pid:
            before_ns, peak_mb = cpu_ns(pid), 0.0
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                load.time_ns("getppid", 1_000_000)
                peak_mb = max(peak_mb, private_mb(pid))
            time.sleep(0.1)
            used_ns = cpu_ns(pid) - before_ns
    report = bench.ask("report", path)
    show(f"{seconds} s: million events", report["events"] / 1e6)
    show(f"{seconds} s: events lost", report["lost_events"], at_most=0)
    cost_ns = used_ns / report["events"]
    show(f"{seconds} s: draining, encoding and compressing an event", cost_ns, "ns", at_most=25)
    show(f"{seconds} s: memory of record, rings aside", peak_mb, "MB", at_most=100)
    usage = timed([bench.hookline, "report", path])
    show(f"{seconds} s: memory of report", usage.peak_mb, "MB", at_most=100)
    show(f"{seconds} s: report's time an event", usage.wall_s * 1e9 / report["events"], "ns")
    return path


def measure(bench: Bench) -> None:
    flood(bench, 1)
    report = [bench.hookline, "report", flood(bench, 10)]
    times = bench.interleave(
        {
            "all": lambda: timed(report).wall_s,
            "part": lambda: timed([*report, "--from", "7s", "--to", "7.1s"]).wall_s,
        }
    )
    show("reading 1% over reading all", (times["part"] / times["all"]).scaled(100), "%", at_most=5)
