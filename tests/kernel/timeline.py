"""Helpers for the tests of the recorder and the model."""

import csv
import ctypes
import json
import re
import struct
from pathlib import Path

from harness import HOOKLINE, ask, hookline, run, wait_until, workload

KNOWN = workload("known")


def record(*command, options=()):
    """Records a command to trace.hlt, and returns the lines of JSON that it printed."""
    printed = hookline("record", *options, "--", *command).stdout
    return [json.loads(line) for line in printed.splitlines()]


def report(*argv):
    """A report, after checking that every nanosecond in it is accounted for."""
    answer = ask("report", *argv)
    for row in answer["threads"] + answer["processes"]:
        assert sum(row["time_ns"].values()) == row["lifetime_ns"]
        assert sum(row["blocked_ns"].values()) == row["time_ns"]["blocked"]
    for cpu in answer["cpus"]:
        assert sum(cpu["time_ns"].values()) == answer["window_ns"]
        assert min(cpu["time_ns"].values()) >= 0
    return answer


def skipped_hooks(answer):
    """The runs of hooks that the kernel says it skipped, after checking that nothing else was lost.

    It skips a hook inside itself: in an interrupt, or on Linux 7 in a thread that has preempted it.
    """
    losses = [text for text in answer["warnings"] if " lost" in text]
    assert all("inside itself" in text for text in losses), losses
    assert bool(losses) == bool(answer["lost_events"])
    return answer["lost_events"]


def calls_by_name(*source):
    rows = ask("syscall-latency", "--min", "0", *(source or ["-i", "trace.hlt"]))["syscalls"]
    return {row["name"]: row for row in rows}


def until_first(syscall, *options):
    """The options that end a window of trace.hlt where a workload has read its own figures.

    Its threads go on waiting for a CPU while they exit, which those figures leave out.
    """
    hookline("export", "trace.hlt", *options, "-o", "spans.csv")
    spans = csv.DictReader(Path("spans.csv").read_text().splitlines())
    end_ns = min(int(span["start_ns"]) for span in spans if span["syscall"] == syscall)
    return *options, "--to", f"{end_ns}ns"


def unpacked(trace):
    """Every column of every chunk, as docs/development/format.md describes them."""
    zstd = ctypes.CDLL("libzstd.so.1")
    content, at, columns = Path(trace).read_bytes(), 24, []
    while at < len(content):
        kind, body_bytes = struct.unpack_from("<II", content, at + 4)
        at, end = at + 48, at + 48 + body_bytes
        while kind != 4 and at < end:
            size, stored = struct.unpack_from("<II", content, at)
            column = content[at + 8 : at + 8 + stored]
            if stored != size:
                room = ctypes.create_string_buffer(size)
                assert zstd.ZSTD_decompress(room, size, column, stored) == size
                column = room.raw
            columns.append(column)
            at += 8 + stored
        at = end
    return b"".join(columns)


def start_attached(spawn, *argv, **options):
    """Starts hookline in the background, and waits until its hooks are attached."""
    ready = Path("ready")
    ready.unlink(missing_ok=True)
    process = spawn(HOOKLINE, argv[0], "--ready-file", ready, *argv[1:], **options)
    wait_until(lambda: ready.exists() or process.poll() is not None)
    assert ready.exists()
    return process


def dump_map(pid, name):
    """The entries of a BPF map that a process holds."""

    def bpftool(action, number):
        return json.loads(run("bpftool", "-j", "map", action, "id", number).stdout)

    held = run("sh", "-c", f"cat /proc/{pid}/fdinfo/*", status=None).stdout
    numbers = re.findall(r"map_id:\s*(\d+)", held)
    return bpftool("dump", next(n for n in numbers if bpftool("show", n).get("name") == name))


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
