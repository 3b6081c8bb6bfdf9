"""How much slower a workload is that makes 200,000 events a second on a CPU."""

from rig import Bench, show


def measure(bench: Bench) -> None:
    with bench.load() as load:
        floor = [bench.build / "bench" / "floor"]
        record = [bench.hookline, "record", "-p", load.pid]
        times = bench.interleave(
            {
                "untraced": lambda: load.time_under(None, "paced", 50_000),
                "the floor": lambda: load.time_under(floor, "paced", 50_000),
                "traced": lambda: load.time_under(record, "paced", 50_000),
            }
        )
    untraced = times["untraced"]
    show("events a second", 2e9 / untraced.median)
    show("slower under the floor", ((times["the floor"] - untraced) / untraced).scaled(100), "%")
    show("slower by", ((times["traced"] - untraced) / untraced).scaled(100), "%", at_most=3)
