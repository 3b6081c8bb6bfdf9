"""What an event costs in user space with many busy CPUs, on made-up events."""

from rig import Bench, output, show


def measure(bench: Bench) -> None:
    for cpus in (16, 64, 256):
        funnel_ns, main_ns = map(float, output([bench.build / "bench" / "lanes", cpus]).split())
        show(f"{cpus} CPUs: merging an event, in a draining thread", funnel_ns, "ns")
        show(f"{cpus} CPUs: the main thread's work on it", main_ns, "ns")
