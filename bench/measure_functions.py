"""What funclatency adds to a call, beside its twin."""

import subprocess

from beside import compare
from rig import Bench, words


def can_time_kernel_functions(bench: Bench) -> bool:
    attempt = words([bench.hookline, "funclatency", "vfs_read", "--", "true"])
    done = subprocess.run(attempt, capture_output=True, text=True)
    if done.returncode:
        print("kernel functions are left out:", done.stderr.splitlines()[0])
    return not done.returncode


def measure(bench: Bench) -> None:
    with bench.load() as load:
        target = ["-p", load.pid]
        for name in "probed_leaf", "probed_pusher":
            twin = ["funclatency", f":{name}", *target]
            compare(bench, load, (name, 30_000), ["funclatency", f"load:{name}"], twin)
        if can_time_kernel_functions(bench):
            ours = ["funclatency", "vfs_read"]
            compare(bench, load, ("file", 100_000), ours, [*ours, *target])
