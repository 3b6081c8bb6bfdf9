"""What syscall-latency, strace, execsnoop and funclatency add, each beside its twin."""

import subprocess
from pathlib import Path

from rig import Argv, Bench, Load, show, words

# libbpf-tools' execsnoop cannot filter by process, so the load gets a user of its own.
LOAD_UID = 54321


def compare(
    bench: Bench, load: Load, work: tuple[str, int], ours: Argv, twin: Argv, at_most: float = 1
) -> None:
    tracers = {f"hookline {ours[0]}": [bench.hookline, *ours, "-p", load.pid], f"{twin[0]}": twin}
    added, added_by_twin = bench.added_ns(load, tracers, *work).values()
    show(f"{ours[0]} over its twin, {work[0]}", added / added_by_twin, "x", at_most=at_most)


def can_time_kernel_functions(bench: Bench) -> bool:
    attempt = words([bench.hookline, "funclatency", "vfs_read", "--", "true"])
    done = subprocess.run(attempt, capture_output=True, text=True)
    if done.returncode:
        print("kernel functions are left out:", done.stderr.splitlines()[0])
    return not done.returncode


def measure_strace(bench: Bench, load: Load) -> None:
    """Both decode every call and write it to a file."""
    ours, twin = ["strace", "-o", "ours"], ["strace", "-fyT", "-o", "twin", "-p", load.pid]
    for work in ("getppid", 20_000), ("file", 5_000):
        compare(bench, load, work, ours, twin, at_most=1 / 20)
    calls = sum("/etc/passwd" in line for line in Path("ours").read_text().splitlines())
    show("calls missing from hookline's output", 4 * 5_500 - calls, at_most=0)


def measure(bench: Bench) -> None:
    with bench.load() as load:
        target = ["-p", load.pid]
        syscount = ["syscount", "-L", *target]
        compare(bench, load, ("getppid", 500_000), ["syscall-latency"], syscount)
        measure_strace(bench, load)
        for name in "probed_leaf", "probed_pusher":
            twin = ["funclatency", f":{name}", *target]
            compare(bench, load, (name, 30_000), ["funclatency", f"load:{name}"], twin)
        if can_time_kernel_functions(bench):
            ours = ["funclatency", "vfs_read"]
            compare(bench, load, ("file", 100_000), ours, [*ours, *target])
        load.time_ns("user", LOAD_UID)
        for work in ("exec", 500), ("failed-exec", 20_000):
            compare(bench, load, work, ["execsnoop"], ["execsnoop", "-x", "-u", LOAD_UID])
