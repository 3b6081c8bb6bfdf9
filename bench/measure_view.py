"""The page of a large trace: writing it beside report, its size, and Chromium showing it."""

import json
import statistics
from pathlib import Path

from rig import TRACER_CPU, Bench, Sample, on_cpu, output, running, show, timed

VIEWER = Path(__file__).resolve().with_name("viewer.js")


def record(bench: Bench, events: int, round_trips: int) -> str:
    """Bursts of syscalls, at two events a call, between bursts of switches and wakeups."""
    path, bursts = f"{events}.hlt", 20
    with bench.load() as load:
        with running(on_cpu(TRACER_CPU, [bench.hookline, "record", "-p", load.pid, "-o", path])):
            for _ in range(bursts):
                load.time_ns("pipe", round_trips // bursts)
                load.time_ns("getppid", (events - 10 * round_trips) // 2 // bursts)
    show("million events", bench.ask("report", path)["events"] / 1e6, at_least=events / 1e6)
    return path


def show_page(rounds: int, first_picture_s: float | None, frame_ms: float | None) -> None:
    show("size of the page", Path("trace.html").stat().st_size / 1e6, "MB", at_most=50)
    visits = [json.loads(output(["node", VIEWER, "trace.html"])) for _ in range(rounds)]
    opening = Sample([visit["firstPictureMs"] / 1000 for visit in visits])
    show("first picture", opening, "s", at_most=first_picture_s)
    for percentile in 50, 99:
        cuts = [statistics.quantiles(visit["frameMs"], n=100)[percentile - 1] for visit in visits]
        show(f"a frame at 1920x1080, no GPU, p{percentile}", Sample(cuts), "ms", at_most=frame_ms)


def measure(bench: Bench) -> None:
    path = record(bench, 10_000_000, 300_000)
    times = bench.interleave(
        {
            "report": lambda: timed([bench.hookline, "report", path]).wall_s,
            "view": lambda: timed([bench.hookline, "view", path]).wall_s,
        }
    )
    show("writing the page", times["view"], "s")
    show("writing the page over report", times["view"] / times["report"], "x", at_most=10)
    show_page(min(bench.rounds, 3), first_picture_s=2, frame_ms=33)
