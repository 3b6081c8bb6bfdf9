"""The time that the scheduler tools add to a pipe round trip, beside their libbpf-tools twins."""

from rig import Argv, Bench, show

TOOLS = ["runqlat", "offcputime", "cpudist"]


def measure(bench: Bench) -> None:
    with bench.load() as load:
        tracers: dict[str, Argv] = {}
        for tool in TOOLS:
            tracers[f"hookline {tool}"] = [bench.hookline, tool, "-p", load.pid]
            tracers[f"libbpf-tools {tool}"] = [tool, "-p", load.pid]
        tracers["hookline context-switches"] = [bench.hookline, "context-switches", "-p", load.pid]
        added = bench.added_ns(load, tracers, "pipe", 100_000)
    for tool in TOOLS:
        share = added[f"hookline {tool}"] / added[f"libbpf-tools {tool}"]
        show(f"{tool} over its twin", share, "x", at_most=1 if tool == "cpudist" else 0.5)
    # It has no twin. runqlat is the tool that hooks the same events.
    share = added["hookline context-switches"] / added["libbpf-tools runqlat"]
    show("context-switches over libbpf-tools runqlat", share, "x", at_most=1)
