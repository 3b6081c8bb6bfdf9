"""record --counters, with software events. tests/unit/test_counts.c has the hardware arithmetic."""

import os
import re
from pathlib import Path

import pytest
from harness import GUEST, MS, ask, hookline, only, run, thorough_in
from noise import stolen_ns, undisturbed
from timeline import KNOWN, record

SOFTWARE = ["--no-stacks", "--counter-events", "{cpu-clock,page-faults}"]


def count_of(row, name):
    return only(row["events"], name=name)["count"]


def on_cpu_ns(answer, tid):
    thread = only(answer["threads"], tid=tid)
    assert thread["time_ns"]["unknown"] == 0
    return thread["cpu_ns"]


@pytest.mark.everywhere("6.1")
def test_threads_that_share_a_cpu_get_their_own_counts():
    script = f"{KNOWN} faults 3000 & {KNOWN} starve 60; wait; times >used"
    cpu = min(os.sched_getaffinity(0))

    def scene():
        before_ns = stolen_ns()
        printed = record("taskset", "-c", cpu, "sh", "-c", script, options=SOFTWARE)
        return printed, stolen_ns() - before_ns + 60 * MS

    spinners, slack_ns = undisturbed(scene)
    answer = ask("report", "trace.hlt")
    assert len(spinners) == 3
    # A thread runs on after it has read its own clock, so only the sum has an upper bound. The
    # shell gives that as four times, each rounded down to 10 ms.
    used_ns = sum(map(float, re.findall(r"0m([\d.]+)s", Path("used").read_text()))) * 1e9
    assert sum(count_of(row, "cpu-clock") for row in answer["counters"]) < used_ns + slack_ns
    for truth in spinners:
        row = only(answer["counters"], tid=truth["tid"])
        assert count_of(row, "cpu-clock") > truth["cpu_ns"] - 10 * MS
        skew_ns = row["counted_ns"] - on_cpu_ns(answer, truth["tid"])
        # Two hooks of one switch read these clocks. An emulator can stop the CPU between them for
        # many milliseconds, and reports no steal time by which to know it.
        if not GUEST:
            assert abs(skew_ns) < 3 * MS
        # Printing its own count takes a few more.
        assert count_of(row, "page-faults") < truth["faults"] + 20
        assert row["ipc"] is None and row["memory_bytes_per_s"] is None
    toucher = max(answer["counters"], key=lambda row: count_of(row, "page-faults"))
    assert 3000 < count_of(toucher, "page-faults") < 3200


@pytest.mark.everywhere("6.12")
@thorough_in("6.12")
def test_a_thread_that_never_sleeps_is_counted_to_both_edges(spawn):
    def scene():
        spinner = spawn(KNOWN, "compute", 600_000)
        hookline("record", *SOFTWARE, "-p", spinner.pid, "--delay", "50ms", "-d", "280ms")
        spinner.kill()
        spinner.wait()
        return spinner.pid

    pid = undisturbed(scene)
    answer = ask("report", "trace.hlt")
    counted_ns = count_of(only(answer["counters"]), "cpu-clock")
    # An emulator can stop the CPU between a reading and its timestamp.
    assert 0 < counted_ns < answer["window_ns"] + (10 if GUEST else 1) * MS
    assert abs(counted_ns - on_cpu_ns(answer, pid)) < 10 * MS


def test_the_default_group_suits_the_machine():
    has_cycles = "<not supported>" not in run("perf", "stat", "-e", "cycles", "true").stderr
    hookline("record", "--counters", "--", KNOWN, "compute", 30)
    answer = ask("report", "trace.hlt")
    warned = any("no hardware counters" in warning for warning in answer["warnings"])
    assert warned != has_cycles
    assert all((row["ipc"] is not None) == has_cycles for row in answer["counters"])
    assert "Counters" in hookline("report", "trace.hlt").stdout
    asked = hookline("record", "--counter-events", "cycles", "--", "true", status=None)
    assert ("no counter for cycles" in asked.stderr) != has_cycles


def test_a_plain_recording_has_no_counters():
    assert "counters" not in ask("report", "--", "true")


def test_a_misspelled_event_is_named():
    done = hookline("record", "--counter-events", "cycels", "-p", os.getpid(), status=2)
    assert "no event 'cycels'" in done.stderr and not os.path.exists("trace.hlt")


def test_two_windows_add_up_to_the_whole():
    spin = "import time\nwhile time.process_time() < 0.4: sum(range(10000))"
    hookline("record", *SOFTWARE, "--", "/usr/bin/python3", "-Sc", spin)

    def clock_ns(*window):
        rows = ask("report", "trace.hlt", *window)["counters"]
        return sum(count_of(row, "cpu-clock") for row in rows)

    for edge in "150ms", "230ms":
        parts_ns = clock_ns("--to", edge) + clock_ns("--from", edge)
        assert parts_ns == pytest.approx(clock_ns(), abs=100)
