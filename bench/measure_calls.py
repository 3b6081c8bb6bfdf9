"""What syscall-latency and strace add, each beside its twin."""

from pathlib import Path

from beside import compare
from rig import Bench, Load, show


def measure_strace(bench: Bench, load: Load) -> None:
    """Both decode every call and write it to a file."""
    ours, twin = ["strace", "-o", "ours"], ["strace", "-fyT", "-o", "twin", "-p", load.pid]
    for work in ("getppid", 20_000), ("file", 5_000):
        compare(bench, load, work, ours, twin, at_most=1 / 20)
    calls = sum("/etc/passwd" in line for line in Path("ours").read_text().splitlines())
    show("calls missing from hookline's output", 4 * 5_500 - calls, at_most=0)


def measure(bench: Bench) -> None:
    with bench.load() as load:
        syscount = ["syscount", "-L", "-p", load.pid]
        compare(bench, load, ("getppid", 300_000), ["syscall-latency"], syscount)
        measure_strace(bench, load)
