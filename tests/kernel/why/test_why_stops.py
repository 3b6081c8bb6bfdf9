"""Locks between processes, stopped processes and stolen time, against what they do themselves."""

import json
import os
import signal
from pathlib import Path

import pytest
from diagnosis import PLANT, cgroup, kinds
from harness import MS, ask, hookline, only, run, thorough_in, wait_until
from noise import stolen_ns, undisturbed


def why(*command):
    truth = undisturbed(lambda: hookline("why", "--json", "-o", "why.json", "--", *command)).stdout
    return json.loads(Path("why.json").read_text())["findings"], truth


@pytest.mark.everywhere
@pytest.mark.parametrize("scene", ["flock", "posix_lock", "ofd_lock", "semaphore"])
@thorough_in("6.1", "6.12")
def test_a_queue_between_processes_is_lock_contention(scene):
    findings, truth = why(PLANT, scene, "sick", 0)
    finding = only(findings, kind="lock_contention")
    if scene == "semaphore":
        assert finding["evidence"]["lock"].startswith("System V semaphore 1 of set ")
    else:
        assert finding["evidence"]["lock"] == f"file lock on inode {os.stat('turns').st_ino}"
    assert "take_turn" in finding["evidence"]["stack"]
    assert 50 * MS <= finding["cost_ns"] <= json.loads(truth)["cost_ns"]


@pytest.mark.parametrize("scene", ["flock", "semaphore"])
def test_processes_that_queue_behind_an_idle_holder_are_healthy(scene):
    assert "lock_contention" not in kinds(why(PLANT, scene, "healthy", 0)[0])


def state_of(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rsplit(") ", 1)[1][0]


def stop_of(process):
    """Of a process that was stopped before the recording."""
    finding = only(ask("why", "-p", process.pid, "-d", "100ms")["findings"], kind="stopped")
    assert finding["cost_ns"] == 100 * MS
    return finding["evidence"]["stopped_by"]


@pytest.mark.everywhere
@thorough_in("6.12")
def test_a_process_that_a_signal_has_stopped_is_found(spawn):
    sleeper = spawn("sleep", 600)
    wait_until(lambda: state_of(sleeper) == "S")
    sleeper.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(sleeper) == "T")
    assert stop_of(sleeper) == "signal"


def test_a_stop_names_who_ended_it():
    script = (
        "sleep 60 & kill -STOP $!; until grep -q stopped /proc/$!/status; do :; done;"
        "sleep 0.1; kill -CONT $!; kill $!; wait"
    )
    finding = only(why("sh", "-c", script)[0], kind="stopped")
    assert finding["cost_ns"] >= 100 * MS
    assert [row["name"] for row in finding["evidence"]["resumers"]] == ["sh"]
    assert "stopped" not in kinds(why("sleep", 0.1)[0])


def test_a_process_that_a_tracer_holds_is_found():
    strace = "strace", "-o", "/dev/null", "-e", "inject=exit_group:delay_enter=100ms", "true"
    finding = only(why(*strace)[0], kind="stopped")
    assert finding["evidence"]["stopped_by"] == "ptrace" and finding["cost_ns"] >= 90 * MS


@pytest.mark.guest
@thorough_in("6.1")
def test_a_frozen_cgroup_is_found(spawn):
    with cgroup("frozen", {}) as members:
        sleeper = spawn("sleep", 600)
        try:
            members.write_text(str(sleeper.pid))
            members.with_name("cgroup.freeze").write_text("1")
            wait_until(lambda: "frozen 1" in members.with_name("cgroup.events").read_text())
            assert stop_of(sleeper) == "freezer"
        finally:
            sleeper.kill()
            sleeper.wait()


def test_no_more_is_stolen_than_the_kernel_counts():
    before_ns = stolen_ns()
    hookline("record", "--", PLANT, "spin", "sick", 300)
    # The kernel's count lags until each CPU has had a tick, and is rounded down.
    for cpu in os.sched_getaffinity(0):
        run("taskset", "-c", cpu, PLANT, "spin", "sick", 30)
    assert ask("report", "trace.hlt")["total"]["steal_ns"] <= stolen_ns() - before_ns + 10 * MS
