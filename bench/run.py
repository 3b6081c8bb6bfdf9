"""Runs the benchmarks: each bench/measure_NAME.py, or those named on the command line."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from rig import Bench

TRACEFS = "/sys/kernel/tracing"


def become_able_to_trace() -> None:
    """The peers need root and tracefs, which is mounted for this run alone."""
    again = [sys.executable, "-B", *sys.argv]
    if os.geteuid() != 0:
        os.execvp("sudo", ["sudo", *again])
    if not os.path.exists(f"{TRACEFS}/events"):
        script = f'mount -t tracefs tracefs {TRACEFS} && exec "$@"'
        os.execvp("unshare", ["unshare", "-m", "sh", "-c", script, "sh", *again])


def main() -> None:
    modules = sorted(Path(__file__).resolve().parent.glob("measure_*.py"))
    known = [path.stem.removeprefix("measure_") for path in modules]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=5, help="turns that each side gets")
    parser.add_argument("--peer", type=Path, help="an earlier hookline, to compare with")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"no benchmark {', '.join(unknown)}: choose from {', '.join(known)}")
    become_able_to_trace()
    peer = arguments.peer and arguments.peer.resolve()
    bench = Bench(arguments.build.resolve(), arguments.rounds, peer)
    for name in arguments.names or known:
        print(f"\n== {name}", flush=True)
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            os.chdir(folder)
            importlib.import_module(f"measure_{name}").measure(bench)
            os.chdir("/")


if __name__ == "__main__":
    main()
