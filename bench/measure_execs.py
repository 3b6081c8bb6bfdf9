"""What execsnoop adds to an exec, beside its twin."""

from beside import compare
from rig import Bench


# libbpf-tools' execsnoop cannot filter by process, so the load gets a user of its own.
LOAD_UID = 54321


def measure(bench: Bench) -> None:
    with bench.load() as load:
        load.time_ns("user", LOAD_UID)
        for work in ("exec", 500), ("failed-exec", 20_000):
            compare(bench, load, work, ["execsnoop"], ["execsnoop", "-x", "-u", LOAD_UID])
