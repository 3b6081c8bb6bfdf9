"""Tokio's parked tasks are read through DWARF, in a program and in a library inside Python."""

import sys

import pytest
import services
from diagnosis import RUNS, kinds
from harness import GUEST, ROOT, free_port, only, run
from parked import crowd, largest_waits, line_of, places, sample, start, verdict

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.skipif(bool(GUEST), reason="tasks are read from user space alone"),
]

CRATE = ROOT / "tests/workloads/tokio_tasks"
SERVE = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).serve(int(sys.argv[2]))"
TASKS = {
    "parked::Shared::at_mutex": ("mutex", 1),
    "parked::at_read_lock": ("mutex", 2),
    "parked::at_semaphore": ("semaphore", 3),
    "parked::at_send": ("send", 4),
    "parked::at_receive": ("receive", 5),
    "parked::at_notify": ("condition", 6),
    "parked::at_timer": ("timer", 7),
    "parked::at_join": ("join", 8),
    "parked::never": ("other", 8),
    "parked::at_socket": ("io", 9),
    "parked::at_accept": ("io", 1),
    "parked::at_tick": ("timer", 2),
    "parked::at_reply_with_timeout": ("receive", 3),
    "parked::at_unknown_with_timeout": ("other", 4),
    "parked::at_lock_in_select": ("mutex", 5),
    "parked::at_lock_in_box": ("mutex", 6),
}


@pytest.fixture(scope="module")
def program():
    return services.cargo_program(CRATE, "parked")


def serve(spawn, library):
    port = free_port()
    return services.started(spawn(sys.executable, "-c", SERVE, library, port), port)


@pytest.fixture
def ledger(spawn, program):
    return serve(spawn, program.with_name("libledger.so"))


@pytest.mark.parametrize("scheduler", ["multi", "current"])
def test_tasks_are_counted_where_they_wait(spawn, program, scheduler):
    answer = sample(start(spawn, program, scheduler, 0)[0], 2)
    assert places(answer, TASKS) == TASKS
    assert len(answer["tasks"]) == len(TASKS)
    assert only(answer["tasks"], waits_for="timer", most_tasks=7)["code"] == {
        "function": "parked::at_timer",
        "file": str(program.parents[2] / "parked.rs"),
        "line": line_of(CRATE / "parked.rs", "sleep(2 * HOUR)"),
    }
    assert only(answer["tasks"], waits_for="mutex", most_tasks=6)["stack"] == [
        "tokio::sync::rwlock::RwLock::write",
        "parked::at_lock_in_box",
        "parked::through_box",
    ]


def test_many_tasks_are_estimated_from_a_few(spawn, program):
    answer = sample(start(spawn, program, "multi", 5000)[0], 2)
    assert places(answer, ["parked::idle"])["parked::idle"][1] == pytest.approx(5000, rel=0.02)


def test_a_separate_debug_file_will_do(spawn, program, tmp_path):
    run("objcopy", "--only-keep-debug", program, "parked.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=parked.debug", program, "parked")
    assert places(sample(start(spawn, tmp_path / "parked", "multi", 0)[0], 2), TASKS) == TASKS


def test_without_debug_information_there_is_one_warning(spawn, program, tmp_path):
    run("objcopy", "--strip-all", program, "parked")
    answer = sample(start(spawn, tmp_path / "parked", "multi", 0)[0], 2)
    assert answer["tasks"] == []
    assert len([text for text in answer["warnings"] if "cannot be seen" in text]) == 1


def test_a_wait_that_cannot_be_seen_is_not_called_a_timer(spawn, program, tmp_path):
    run("objcopy", "--strip-debug", program.with_name("libledger.so"), "libledger.so")
    findings = crowd(serve(spawn, tmp_path / "libledger.so"), "/locked", seconds=2)
    assert findings and "sleep" not in kinds(findings)
    cause, on_path = largest_waits()
    assert cause["cause"] == "suspended"
    assert on_path == "its task waiting for something that cannot be seen"


@pytest.mark.parametrize("runs", RUNS)
def test_a_sleep_under_a_mutex(ledger, runs):
    for _ in range(runs):
        [finding] = crowd(ledger, "/locked", seconds=2)
        assert verdict(finding) == ("lock_contention", "ledger::post_under_lock", ["GET /locked"])
        assert "asleep in ledger::write_journal" in finding["summary"]
        assert crowd(ledger, "/unlocked", 4) == []


@pytest.mark.parametrize("runs", RUNS)
def test_too_few_permits(ledger, runs):
    for _ in range(runs):
        [finding] = crowd(ledger, "/render", seconds=2)
        assert verdict(finding) == ("queueing", "ledger::render_with_permit", ["GET /render"])
        assert crowd(ledger, "/render", 2) == []


@pytest.mark.parametrize("runs", RUNS)
def test_streams_that_share_a_mutex(ledger, runs):
    for _ in range(runs):
        [finding] = crowd(ledger, "/tokens_locked", 8, seconds=2)
        assert verdict(finding) == ("lock_contention", "ledger::next_token", ["GET /tokens_locked"])
        assert crowd(ledger, "/tokens", 8) == []
