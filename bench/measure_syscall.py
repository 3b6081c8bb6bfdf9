"""The time that recording adds to a syscall, beside the floor and the peers."""

from rig import Argv, Bench, running, show

LATENCY_SCRIPT = """
tracepoint:raw_syscalls:sys_enter /pid == $1/ { @start[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /@start[tid]/ {
    @ns[args->id] = stats(nsecs - @start[tid]); delete(@start[tid]);
}"""


def measure(bench: Bench) -> None:
    with bench.load() as load, running(["sleep", "infinity"]) as bystander:
        tracers: dict[str, Argv] = {
            "the floor": [bench.build / "bench" / "floor"],
            "hookline record": [bench.hookline, "record", "-p", load.pid],
            "recording another process": [bench.hookline, "record", "-p", bystander],
            "perf record": ["perf", "record", "-BN", "-e", "raw_syscalls:*", "-p", load.pid],
            "bpftrace": ["bpftrace", "-e", LATENCY_SCRIPT, load.pid],
            "libbpf-tools syscount -L": ["syscount", "-L", "-p", load.pid],
        }
        added = bench.added_ns(load, tracers, "getppid", 1_000_000)
    ours, floor = added["hookline record"], added["the floor"]
    show("traced syscall over the floor", ours / floor, "x", at_most=1.7)
    show("traced syscall over perf record", ours / added["perf record"], "x", at_most=1 / 5)
    show("traced syscall over bpftrace", ours / added["bpftrace"], "x", at_most=1 / 3)
    untraced = added["recording another process"]
    show("untraced syscall over the floor", untraced / floor, "x", at_most=1.15)
