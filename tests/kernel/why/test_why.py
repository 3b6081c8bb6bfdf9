"""Each cause is planted in a real process, next to a healthy twin."""

import csv
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from diagnosis import PLANT, RUNS, examine, findings_of, kinds, play, without_real_steal
from harness import GUEST, HOOKLINE, MS, ROOT, ask, free_port, hookline, not_on_5_10, only, run
from harness import wait_until
from noise import record_undisturbed, undisturbed
from services import cargo_program
from timeline import until_first

# The kind that each scene plants, and the function that the evidence must name.
SCENES = {
    "mutex": ("lock_contention", "take_ledger"),
    "rwlock": ("lock_contention", "use_catalog"),
    "rare_hold": ("lock_contention", "take_ledger"),
    "deadlock": ("lock_contention", "take_both"),
    "file_lock": ("lock_contention", "write_log"),
    "spin": ("cpu_bound", "compute"),
    "interrupts": ("interrupt_load", None),
    "ping_pong": ("switch_storm", None),
    "tiny_writes": ("small_io", "play_tiny_writes"),
    "fresh_pages": ("memory_pressure", None),
    "redial": ("connection_churn", None),
    "losses": ("tcp_retransmits", None),
    "loop_sleep": ("blocked_event_loop", "doze"),
    "loop_burst": ("blocked_event_loop", "crunch"),
}
NOT_ON_5_10 = {
    "deadlock": "a sleeping thread's stack cannot be read",
    "file_lock": "starting from the guest's slow files outweighs the lock",
    "ping_pong": "the emulator cannot switch fast enough for a storm",
    "tiny_writes": "the emulator cannot write fast enough",
}


def diagnose(scene, health, *options, **length):
    answer, truth = play(scene, health, *options, **length)
    return findings_of(answer, truth["queued_ns"]), truth


@pytest.mark.slow
@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.parametrize("scene", SCENES)
def test_the_planted_cause_ranks_first_and_its_twin_is_spared(scene, runs):
    if GUEST == "5.10" and scene in NOT_ON_5_10:
        pytest.skip(f"on Linux 5.10, {NOT_ON_5_10[scene]}")
    kind, function = SCENES[scene]
    for _ in range(runs):
        findings, truth = diagnose(scene, "sick")
        assert kinds(findings)[:1] == [kind]
        first, evidence = findings[0], findings[0]["evidence"]
        assert first["summary"].endswith(".") and first["advice"].endswith(".")
        assert function is None or function in evidence["stack"]
        assert evidence.get("is_unreleased", False) == (scene == "deadlock")
        if scene in ("mutex", "rare_hold"):
            assert "return_ledger" in evidence["releaser_stack"]
            # The scene's own clock also runs while a woken waiter has no CPU.
            least_ns = truth["cost_ns"] - truth["queued_ns"]
            assert 0.9 * least_ns <= first["cost_ns"] <= 1.1 * truth["cost_ns"]
        if scene == "losses":
            assert 200 * MS <= evidence["worst_duration_ns"] <= 400 * MS
        assert kind not in kinds(diagnose(scene, "healthy")[0])


@pytest.mark.slow
@pytest.mark.parametrize("runs", RUNS)
def test_a_crowded_cpu_costs_what_the_kernel_says(spawn, runs):
    twin = spawn(PLANT, "crowd", "healthy", 600_000)
    for _ in range(runs):
        [truth] = record_undisturbed(PLANT, "crowd", "sick", 400)
        answer = ask("why", "trace.hlt", *until_first("exit_group"))
        first = without_real_steal(answer["findings"])[0]
        assert first["kind"] == "cpu_contention"
        assert first["cost_ns"] == pytest.approx(truth["queued_ns"], rel=0.15)
        assert examine(twin, "sleep", 0.4) == []


def test_a_neighbour_is_named(spawn):
    shutil.copy(PLANT, "neighbour")
    pinned = "taskset", "-c", max(os.sched_getaffinity(0))
    spawn(*pinned, "./neighbour", "spin", "sick", 60_000)
    victim = spawn(*pinned, PLANT, "spin", "sick", 60_000)
    answer = undisturbed(lambda: ask("why", "-p", victim.pid, "-d", "500ms"))
    finding = only(answer["findings"], kind="cpu_contention")
    rival = only(finding["evidence"]["ran_instead"], name="neighbour")
    own_ns = 500 * MS - finding["cost_ns"]
    assert rival["total_ns"] > own_ns / 2


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.parametrize("scene", ["idle_pool", "working_pool"])
def test_a_glibc_pool_is_healthy(spawn, scene, runs):
    pool = spawn(PLANT, scene, "healthy", 600_000)
    for _ in range(runs):
        assert examine(pool, "sleep", 0.4) == []


def test_a_pool_that_was_idle_before_tracing_began_is_healthy(spawn):
    pool = spawn(PLANT, "idle_pool", "healthy", 60_000)
    wait_until(lambda: len(os.listdir(f"/proc/{pool.pid}/task")) == 14)
    text = undisturbed(lambda: hookline("why", "-p", pool.pid, "-d", "300ms")).stdout
    assert "Nothing found." in text


def findings_for(*command):
    answer = undisturbed(lambda: ask("why", "--", *command), every_event=False)
    return without_real_steal(answer["findings"])


def kinds_beside_neighbours(*command):
    """Without contention that other programs caused."""
    return [
        finding["kind"]
        for finding in findings_for(*command)
        if finding["kind"] != "cpu_contention" or "target's own" in finding["summary"]
    ]


@pytest.mark.slow
@not_on_5_10("the emulated pool really is short of CPUs")
def test_rust_waits_are_told_from_its_locks():
    run("/usr/bin/rustc", ROOT / "tests/workloads/languages/pool.rs")
    assert kinds_beside_neighbours("./pool", "idle") == []
    assert kinds_beside_neighbours("./pool", "working") == []
    finding = only(findings_for("./pool", "contended"), kind="lock_contention")
    assert "pool::update_stock" in finding["summary"]


@pytest.mark.thorough
@pytest.mark.skipif(bool(GUEST), reason="the lock is told by its stack, whatever the kernel")
def test_a_parking_lot_lock_is_blamed_on_its_holder_and_not_on_the_next_waiter():
    crate = ROOT / "tests/workloads/parked_lock"
    program = cargo_program(crate, crate.name)
    summary = only(findings_for(program), kind="lock_contention")["summary"]
    assert "in parked_lock::look_up for the parking_lot lock:" in summary
    assert "released in parked_lock::rebuild_index" in summary


@pytest.mark.slow
def test_go_gets_no_false_finding():
    source = ROOT / "tests/workloads/languages/pool.go"
    run("go", "build", "-o", "pool", source, env={**os.environ, "CGO_ENABLED": "0"})
    run("strip", "pool", "-o", "stripped")
    # At the host's pace an emulated pool is overloaded, and its findings are true.
    pause = "10ms" if GUEST else "1ms"
    for command in ("./pool", "idle"), ("./pool", "working"), ("./stripped", "working"):
        assert set(kinds(findings_for(*command, pause))) <= {"cpu_contention"}


def test_a_mutex_is_known_by_its_wakeups_when_there_are_no_stacks():
    for scene, expected in ("mutex", True), ("working_pool", False):
        hookline("record", "--no-stacks", "--", PLANT, scene, "sick", 300)
        assert ("lock_contention" in kinds(ask("why", "trace.hlt")["findings"])) == expected


@pytest.mark.slow
def test_python_threads_queue_for_the_interpreter_only_if_they_compute():
    def locks(work):
        program = f"import threading, time\nfor _ in 1, 2, 3: threading.Thread({work}).start()"
        findings = findings_for(sys.executable, "-Sc", program)
        return [row["evidence"]["lock"] for row in findings if row["kind"] == "lock_contention"]

    assert locks("target=lambda: [None for _ in range(3_000_000)]") == ["Python interpreter lock"]
    assert locks("target=time.sleep, args=[0.3]") == []


@pytest.mark.slow
@pytest.mark.parametrize("runs", RUNS)
def test_a_rare_stall_tops_the_tail_beside_a_larger_steady_cost(runs):
    for _ in range(runs):
        findings, _ = diagnose("rare_stall", "sick", "--tail", length_ms=600)
        assert kinds(findings)[0] == "blocked_event_loop"
        assert "stall_rarely" in findings[0]["evidence"]["stack"]
        assert findings[0]["evidence"]["worst_duration_ns"] >= 40 * MS
        assert "blocked_event_loop" not in kinds(diagnose("rare_stall", "healthy", "--tail")[0])


def test_tail_says_when_there_are_no_requests():
    answer = ask("why", "--tail", "--", "true")
    assert answer["findings"] == []
    assert any("no request was seen" in warning for warning in answer["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize("runs", RUNS)
def test_redis_with_and_without_keep_alive(spawn, runs):
    port = free_port()
    quiet = subprocess.DEVNULL
    redis = spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", stdout=quiet)
    wait_until(lambda: run("redis-cli", "-p", port, "ping", status=None).returncode == 0)
    load = f"redis-benchmark -p {port} --csv -t get -c 2 -n 1500 >client.csv"
    for _ in range(runs):
        findings = examine(redis, "sh", "-c", f"{load} -k 0")
        assert kinds(findings)[:1] == ["connection_churn"]
        assert findings[0]["evidence"]["destination"] == f"127.0.0.1:{port}"
        assert 1400 <= findings[0]["evidence"]["connections"] <= 1510
        findings = examine(redis, "sh", "-c", f"{load} -k 1")
        # A guest cannot see that its CPU was taken away. The server then really stalls.
        [client] = csv.DictReader(Path("client.csv").read_text().splitlines())
        has_stalled = GUEST and float(client["max_latency_ms"]) >= 10
        assert set(kinds(findings)) <= {
            "cpu_bound",
            *(["blocked_event_loop"] if has_stalled else []),
        }
    assert examine(redis, "sleep", 0.3) == []


def test_the_next_command_runs_as_it_is_printed():
    trace = "a 'trace'\\; $(touch no).hlt"
    hookline("record", "-o", trace, "--", PLANT, "mutex", "sick", 300)
    findings = ask("why", trace)["findings"]
    assert "lock_contention" in kinds(findings)
    text = hookline("why", trace).stdout
    for finding in findings:
        assert f"More: {finding['command']}\n" in text
        run("sh", "-c", finding["command"].replace("hookline", shlex.quote(str(HOOKLINE)), 1))
    assert not os.path.exists("no")


def test_the_next_command_keeps_the_window_and_the_threads():
    hookline("record", "--", PLANT, "mutex", "sick", 400)
    tids = [row["tid"] for row in ask("report", "trace.hlt")["threads"][:2]]
    scope = ["--from", "50.001ms", "--to", "0.3", "--comm", "*", "--tid", f"{tids[0]},{tids[1]}"]
    finding = only(ask("why", "trace.hlt", *scope)["findings"], kind="lock_contention")
    offered = finding["command"].replace("hookline", shlex.quote(str(HOOKLINE)), 1)
    wanted = hookline("offcputime", "-i", "trace.hlt", *scope).stdout
    assert run("sh", "-c", offered).stdout == wanted
