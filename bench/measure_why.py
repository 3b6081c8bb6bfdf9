"""How long `why` takes to read a trace, against `report`."""

from pathlib import Path

from rig import Argv, Bench, free_port, output, running, show, timed


def against_report(bench: Bench, name: str, target: Argv) -> None:
    output([bench.hookline, "record", "--sample", 99, "-o", "why.hlt", *target])

    def reading_s(*command: str) -> float:
        return timed([bench.hookline, *command, "why.hlt"]).wall_s

    times = bench.interleave(
        {
            "report": lambda: reading_s("report"),
            "why": lambda: reading_s("why"),
            "why --tail": lambda: reading_s("why", "--tail"),
        }
    )
    show(f"{name}: why over report", times["why"] / times["report"], "x", at_most=2)
    show(f"{name}: why --tail over report", times["why --tail"] / times["report"], "x")
    Path("why.hlt").unlink()


def measure(bench: Bench) -> None:
    tiny_copies = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=1000000"]
    against_report(bench, "tiny reads and writes", ["--", *tiny_copies])
    switching = ["perf", "bench", "sched", "pipe", "-l", 100_000]
    against_report(bench, "switches", ["--", *switching])
    port = free_port()
    with running(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]) as pid:
        load = f"redis-benchmark -p {port} -q -t get -n 200000"
        against_report(bench, "Redis", ["-p", pid, "--during", load])
