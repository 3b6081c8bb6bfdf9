"""Time lands in the right column, judged by what the kernel and the workload measured."""

import collections
import re
import subprocess
from pathlib import Path

import pytest
from harness import GUEST, HOOKLINE, MS, ask, hookline, not_on_5_10, only, run, wait_until
from harness import thorough_in, workload
from noise import measured_noise, record_undisturbed, stolen_ns, undisturbed
from pytest import approx
from timeline import KNOWN, calls_by_name, record, report, start_attached, until_first

everywhere = pytest.mark.everywhere


@everywhere
def test_syscall_counts_equal_straces():
    run("strace", "-o", "strace.txt", KNOWN, "calls", 200)
    lines = Path("strace.txt").read_text().splitlines()[:-1]
    names = [re.match(r"\w+", line)[0] for line in lines]
    errors = [name for name, line in zip(names, lines) if "= -1 E" in line]
    record(KNOWN, "calls", 200)
    calls = calls_by_name()
    assert {name: row["latency"]["count"] for name, row in calls.items()} == collections.Counter(
        names
    )
    assert {
        name: row["errors"] for name, row in calls.items() if row["errors"]
    } == collections.Counter(errors)
    assert only(report("trace.hlt")["threads"], comm="known")["syscalls"] == len(names)


def record_with_steal(*command):
    """What the command printed, and the steal time meanwhile."""

    def scene():
        before_ns = stolen_ns()
        return record(*command), stolen_ns() - before_ns

    return undisturbed(scene)


@not_on_5_10("starting and exiting under emulation take over a tenth of its time")
def test_cpu_time_agrees_with_getrusage():
    [truth], stolen = record_with_steal(KNOWN, "compute", 700)
    thread = only(report("trace.hlt")["threads"], tid=truth["tid"])
    assert 0.97 * truth["rusage_ns"] <= thread["cpu_ns"] <= 1.03 * truth["rusage_ns"] + stolen
    assert thread["time_ns"]["user"] > 0.9 * thread["cpu_ns"]
    assert thread["time_ns"]["irq"] > 0


@everywhere
def test_waits_land_under_their_reason_with_their_waker():
    truths, stolen = record_with_steal(KNOWN, "waits", 2000 if GUEST else 500)
    answer = report("trace.hlt")
    assert len(truths) == 6
    for truth in truths:
        thread = only(answer["threads"], tid=truth["tid"])
        slack_ns = 0.03 * truth["blocked_ns"] + stolen
        blocked_ns = thread["blocked_ns"][truth["reason"]]
        assert blocked_ns == approx(truth["blocked_ns"], abs=slack_ns), (truth, thread)
    longest = {}
    for row in answer["wakers"]:
        longest.setdefault(row["comm"], (row["context"], row["waker_comm"]))
    assert longest["sleep"] == longest["poll"] == ("timer", "")
    assert longest["pipe"] == longest["futex"] == ("thread", "known")
    # Before Linux 6.5, a runnable ksoftirqd takes over the delivery, and the sender is not known.
    deferred = [("network", "")] if GUEST in ("5.10", "6.1") else []
    assert longest["net"] in [("thread", "known"), *deferred]
    assert longest["child"] == ("thread", "awaited")


def test_starved_threads_are_runnable_and_not_blocked():
    truths, stolen = record_with_steal(KNOWN, "starve", 250)
    answer = report("trace.hlt")
    slices = ask("cpudist", "--per-thread", "-i", "trace.hlt")["threads"]
    waits = ask("runqlat", "--per-thread", "-i", "trace.hlt")
    assert len(truths) == 3
    for truth in truths:
        scope = until_first("getrusage", "--tid", truth["tid"])
        own = only(ask("context-switches", "-i", "trace.hlt", *scope)["threads"])
        assert own["runqueue_ns"] == approx(
            truth["runqueue_ns"], abs=0.03 * own["runqueue_ns"] + stolen
        )
        assert own["involuntary"] == approx(truth["involuntary"], abs=3)
        thread = only(answer["threads"], tid=truth["tid"])
        queued = thread["time_ns"]["runqueue"]
        # It blocks to wait for its turn to end, and the kernel counts each time.
        assert queued > 400 * MS and own["voluntary"] <= truth["voluntary"]
        assert only(waits["threads"], tid=truth["tid"])["latency"]["total_ns"] == queued
        assert only(slices, tid=truth["tid"])["latency"]["total_ns"] == thread["cpu_ns"]
    rival = only(waits["ran_instead"], pid=answer["threads"][0]["pid"], comm="known")
    assert rival["delayed_ns"] > 1200 * MS


@everywhere
@thorough_in("6.1")
def test_wakeups_that_race_with_the_switch_keep_their_waker():
    [truth] = record_undisturbed(KNOWN, "ping-pong", 300 if GUEST else 2000)
    answer = report("trace.hlt")
    echo = only(answer["threads"], comm="echo")
    switches = only(ask("context-switches", "-i", "trace.hlt")["threads"], comm="echo")
    assert switches["voluntary"] == approx(truth["voluntary"], abs=5)
    woken = only(answer["wakers"], comm="echo", waker_comm="known")["count"]
    assert woken == approx(truth["voluntary"], rel=0.02, abs=5)
    assert echo["time_ns"]["unknown"] == 0
    assert ask("runqlat", "-i", "trace.hlt")["latency"]["max_ns"] < answer["window_ns"]


def test_no_event_is_missing_but_those_that_the_kernel_withholds():
    with measured_noise() as noise:
        record(workload("waiters"), "naps", 500, 1)
    # The witness also sees the process start, before the recording does.
    answer = report("trace.hlt")
    assert answer["unpaired_events"] <= noise.withheld_events and answer["lost_events"] == 0
    assert noise.withheld_events or answer["total"]["time_ns"]["unknown"] == 0


@everywhere
@thorough_in("6.12")
def test_sleepers_appear_on_attaching_and_are_cut(spawn):
    target = spawn(KNOWN, "waits", 600_000)
    tasks = Path(f"/proc/{target.pid}/task")
    wait_until(lambda: [task.read_text().count(") S ") for task in tasks.glob("*/stat")] == [1] * 7)
    answer = report("-p", target.pid, "-d", "200ms")
    assert answer["window_ns"] == 200 * MS
    for reason in ["sleep", "poll", "futex", "child", "pipe", "net"]:
        assert only(answer["threads"], comm=reason)["blocked_ns"][reason] == 200 * MS
    assert only(answer["threads"], comm="awaited")["pid"] != target.pid
    read = calls_by_name("-p", target.pid, "-d", "100ms")["read"]
    assert (read["cut"], read["latency"]["total_ns"]) == (2, 200 * MS)
    assert target.poll() is None


def test_a_thread_that_never_leaves_its_cpu_is_found(spawn):
    target = spawn("sh", "-c", ": >begun; while :; do :; done")
    wait_until(Path("begun").exists)
    [thread] = report("-p", target.pid, "-d", "300ms")["threads"]
    time = thread["time_ns"]
    assert thread["lifetime_ns"] == 300 * MS
    assert time["user"] + time["runqueue"] > 270 * MS and time["user"] > 0
    assert time["syscall"] == time["blocked"] == 0


def test_an_untraced_waker_counts_and_is_named(spawn):
    run("mkfifo", "fifo")
    target = spawn("sh", "-c", "exec cat <>fifo", stdout=subprocess.DEVNULL)
    wait_until(lambda: "(cat) S " in Path(f"/proc/{target.pid}/stat").read_text())
    asleep = f"until grep -q ') S ' /proc/{target.pid}/stat; do :; done"
    writes = f"for i in 1 2 3 4 5; do /bin/echo x >fifo; {asleep}; done"
    answer = report("-p", target.pid, "--during", writes)
    assert [thread["comm"] for thread in answer["threads"]] == ["cat"]
    assert sum(row["count"] for row in answer["wakers"] if row["waker_comm"] == "echo") == 5


def test_intervals_add_up_to_the_total():
    record(KNOWN, "waits", 200)
    answer = report("trace.hlt", "--interval", "30ms")
    intervals = answer.pop("intervals")
    assert answer == report("trace.hlt") and len(intervals) >= 7
    for field in ["window_ns", "events"]:
        assert sum(part[field] for part in intervals) == answer[field]
    for state, total in answer["total"]["time_ns"].items():
        assert sum(part["total"]["time_ns"][state] for part in intervals) == total
    waits = ask("runqlat", "-i", "trace.hlt", "--interval", "30ms")
    for field in ["count", "total_ns"]:
        assert sum(part["latency"][field] for part in waits["intervals"]) == waits["latency"][field]


@everywhere
@thorough_in("6.1", "6.12")
def test_a_thread_that_moves_between_cpus_stays_in_order():
    record(KNOWN, "hop", 100)
    calls = calls_by_name()
    assert (
        calls["getppid"]["latency"]["count"]
        == calls["sched_setaffinity"]["latency"]["count"]
        == 100
    )
    assert calls["sched_setaffinity"]["cut"] == 0
    assert ask("context-switches", "-i", "trace.hlt")["threads"][0]["migrations"] >= 99


@everywhere
@thorough_in("6.1")
def test_faults_are_counted_and_timed():
    few, many = (report("--", KNOWN, "faults", pages)["threads"][0] for pages in (1, 3001))
    assert many["faults"] - few["faults"] == approx(3000, abs=30)
    assert 3000 * 50 < many["time_ns"]["fault"] < many["cpu_ns"]


def test_a_failed_fault_ends_with_its_signal():
    [thread] = undisturbed(lambda: report("--", KNOWN, "failed-fault", 200_000_000))["threads"]
    assert thread["time_ns"]["fault"] < 0.2 * thread["time_ns"]["user"]


@everywhere
@thorough_in("6.12")
def test_a_32_bit_program_gets_the_32_bit_names():
    calls = calls_by_name("--", workload("calls32"))
    assert {name: row["latency"]["count"] for name, row in calls.items()} == {
        "execve": 1,
        "getpid": 25,
        "exit": 1,
    }


def test_signals_leave_no_restart_code_and_no_invalid_call():
    calls = calls_by_name("--", KNOWN, "interrupted", 3)
    for name in ["clock_nanosleep", "pause"]:
        assert (calls[name]["latency"]["count"], calls[name]["errors"]) == (3, 3)
    assert calls["rt_sigreturn"]["latency"]["count"] >= 6 and not calls["rt_sigreturn"]["errors"]
    assert not [name for name in calls if "syscall" in name]


@pytest.mark.everywhere
@thorough_in("6.12")
def test_an_interrupted_call_is_an_error_if_the_program_sees_one():
    failures = int(hookline("record", "--args", "--", KNOWN, "restarted").stdout)
    assert calls_by_name()["readv"]["errors"] == failures
    rows = ask("strace", "-i", "trace.hlt", "-Z", "-e", "readv")["calls"]
    assert [row["error"] for row in rows] == ["EINTR"] * failures


@pytest.mark.guest
@thorough_in("6.12")
def test_an_exit_without_an_entry_is_counted():
    record(KNOWN, "denied", 7)
    assert report("trace.hlt")["unpaired_events"] == 7
    assert calls_by_name()["getppid"]["latency"]["count"] == 7


@everywhere
@thorough_in("6.12")
def test_an_exec_from_a_second_thread_goes_on_under_the_leaders_id():
    [truth] = record(KNOWN, "exec-from-thread")
    answer = report("trace.hlt")
    assert len(answer["threads"]) == 2 and len(answer["processes"]) == 1
    assert only(answer["threads"], comm="leader")["tid"] == truth["pid"]
    after = only(answer["threads"], comm="exe")
    assert after["tid"] == after["pid"] == truth["pid"] and after["syscalls"] > 110


def test_a_target_in_a_pid_namespace_has_the_ids_seen_outside(spawn):
    outer = spawn("unshare", "--pid", "--fork", "--kill-child", "sleep", 600)
    inner = int(
        wait_until(lambda: run("pgrep", "-P", outer.pid, "-x", "sleep", status=None).stdout)
    )
    assert only(report("-p", outer.pid, "-d", "50ms")["threads"], comm="sleep")["pid"] == inner


@everywhere
@thorough_in("6.1", "6.12")
def test_inside_a_pid_namespace_an_id_used_again_is_two_threads():
    run("unshare", "--pid", "--fork", "--mount-proc", HOOKLINE, "record", "--", KNOWN, "reuse-id")
    answer = report("trace.hlt")
    assert sorted(row["comm"] for row in answer["threads"] if row["tid"] == 500) == [
        "first",
        "second",
    ]
    assert len(answer["processes"]) == 3


@pytest.mark.guest("6.1")
@pytest.mark.usefixtures("short_turns")
def test_a_wakeup_that_interrupts_a_fork_is_seen():
    """Before Linux 6.2, task storage cannot be read there. offcputime has no syscall hook,
    which Linux 7 would skip while another thread is preempted inside it."""
    answer = ask("offcputime", "--min", "1h", "--", KNOWN, "spawn-among-timers", 1000)
    # Linux 6.1 still hides a rare one (docs/kernels.md). Those in forks would be 14 or more.
    assert answer["unknown"]["count"] <= (2 if GUEST == "6.1" else 0)
    assert answer["lost_events"] == 0
    assert answer["hidden"]["count"] > 1000


@pytest.mark.guest
@thorough_in("6.12")
def test_everything_leaves_out_the_idle_task_and_hookline():
    run(HOOKLINE, "record", "-a", "--during", "sleep 0.5")
    answer = report("trace.hlt")
    names = {thread["comm"] for thread in answer["threads"]}
    assert "kthreadd" in names and not [
        name for name in names if re.match("swapper|hookline|sleep", name)
    ]
    assert sum(cpu["time_ns"]["idle"] for cpu in answer["cpus"]) > 0.3 * answer["window_ns"]
    assert all(row["tid"] for row in ask("runqlat", "--per-thread", "-i", "trace.hlt")["threads"])


@pytest.mark.guest
@thorough_in("6.1")
def test_a_cgroup_takes_in_whoever_enters_it_or_is_below_it(spawn):
    inner = Path("/sys/fs/cgroup/team/inner")
    inner.mkdir(parents=True)
    resident = spawn("sleep", 600)
    (inner / "cgroup.procs").write_text(str(resident.pid))
    tracer = start_attached(spawn, "record", "--cgroup", "/team")
    run(KNOWN, "calls", 11)
    run("sh", "-c", f"echo $$ >{inner}/cgroup.procs; exec {KNOWN} calls 50")
    tracer.terminate()
    assert tracer.wait() == 0
    assert sorted(row["comm"] for row in report("trace.hlt")["threads"]) == ["known", "sleep"]
    assert calls_by_name()["getppid"]["latency"]["count"] == 50


@pytest.mark.guest
@thorough_in("6.12")
def test_a_disk_wait_is_ended_by_the_disk():
    answer = report("--", "dd", "if=/dev/vda", "of=/dev/null", "iflag=direct", "bs=1M", "count=60")
    assert answer["threads"][0]["blocked_ns"]["disk"] > 0
    assert only(answer["wakers"], comm="dd", context="disk")["count"] >= 10
