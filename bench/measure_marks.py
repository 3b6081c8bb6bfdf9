"""What a mark costs, untraced and traced, and how long `path` takes beside `report`."""

from rig import Bench, output, running, show, timed


def measure(bench: Bench) -> None:
    with bench.load() as load:
        record = [bench.hookline, "record", "-p", load.pid]
        costs = bench.interleave(
            {
                "untraced mark": lambda: load.time_under(None, "mark", 50_000_000),
                "traced mark": lambda: load.time_under(record, "mark", 500_000),
                "traced getppid": lambda: load.time_under(record, "getppid", 500_000),
            }
        )
        with running([*record, "-o", "pipe.hlt"]):
            load.time_ns("pipe", 300_000)
    show("untraced mark", costs["untraced mark"], "ns", at_most=10)
    show("traced mark", costs["traced mark"], "ns")
    show("traced mark over a traced getppid", costs["traced mark"] / costs["traced getppid"], "x")

    path = [bench.hookline, "path", "pipe.hlt"]
    output(path)
    times = bench.interleave(
        {
            "path": lambda: timed(path).wall_s,
            "report": lambda: timed([bench.hookline, "report", "pipe.hlt"]).wall_s,
        }
    )
    show("path through 600,000 wakeups, over report", times["path"] / times["report"], "x")
    show("its peak memory", timed(path).peak_mb, "MB")
