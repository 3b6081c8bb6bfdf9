"""Runs the libbpf-tools programs that hookline's tools are compared with."""

import re
import signal
import subprocess

WITH_TRACEFS = 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec stdbuf -oL "$@"'


def start_twin(spawn, *argv):
    """Returns once it has printed its heading, which it does when it is attached."""
    twin = spawn("unshare", "-m", "sh", "-c", WITH_TRACEFS, "sh", *argv, stdout=subprocess.PIPE)
    assert twin.stdout.readline(), f"{argv} did not start"
    return twin


def stop_twin(twin):
    twin.send_signal(signal.SIGINT)
    return twin.communicate()[0]


def buckets_in(text):
    """The counts of a printed histogram, by the low end of each bucket."""
    return {int(low): int(count) for low, count in re.findall(r"(\d+) -> \d+ +: (\d+)", text)}
