"""Runs hookline as a user does."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HOOKLINE_BUILD", ROOT / "build")).resolve()
HOOKLINE = BUILD / "hookline"
OUTSIDE_DATA = Path(os.environ.get("HOOKLINE_DATA", ROOT / "tests/data"))
GUEST = os.environ.get("HOOKLINE_GUEST")  # the guest kernel's series, or None
TIMEOUT_S = 180 if GUEST else 60
MS = 1_000_000
UNUSED_PORTS = iter(range(20_000 + os.getpid() % 100 * 100, 32_768))


def thorough_in(*series):
    """Marks a test as thorough in these guests only."""
    return pytest.mark.thorough if GUEST in series else lambda test: test


def not_on_5_10(reason):
    """Every guest test also runs on Linux 5.10, unless it says here why it cannot."""
    return pytest.mark.skipif(GUEST == "5.10", reason=f"on Linux 5.10, {reason}")


def warnings_of(answer):
    """On Linux 5.10, without those that say what the kernel lacks."""
    return [
        text for text in answer["warnings"] if GUEST != "5.10" or not text.startswith("this kernel")
    ]


def workload(name):
    return BUILD / "tests" / "workloads" / name


def run(*argv, status=0, **options):
    """Runs a program to its end, and checks its exit status unless that is None."""
    options = {"text": True, "timeout": TIMEOUT_S, **options}
    done = subprocess.run([str(word) for word in argv], capture_output=True, **options)
    assert status in (None, done.returncode), f"status {done.returncode}: {done.stderr}"
    return done


@contextmanager
def starter():
    """What the spawn fixture gives, for a fixture that outlives one test."""
    started = []

    def start(*argv, **options):
        options.setdefault("text", True)
        started.append(subprocess.Popen([str(word) for word in argv], **options))
        return started[-1]

    try:
        yield start
    finally:
        for process in reversed(started):
            process.kill()
            process.wait()


def hookline(*argv, **options):
    return run(HOOKLINE, *argv, **options)


def ask(command, *argv, **options):
    """The JSON answer of a command such as "report" or "prog list"."""
    return json.loads(hookline(*command.split(), "--json", *argv, **options).stdout)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return value


def only(rows, **fields):
    """The one row that has these fields."""
    found = [row for row in rows if all(row[key] == value for key, value in fields.items())]
    assert len(found) == 1, f"{len(found)} rows with {fields} in {rows}"
    return found[0]


def free_port():
    """A port that no earlier call gave, below those that the kernel gives to clients."""
    for port in UNUSED_PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is left")
