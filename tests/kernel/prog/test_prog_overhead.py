"""prog overhead, with hooks that act only for its harness. Runs are counted in the guests."""

import csv
import json
import os
import signal
import statistics
import subprocess
from pathlib import Path

import pytest
from harness import HOOKLINE, ask, hookline, only, run, wait_until, workload
from noise import undisturbed
from prog_support import LOOP, PLANTED, start_loader, warns

QUICK = ["--no-run-count", "--op", "getppid", "--rounds", 10, "-n", 10000]


def test_overhead_grows_in_step_with_the_loop():
    long = workload("planted-long.bpf.o")
    argv = *QUICK, "--load", PLANTED, "--load", long, "--samples", "t.csv"
    answer = undisturbed(lambda: ask("prog overhead", *argv), every_event=False)
    once = only(answer["comparisons"], side=PLANTED.name, against="no hook")
    thrice = only(answer["comparisons"], side=long.name, against="no hook")
    assert all(row["significant"] for row in answer["comparisons"])
    # Three times the loop, and the same small cost of getting there.
    assert 2 < thrice["added_p50_ns"] / once["added_p50_ns"] < 3.6
    assert thrice["added_p50_low_ns"] <= answer["added_p50_ns"] <= thrice["added_p50_high_ns"]
    rows = list(csv.DictReader(Path("t.csv").open()))
    times = [int(row["time_ns"]) for row in rows if row["side"] == long.name]
    assert len(times) == answer["after"]["count"] == 9000
    assert answer["after"]["p50_ns"] == pytest.approx(statistics.median_low(times), rel=0.011)


def test_a_program_on_an_unrelated_hook_is_not_significant():
    unrelated = workload("planted-unrelated.bpf.o")
    argv = "--json", "--no-run-count", "--op", "getppid", "--load", unrelated, "--fail-over", "1ns"
    done = undisturbed(lambda: hookline("prog", "overhead", *argv, status=None), every_event=False)
    assert json.loads(done.stdout)["significant"] is False and done.returncode == 0


def test_fail_over():
    hookline("prog", "overhead", *QUICK, "--load", PLANTED, "--fail-over", "5%", status=3)
    hookline("prog", "overhead", *QUICK, "--load", PLANTED, "--fail-over", "1ms")


def test_with_runs_the_users_loader():
    loader = f"echo $$ >>pids; exec {LOOP} 0 {PLANTED}"
    answer = ask("prog overhead", *QUICK, "--with", loader)
    assert answer["significant"] and answer["added_p50_ns"] > 200
    pids = Path("pids").read_text().split()
    assert len(pids) == 5 and not any(Path("/proc", pid).exists() for pid in pids)


def test_a_loader_is_heard_only_if_it_fails():
    chatter = "echo out; echo complaint >&2"
    loader = f"{chatter}; exec {LOOP} 0 {PLANTED}"
    done = hookline("prog", "overhead", "--rounds", 1, "-n", 50, "--with", loader)
    assert not {"out", "complaint", "ready"} & set((done.stdout + done.stderr).splitlines())
    failed = hookline("prog", "overhead", "--with", f"{chatter}; false", status=1)
    assert "it said: complaint" in failed.stderr


def test_switch_reaches_a_scheduler_program_twice():
    argv = "--op", "switch", "--rounds", 8, "-n", 16_000
    answer = ask("prog overhead", *argv, "--load", workload("planted-switch.bpf.o"))
    assert answer["significant"] and answer["added_p50_ns"] > 400
    assert answer["runs_per_operation"] == pytest.approx(2, abs=0.5)


@pytest.mark.thorough
def test_a_slow_loader_costs_rounds_instead_of_time():
    loader = f"sleep 0.2; exec {LOOP} 0 {PLANTED}"
    assert ask("prog overhead", "--op", "getppid", "-d", 1, "--with", loader)["rounds"] == 8


def test_a_baseline_serves_a_hook_that_stays(spawn):
    assert ask("prog overhead", *QUICK, "--save", "base.json")["after"] is None
    start_loader(spawn, 0)
    answer = ask("prog overhead", *QUICK, "--baseline", "base.json")
    assert answer["significant"] and answer["added_p50_ns"] > 200
    other = hookline("prog", "overhead", "--op", "read", "--baseline", "base.json", status=2)
    assert "measured 'getppid'" in other.stderr


@pytest.mark.parametrize("change", [{"rounds_ns": [[2**63 - 1]]}, {"failed": -1}])
def test_a_baseline_with_impossible_figures_is_refused(change):
    ask("prog overhead", *QUICK, "--save", "base.json")
    Path("base.json").write_text(json.dumps(json.loads(Path("base.json").read_text()) | change))
    refusal = hookline("prog", "overhead", *QUICK, "--baseline", "base.json", status=1).stderr
    assert "base.json is damaged" in refusal


@pytest.mark.parametrize("name", ["openat", "getppid", "read", "write", "connect", "exec"])
def test_each_operation_makes_its_syscall(name):
    call = "execve" if name == "exec" else name
    command = [HOOKLINE, "prog", "overhead", "--json", "--op", name, "--rounds", 1, "-n", 50]
    answer = json.loads(run("strace", "-ff", "-o", "log", "-e", call, *command).stdout)
    assert answer["before"]["count"] == 45 and answer["failed_operations"] == 0
    assert sum(log.read_text().count(call + "(") for log in Path().glob("log.*")) >= 50


def test_the_file_that_is_written_is_removed_even_after_a_kill(spawn):
    argv = "--no-run-count", "--op", "write", "--path", "scratch"
    assert ask("prog overhead", *argv, "--rounds", 1, "-n", 50)["failed_operations"] == 0
    assert not Path("scratch").exists()
    tool = spawn(HOOKLINE, "prog", "overhead", *argv, "-d", 600, start_new_session=True)
    wait_until(lambda: Path("scratch").exists() and Path("scratch").stat().st_size)
    os.killpg(tool.pid, signal.SIGKILL)
    wait_until(lambda: not Path("scratch").exists())


def test_a_command_is_the_operation():
    script = "echo noise; echo >>runs; exit 7"
    answer = ask("prog overhead", "-n", 4, "--", "sh", "-c", script, status=7)
    assert answer["failed_operations"] == 4 and warns(answer, "4 of 4 operations failed")
    assert Path("runs").read_text() == "\n" * 5  # one is the warm-up


def test_it_says_what_the_harness_was_denied():
    limited = ["prlimit", "--rtprio=0", "--memlock=0", "setpriv", "--inh-caps=-all"]
    command = [HOOKLINE, "prog", "overhead", "--json", *QUICK]
    answer = json.loads(run(*limited, "--bounding-set=-sys_nice,-ipc_lock", *command).stdout)
    assert warns(answer, "SCHED_FIFO") and warns(answer, "lock its buffer")


def test_an_empty_tail_call_table_is_reported_until_init_fills_it():
    empty = ["--load", workload("planted-empty.bpf.o"), "--no-run-count", "--rounds", 1, "-n", 10]
    assert warns(ask("prog overhead", *empty), "table stages is empty")
    fill = "bpftool map update id $HOOKLINE_MAP_stages key 0 0 0 0 value id $HOOKLINE_PROG_spare"
    assert not warns(ask("prog overhead", *empty, "--init", fill), "is empty")


def test_an_interrupt_gives_the_rounds_so_far(spawn):
    command = ["prog", "overhead", "--json", "--rounds", 1000, "--", "sh", "-c"]
    process = spawn(HOOKLINE, *command, "echo >>runs; sleep .02", stdout=subprocess.PIPE)
    wait_until(lambda: Path("runs").exists() and Path("runs").stat().st_size > 4)
    process.send_signal(signal.SIGINT)
    assert 3 <= json.loads(process.communicate()[0])["rounds"] < 1000 and process.returncode == 0


@pytest.mark.parametrize(
    "argv, status, message",
    [
        (["--op", "fork"], 2, "no operation 'fork'"),
        (["--op", "write", "--path", "precious"], 2, "would overwrite precious"),
        (["--path", "absent"], 1, "absent: No such file"),
        (["--cpu", "4096"], 2, "not an online CPU"),
        (["--load", "precious"], 1, "not a BPF object"),
        (["--load", PLANTED, "--fail-over", "200"], 2, "such as 200ns"),
        (["--load", PLANTED, "--init", "exit 4"], 1, "failed with status 4"),
        (["--with", "exit 5"], 1, "failed with status 5"),
        (["--baseline", "precious"], 1, "not written by --save"),
        (["no_such_program"], 1, "no loaded BPF program"),
        (["--", "no-such-command"], 125, "cannot run no-such-command"),
    ],
)
def test_mistakes_are_named(argv, status, message):
    Path("precious").write_text("data")
    assert message in hookline("prog", "overhead", "--no-run-count", *argv, status=status).stderr
    assert Path("precious").read_text() == "data"
