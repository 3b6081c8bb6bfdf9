"""What the recorder's main thread pays for an event with many busy CPUs, on made-up events."""

from rig import Bench, output, show


def measure(bench: Bench) -> None:
    for cpus in (2, 16, 64, 256):
        merge_ns, all_ns = map(float, output([bench.build / "bench" / "lanes", cpus]).split())
        show(f"{cpus} CPUs: merging an event", merge_ns, "ns")
        show(f"{cpus} CPUs: with the model, encoding and compressing", all_ns, "ns")
