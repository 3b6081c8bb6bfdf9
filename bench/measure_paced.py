"""How much slower a workload is that makes 200,000 events a second on a CPU."""

from rig import Bench, show


def measure(bench: Bench) -> None:
    with bench.load() as load:
        record = [bench.hookline, "record", "-p", load.pid]
        times = bench.interleave(
            {
                "untraced": lambda: load.time_under(None, "paced", 50_000),
                "traced": lambda: load.time_under(record, "paced", 50_000),
            }
        )
    show("events a second", 2e9 / times["untraced"].median)
    slowdown = (times["traced"] - times["untraced"]) / times["untraced"]
    show("slower by", slowdown.scaled(100), "%", at_most=3)
