"""Sets what one of hookline's tools adds to an operation against what its twin adds."""

from rig import Argv, Bench, Load, show


def compare(
    bench: Bench, load: Load, work: tuple[str, int], ours: Argv, twin: Argv, at_most: float = 1
) -> None:
    tracers = {f"hookline {ours[0]}": [bench.hookline, *ours, "-p", load.pid], f"{twin[0]}": twin}
    added, added_by_twin = bench.added_ns(load, tracers, *work).values()
    show(f"{ours[0]} over its twin, {work[0]}", added / added_by_twin, "x", at_most=at_most)
