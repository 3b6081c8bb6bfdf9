"""How much faster a trace of Redis is read on two CPUs than on one."""

from typing import Callable

from rig import CPUS, Bench, free_port, output, running, show, timed


def measure(bench: Bench) -> None:
    port = free_port()
    with running(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]) as pid:
        load = f"redis-benchmark -p {port} -q -t get,set -n 400000"
        output([bench.hookline, "record", "--sample", 99, "-p", pid, "--during", load])
    events: int = bench.ask("report", "trace.hlt")["events"]

    def side(command: str, cpus: list[int]) -> Callable[[], float]:
        argv = ["taskset", "-c", ",".join(map(str, cpus)), bench.hookline, command, "trace.hlt"]
        return lambda: timed(argv).wall_s

    for command in "report", "why":
        times = bench.interleave({"one": side(command, CPUS[:1]), "two": side(command, CPUS[:2])})
        show(f"{command} on two CPUs", times["two"].scaled(1e9 / events), "ns/event")
        show(f"{command}: two CPUs over one", times["one"] / times["two"], "x", at_least=1.7)
