"""What Java's frames cost at 99 samples a second."""

from pathlib import Path

from rig import Bench
from runtimes import measure_cpu, measure_slowdown, work_s, worker

SOURCE = Path(__file__).resolve().parents[1] / "tests/workloads/java/Work.java"


def measure(bench: Bench) -> None:
    with worker(["java", SOURCE]) as java:
        work_s(java, 10_000)  # so that the JIT has compiled it
        measure_slowdown(bench, java, "Java")
        measure_cpu(bench, java)
