"""What an event costs in user space with many busy CPUs, on copies of a trace of Redis."""

from rig import Bench, Sample, free_port, output, show

THREADS = ("a draining thread", "the reading thread", "the main thread", "the writing threads")


def record_redis(bench: Bench) -> None:
    """Server and client: syscalls, switches, interrupts, sockets, messages and stacks."""
    port = free_port()
    both = f"""redis-server --bind 127.0.0.1 --port {port} --save '' & sleep 0.2
        redis-benchmark -p {port} -q -t get,set -n 100000; kill $!"""
    output([bench.hookline, "record", "--sample", 99, "--", "sh", "-c", both])


def measure(bench: Bench) -> None:
    record_redis(bench)
    for cpus in (16, 64, 256):
        lanes = [bench.build / "bench" / "lanes", "trace.hlt", cpus]
        rounds = [list(map(float, output(lanes).split())) for _ in range(bench.rounds)]
        for thread, costs_ns in zip(THREADS, zip(*rounds)):
            show(f"{cpus} CPUs: an event in {thread}", Sample(list(costs_ns)), "ns")
        # As drain.c and writer.c choose them.
        counts = (cpus // (8 if cpus <= 64 else 16), 1, 1, min(1 + cpus // 16, 16))
        ceiling = Sample([min(1000 * n / ns for n, ns in zip(counts, row)) for row in rounds])
        show(f"{cpus} CPUs: million events a second", ceiling, at_least=100 if cpus > 64 else None)
