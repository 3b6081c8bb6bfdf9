"""The time that reading counters at each context switch adds to a pipe round trip."""

from rig import Argv, Bench, show


def measure(bench: Bench) -> None:
    with bench.load() as load:
        record: Argv = [bench.hookline, "record", "-p", load.pid]
        tracers = {"hookline record": record, "with --counters": [*record, "--counters"]}
        added = bench.added_ns(load, tracers, "pipe", 100_000)
    show("--counters over none", added["with --counters"] / added["hookline record"], "x")
