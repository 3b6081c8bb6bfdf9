"""Redis under redis-benchmark: lost throughput, the file's size, and the speed of reading it."""

import os
from typing import Optional

from rig import LOAD_CPU, TRACER_CPU, Argv, Bench, Sample
from rig import free_port, on_cpu, output, running, show, timed

# The tracepoints behind a default recording, as far as perf has them for one process.
PERF_EVENTS = (
    "raw_syscalls:*,sched:sched_switch,sched:sched_waking,sched:sched_migrate_task,"
    "irq:irq_handler_*,irq:softirq_entry,irq:softirq_exit,irq_vectors:local_timer_*,"
    "irq_vectors:reschedule_*,irq_vectors:call_function*,exceptions:*,lock:contention_*"
)


def server_ns(port: int, tracer: Optional[Argv]) -> float:
    """Nanoseconds a request. Server and client have a CPU each; the tracer goes anywhere."""
    client = ["redis-benchmark", "-p", port, "-t", "set", "-n", 150_000, "--csv"]
    with running(tracer):
        rate: str = output(on_cpu(TRACER_CPU, client)).splitlines()[-1].split(",")[1]
    return 1e9 / float(rate.strip('"'))


def measure_reading(bench: Bench) -> None:
    events: int = bench.ask("report", "trace.hlt")["events"]
    perf_events = output(["perf", "script", "-F", "event"]).count("\n")
    show("bytes an event, hookline", os.path.getsize("trace.hlt") / events, "B", at_most=4)
    show("bytes an event, perf record", os.path.getsize("perf.data") / perf_events, "B")
    rates = bench.interleave(
        {
            "report": lambda: events / timed([bench.hookline, "report", "trace.hlt"]).wall_s,
            "perf script": lambda: perf_events / timed(["perf", "script"]).wall_s,
        }
    )
    for name, rate in rates.items():
        show(f"{name}, million events a second", rate.scaled(1e-6))
    show("report over perf script", rates["report"] / rates["perf script"], "x", at_least=100)


def measure(bench: Bench) -> None:
    port = free_port()
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with running(on_cpu(LOAD_CPU, server)) as pid:
        times = bench.interleave(
            {
                "untraced": lambda: server_ns(port, None),
                "the floor": lambda: server_ns(port, [bench.build / "bench" / "floor"]),
                "hookline": lambda: server_ns(port, [bench.hookline, "record", "-p", pid]),
                "perf": lambda: server_ns(
                    port, ["perf", "record", "-BN", "-e", PERF_EVENTS, "-p", pid]
                ),
            }
        )
    show("requests a second, untraced", Sample([1e9 / ns for ns in times["untraced"].values]))
    untraced = times.pop("untraced")
    lost = {name: (sample - untraced) / sample for name, sample in times.items()}
    for name, share in lost.items():
        show(f"throughput lost to {name}", share.scaled(100), "%")
    # Not a ratio, since perf's loss can be zero or less.
    excess = lost["hookline"] - lost["perf"].scaled(0.25)
    show("hookline's loss beyond a quarter of perf's", excess.scaled(100), "%", at_most=0)
    measure_reading(bench)
