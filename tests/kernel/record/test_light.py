"""--light: what it leaves unhooked, what it still gets right, and what it says that it lacks."""

import csv
import io
import os
import re
import sqlite3
from pathlib import Path

import incidents
import pytest
from diagnosis import PLANT, findings_of, kinds, play
from harness import GUEST, MS, ask, hookline, not_on_5_10, only, wait_until, workload
from noise import undisturbed
from timeline import skipped_hooks, start_attached

HEAVY_HOOKS = r"sys_e|page_fault|softirq|irq_handler|local_timer|reschedule|call_function|ipi_"
NEEDS_FEXIT = not_on_5_10("a light recording has no requests")


def tracepoints_of(process):
    texts = [path.read_text() for path in Path(f"/proc/{process.pid}/fdinfo").iterdir()]
    return [name for text in texts for name in re.findall(r"tp_name:\s+(\w+)", text)]


def heavy_hooks(process):
    """The kernel names the tracepoint of each link, typed or not."""
    return [name for name in tracepoints_of(process) if re.search(HEAVY_HOOKS, name)]


def test_no_syscall_fault_or_interrupt_is_hooked(spawn):
    target = spawn("sleep", 600)
    full = start_attached(spawn, "record", "-o", "full", "-p", target.pid)
    light = start_attached(spawn, "record", "-o", "light", "--light", "-p", target.pid)
    assert {"sys_enter", "sys_exit", "softirq_entry"} <= set(heavy_hooks(full))
    assert "sched_switch" in tracepoints_of(light) and not heavy_hooks(light)


@pytest.mark.parametrize(
    "scene, kind, function",
    [
        pytest.param(
            "mutex", "lock_contention", "take_ledger", marks=pytest.mark.everywhere("6.1")
        ),
        *(
            pytest.param(*row, marks=pytest.mark.thorough)
            for row in [
                ("rwlock", "lock_contention", "use_catalog"),
                ("rare_hold", "lock_contention", "take_ledger"),
                ("deadlock", "lock_contention", "take_both"),
                ("file_lock", "lock_contention", "write_log"),
                ("spin", "cpu_bound", "compute"),
                ("ping_pong", "switch_storm", None),
                ("redial", "connection_churn", None),
                ("losses", "tcp_retransmits", None),
                ("loop_sleep", "blocked_event_loop", "doze"),
                ("loop_burst", "blocked_event_loop", "crunch"),
            ]
        ),
    ],
)
def test_why_finds_the_planted_cause_and_spares_its_twin(scene, kind, function):
    answer, truth = play(scene, "sick", "--light")
    first, *_ = findings_of(answer, truth["queued_ns"])
    assert first["kind"] == kind
    assert function is None or function in first["evidence"]["stack"]
    if scene == "mutex":
        assert "return_ledger" in first["evidence"]["releaser_stack"]
        least_ns = truth["cost_ns"] - truth["queued_ns"]
        assert 0.9 * least_ns <= first["cost_ns"] <= 1.1 * truth["cost_ns"]
    if not GUEST:
        answer, truth = play(scene, "healthy", "--light")
        assert kind not in kinds(findings_of(answer, truth["queued_ns"]))


def test_a_timer_is_not_blamed_on_the_thread_that_it_interrupts(spawn):
    pinned = "taskset", "-c", max(os.sched_getaffinity(0))
    spawn(*pinned, PLANT, "spin", "sick", 60_000)
    sleeper = spawn(*pinned, PLANT, "doze", "healthy", 60_000)
    answer = ask("report", "--light", "-p", sleeper.pid, "--during", "sleep 0.3")
    assert "timer" in {row["context"] for row in answer["wakers"]} <= {"timer", "disk"}


def test_running_time_is_split_by_samples_and_the_rest_is_absent():
    in_kernel = "dd if=/dev/zero of=/dev/null bs=4M"
    in_user = "awk 'BEGIN { while (1); }'"
    script = f"ulimit -t 1; {in_kernel} & {in_user}; wait"
    hookline("record", "--light", "-d", "600ms", "--", "sh", "-c", script)
    report = ask("report", "trace.hlt")
    for comm, state in ("dd", "syscall"), ("awk", "user"):
        row = only(report["threads"], comm=comm)
        assert row["time_ns"][state] > 0.7 * row["cpu_ns"]
        assert row["time_ns"]["user"] + row["time_ns"]["syscall"] == row["cpu_ns"]
        assert [row["syscalls"], row["faults"], row["time_ns"]["fault"]] == [None] * 3
    assert report["estimates"] == ["time_ns.user", "time_ns.syscall"]
    assert "interrupts" not in report and {row["count"] for row in report["syscalls"]} == {None}
    rows = ask("query", "trace.hlt", "SELECT syscalls, irq_ns FROM threads")["rows"]
    assert rows and all(row == {"syscalls": None, "irq_ns": None} for row in rows)
    export = hookline("export", "trace.hlt", "--format", "csv", "-o", "-")
    states = {row["state"] for row in csv.DictReader(io.StringIO(export.stdout))}
    assert "running" in states and not states & {"user", "syscall"}
    assert "estimates from samples" in hookline("view", "trace.hlt", "-o", "page.html").stderr
    for argv in ["syscall-latency", "-i"], ["strace", "-i"], ["transport-latency", "-i"]:
        assert "without --light" in hookline(*argv, "trace.hlt", status=1).stderr


@pytest.mark.parametrize(
    "argv",
    [
        ["syscall-latency"],
        ["record", "--args"],
        ["query", "SELECT count(*) FROM syscalls"],
        ["record", "--last", "5s", "--trigger", "syscall>1s"],
        ["serve", "--collect", "faults"],
    ],
)
def test_what_needs_more_names_the_flag_to_drop(argv):
    refusal = hookline(*argv, "--light", "--", "touch", "ran", status=None)
    assert refusal.returncode and "drop --light" in refusal.stderr and not Path("ran").exists()


def redis(spawn):
    options = "--bind 127.0.0.1 --port PORT --unixsocket socket --enable-debug-command yes --save"
    return incidents.serve(spawn, "redis-server", *options.split(), "")


def requests_during(server, command):
    return ask("requests", "--light", "-p", server.pid, "--during", f"({command}) >/dev/null")


@NEEDS_FEXIT
@pytest.mark.everywhere("6.1")
def test_within_the_budget_every_request_is_followed(spawn):
    server = redis(spawn)
    over_tcp, over_unix = f"redis-cli -p {server.port}", "redis-cli -s socket"
    command = f"{over_tcp} -r 40 get a; {over_unix} -r 30 incr b; {over_tcp} debug sleep 0.05"
    answer = undisturbed(lambda: requests_during(server, command))
    counts = {
        row["name"]: (row["latency"]["count"], row["followed"]) for row in answer["endpoints"]
    }
    sent = {"GET": 40, "INCR": 30, "DEBUG": 1}
    assert counts.keys() == sent.keys()
    assert all(followed == seen <= sent[name] for name, (seen, followed) in counts.items())
    assert sum(sent[name] - counts[name][0] for name in sent) <= skipped_hooks(answer)
    slow = only(answer["endpoints"], name="DEBUG")
    assert slow["latency"]["max_ns"] >= 50 * MS
    # The timer is set before the thread leaves its CPU, so the wait itself can be shorter.
    assert only(slow["causes"], cause="sleep")["total_ns"] >= (40 if GUEST else 49) * MS
    assert not [text for text in answer["warnings"] if "random" in text]


@pytest.mark.slow
@pytest.mark.parametrize("address", ["-p PORT", "-s socket"])
def test_past_the_budget_a_sample_stands_for_all(spawn, address):
    """About 2,000 are followed each second, so a quarter is over five deviations."""
    server = redis(spawn)
    client = f"redis-benchmark {address.replace('PORT', str(server.port))} -q"
    command = f"{client} -c 20 -n 120000 get a & {client} -c 5 -n 40000 incr b; wait"
    answer = requests_during(server, command)
    for name, count in ("GET", 120_000), ("INCR", 40_000):
        row = only(answer["endpoints"], name=name)
        assert 0.75 * count < row["latency"]["count"] < 1.25 * count
        assert row["followed"] < count / 2
    assert any("followed a random" in text for text in answer["warnings"])


@pytest.mark.slow
def test_a_trigger_switches_to_full_detail_and_back(spawn):
    stalling = (
        workload("service"),
        "requests=100000",
        "nap_us=1000",
        "stall_every=300",
        "stall_ms=60",
    )
    target = spawn(*stalling)
    options = "--light --last 60s --trigger blocked:sleep>50ms --after 300ms".split()
    tracer = start_attached(spawn, "record", *options, "-p", target.pid, stderr=-1)
    assert "blocked in sleep" in tracer.stderr.readline() and "wrote" in tracer.stderr.readline()
    wait_until(lambda: not heavy_hooks(tracer))
    whole = ask("report", "trace.hlt.1")
    total = whole["total"]
    assert total["syscalls"] is None
    assert total["time_ns"]["user"] + total["time_ns"]["syscall"] == total["cpu_ns"]
    [window] = re.findall(r"--from \S+ --to \S+", " ".join(whole["warnings"]))
    detail = ask("report", "trace.hlt.1", *window.split())
    assert detail["window_ns"] >= 250 * MS and "estimates" not in detail
    naps = only(detail["syscalls"], name="clock_nanosleep")["count"]
    wakes = sum(row["count"] for row in detail["wakers"] if row["context"] == "timer")
    assert naps > 10 and abs(naps - wakes) <= 2 + detail["unpaired_events"]
    calls = ask("syscall-latency", "-i", "trace.hlt.1")["syscalls"]
    assert abs(only(calls, name="clock_nanosleep")["latency"]["count"] - naps) <= 2


def test_an_exported_database_has_no_empty_table_of_syscalls():
    hookline("record", "--light", "--", "sleep", 0.01)
    assert "no table syscalls" in hookline("export", "trace.hlt", "-o", "a.sqlite").stderr
    database = sqlite3.connect("a.sqlite")
    assert not database.execute("SELECT 1 FROM sqlite_schema WHERE name = 'syscalls'").fetchall()
    assert database.execute("SELECT DISTINCT is_entry FROM spans").fetchall() == [(None,)]


def test_capture_saves_what_a_light_trace_can_answer():
    summary = ask("capture", "--light", "-o", "folder", "--", "sleep", 0.1)
    assert {"why", "requests", "report", "offcputime"} <= set(summary["tools"])
    assert "syscall-latency" not in summary["tools"]
