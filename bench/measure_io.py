"""What the tools for sockets and io_uring add. Only tcplife has a twin that takes a process."""

from typing import Callable

from rig import LOAD_CPU, Argv, Bench, on_cpu, output, show


def measure_sockets(bench: Bench) -> None:
    with bench.load() as load:

        def ours(*tools: str) -> dict[str, Argv]:
            return {f"hookline {tool}": [bench.hookline, tool, "-p", load.pid] for tool in tools}

        twin: dict[str, Argv] = {"tcplife": ["tcplife", "-p", load.pid]}
        added = bench.added_ns(load, ours("tcplife") | twin, "connect", 5_000)
        show("tcplife over its twin, connect", added["hookline tcplife"] / added["tcplife"], "x")
        bench.added_ns(load, ours("transport-latency", "tcpretrans"), "tcp-echo", 10_000)


def measure_uring(bench: Bench) -> None:
    nops = on_cpu(LOAD_CPU, [bench.build / "tests" / "workloads" / "rings", "nop", 200_000])

    def side(*tracer: object) -> Callable[[], float]:
        return lambda: float(output([*tracer, *nops]))

    traced = side(bench.hookline, "uring-latency", "-o", "answer", "--")
    samples = bench.interleave({"bare": side(), "traced": traced})
    show("io_uring nop, untraced", samples["bare"], "ns")
    show("added by hookline uring-latency", samples["traced"] - samples["bare"], "ns")


def measure(bench: Bench) -> None:
    measure_sockets(bench)
    measure_uring(bench)
