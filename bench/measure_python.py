"""What Python's frames cost at 99 samples a second, beside py-spy."""

import shutil

from rig import Bench, show
from runtimes import measure_cpu, measure_slowdown, sampler_cpu_s, worker

# The work is 30 calls deep.
PROGRAM = """
import sys
def work(depth):
    return work(depth - 1) if depth else sum(n * n for n in range(2000))
for line in sys.stdin:
    for _ in range(int(line)):
        work(30)
    print(flush=True)
"""


def measure(bench: Bench) -> None:
    with worker(["/usr/bin/python3", "-c", PROGRAM]) as python:
        measure_slowdown(bench, python, "Python")
        ours = measure_cpu(bench, python)
        spy = shutil.which("py-spy") or shutil.which(f"{bench.build}/conda/py-spy/bin/py-spy")
        if not spy:
            print("py-spy is missing: put it on the PATH, or let make test-thorough install it")
            return
        theirs = sampler_cpu_s(python, [spy, "record", "-r", 99, "-f", "raw", "-o", "spy"])
        show("  of py-spy", theirs * 1e3, "ms")
        show("  against py-spy's", ours / theirs, "times", at_most=0.5)
