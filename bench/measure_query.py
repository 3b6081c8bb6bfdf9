"""SQL: a GROUP BY over syscalls against `report`, and the memory of queries on a long trace."""

from rig import Bench, output, show, timed

GROUP_BY = "SELECT name, count(*), sum(duration_ns) FROM syscalls GROUP BY name ORDER BY 3 DESC"
LARGE = {
    "GROUP BY": GROUP_BY,
    "percentile": "SELECT percentile(duration_ns, 99) FROM syscalls",
    "a sort": "SELECT count(*) FROM (SELECT duration_ns FROM syscalls GROUP BY duration_ns)",
}


def record(bench: Bench, events: int) -> str:
    """Each byte takes two syscalls, and each of those two events."""
    path = f"{events}.hlt"
    copies = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={events // 4}"]
    output([bench.hookline, "record", "-o", path, "--", *copies])
    report = bench.ask("report", path)
    if report["events"] < events:
        raise RuntimeError(f"{report['lost_events']:,} events were lost: is the machine busy?")
    show("million events", report["events"] / 1e6)
    return path


def against_report(bench: Bench) -> None:
    trace = record(bench, 10_000_000)
    times = bench.interleave(
        {
            "report": lambda: timed([bench.hookline, "report", trace]).wall_s,
            "query": lambda: timed([bench.hookline, "query", trace, GROUP_BY]).wall_s,
        }
    )
    show("10 million events: GROUP BY", times["query"], "s")
    show("10 million events: GROUP BY over report", times["query"] / times["report"], "x", 10)


def measure(bench: Bench) -> None:
    against_report(bench)
    trace = record(bench, 100_000_000)
    for name, query in LARGE.items():
        usage = timed([bench.hookline, "query", trace, query])
        show(f"100 million events: {name}, CPU time", usage.cpu_s, "s")
        show(f"100 million events: {name}, memory", usage.peak_mb, "MB", at_most=256)
