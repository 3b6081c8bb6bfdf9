"""offcputime and profile against workloads whose waits and CPU time are known."""

import csv
import json
import re
import signal
import subprocess

import pytest
from harness import GUEST, MS, ask, hookline, not_on_5_10, run, thorough_in, wait_until, workload
from noise import measured_noise, record_undisturbed, undisturbed
from prog_support import LOOP
from timeline import start_attached

WAITERS = workload("waiters")


def rows_in(answer, function):
    return [row for row in answer["stacks"] if function in row["user"]]


def total(answer, function, field="total_ns"):
    return sum(row[field] for row in rows_in(answer, function))


@pytest.fixture
def sleeper(spawn):
    program = spawn(WAITERS, "forever", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    program.stdout.readline()
    wait_until(lambda: ") S " in open(f"/proc/{program.pid}/stat").read())
    return program


def check_naps(answer, measured_ns):
    naps = [row for row in rows_in(answer, "nap") if row["reason"] == "sleep"]
    assert len(naps) == 1 and naps[0]["count"] == naps[0]["latency"]["count"] == 10
    assert 0.9 * 10 * 20 * MS <= naps[0]["total_ns"] <= measured_ns
    assert answer["unknown"] == {"count": 0, "total_ns": 0}
    assert "hrtimer_nanosleep" in naps[0]["kernel"] and naps[0]["user"][-1] == "_start"
    assert naps[0]["wakers"][0]["context"] == "timer"
    assert answer["skipped_stacks"] == 0


@pytest.mark.everywhere
@thorough_in("6.1", "6.12")
def test_live_waits():
    done = undisturbed(lambda: hookline("offcputime", "--json", "--", WAITERS, "naps", 10, 20))
    check_naps(json.loads(done.stdout), int(done.stderr.split()[0]))


@pytest.mark.everywhere
@thorough_in("6.1", "6.12")
def test_recorded_waits_in_every_format():
    [measured_ns] = record_undisturbed(WAITERS, "naps", 10, 20, options=["--sample", 99])
    answer = ask("offcputime", "-i", "trace.hlt")
    check_naps(answer, measured_ns)
    if GUEST:
        return

    def output(*options):
        return hookline("offcputime", "-i", "trace.hlt", *options).stdout

    folded = re.search(
        r"^waiters;_start;.*;nap;.*nanosleep.* (\d+)$", output("--format=folded"), re.M
    )
    assert int(folded[1]) == total(answer, "nap")
    assert re.search(r"inlined_nap \(inlined\)  waiters.c:\d+", output())
    rows = csv.DictReader(output("--format=csv").splitlines())
    assert sum(int(row["total_ns"]) for row in rows if "nap" in row["user"]) == total(answer, "nap")
    intervals = json.loads(output("--json", "--interval=30ms"))["intervals"]
    assert sum(total(part, "nap") for part in intervals) == total(answer, "nap")
    assert "--sample" not in hookline("profile", "-i", "trace.hlt").stderr


def test_short_waits_have_no_stack_but_keep_their_time():
    # Where requests are named, one short wait in 64 has a stack.
    options = "--stack-min", "20s", "--no-request-names"
    record_undisturbed(WAITERS, "naps", 10, 5, options=options)
    answer = ask("offcputime", "-i", "trace.hlt")
    assert not rows_in(answer, "nap") and total(answer, "[no stack]") >= 45 * MS
    assert any("--stack-min" in warning for warning in answer["warnings"])
    hidden = ask("offcputime", "-i", "trace.hlt", "--min", "20s")
    assert not hidden["stacks"] and hidden["hidden"]["count"] >= 10


def test_a_file_without_stacks_names_the_flag():
    hookline("record", "--no-stacks", "--", "true")
    assert "--sample" in hookline("profile", "-i", "trace.hlt", status=1).stderr
    assert "--stack-min" in hookline("offcputime", "-i", "trace.hlt", status=1).stderr


@pytest.mark.everywhere("6.1")
@not_on_5_10("a sleeping thread's stack cannot be read")
def test_a_thread_that_sleeps_throughout(sleeper):
    answer = ask("offcputime", "-p", sleeper.pid, "-d", "200ms")
    (row,) = answer["stacks"]
    assert "wait_forever" in row["user"] and any("pipe_read" in name for name in row["kernel"])
    assert (row["reason"], row["cut"], row["total_ns"]) == ("pipe", 1, answer["window_ns"])
    assert answer["unknown"] == {"count": 0, "total_ns": 0}


@pytest.mark.slow
@not_on_5_10("a sleeping thread's stack cannot be read")
def test_a_sleeper_has_its_stack_in_a_window_and_in_a_flight_recording(sleeper):
    hookline("record", "-p", sleeper.pid, "-d", "1.5s", "--last", "200ms", "-o", "last.hlt")
    assert rows_in(ask("offcputime", "-i", "last.hlt", "--to", "50ms"), "wait_forever")


def test_a_lock_wait_names_its_waker():
    argv = "--comm", "wanter", "--", WAITERS, "lock", 5, 20000
    answer = undisturbed(lambda: ask("offcputime", *argv))
    waits = [row for row in rows_in(answer, "want_lock") if row["reason"] == "futex"]
    assert {(waker["context"], waker["comm"]) for row in waits for waker in row["wakers"]} == {
        ("thread", "waiters")
    }
    assert not rows_in(answer, "hold_lock")


@pytest.fixture
def slow_disk():
    """The guest's own disk can finish a read before the emulated reader has gone to sleep."""
    run("modprobe", "null_blk", "irqmode=2", "completion_nsec=10000000")
    yield "/dev/nullb0"
    run("modprobe", "-r", "null_blk")


@pytest.mark.guest
@pytest.mark.thorough
def test_waits_in_page_faults(slow_disk):
    live = ask("offcputime", "--min", 0, "--", WAITERS, "fault", slow_disk)
    hookline("record", "--stack-min", 0, "--", WAITERS, "fault", slow_disk)
    for answer in live, ask("offcputime", "--min", 0, "-i", "trace.hlt"):
        faults = [row for row in rows_in(answer, "touch_pages") if "filemap_fault" in row["kernel"]]
        assert faults and all(row["user"][0] == "touch_pages" for row in faults)


@pytest.mark.guest
@pytest.mark.thorough
def test_code_in_modules_and_bpf_programs_is_named(spawn):
    """The guest's files come through the module 9pnet, and those in /run/job are not cached."""
    busy = "rawtracepoint:sys_enter { $n = nsecs; unroll(90) { $n = $n * $n % 1000003; } @ = $n; }"
    start_attached(spawn, "run", "-e", busy, stdout=subprocess.DEVNULL)
    script = f"cat /run/job/command; {LOOP} 300"
    hookline("record", "--sample", 499, "--stack-min", 0, "--", "sh", "-c", script)
    waits = ask("offcputime", "--min", 0, "-i", "trace.hlt")["stacks"]
    assert any("p9_client_rpc" in row["kernel"] for row in waits)
    functions = [row["function"] for row in ask("profile", "-i", "trace.hlt")["functions"]]
    assert any(re.fullmatch(r"bpf_prog_\w+_hookline_run", name) for name in functions)


@pytest.mark.slow
def test_samples_follow_cpu_time():
    record_undisturbed(WAITERS, "spin", 400, options=["--sample", 997])
    live = undisturbed(lambda: ask("profile", "--sample", 997, "--", WAITERS, "spin", 400))
    for answer in ask("profile", "-i", "trace.hlt"), live:
        assert total(answer, "spin_long") == pytest.approx(300 * MS, rel=0.3)
        assert total(answer, "spin_short") == pytest.approx(100 * MS, rel=0.4)
        assert all("main" in row["user"] for row in rows_in(answer, "spin_long"))
        assert answer["functions"][0]["function"] == "spin"


@pytest.mark.slow
def test_samples_agree_with_perf():
    """Debian's libbpf-tools has no profile. Both sample the same run, at unrelated rates."""
    perf = [
        "perf",
        "record",
        "-BNo",
        "data",
        "-e",
        "cpu-clock",
        "-c",
        MS,
        "--",
        WAITERS,
        "spin",
        400,
    ]
    answer = undisturbed(lambda: ask("profile", "--sample", 773, "--comm", "waiters", "--", *perf))
    theirs = run("perf", "script", "-i", "data", "-F", "ip,sym").stdout.split()
    for name in "spin_long", "spin_short":
        assert total(answer, name) == pytest.approx(theirs.count(name) * MS, rel=0.3)


@pytest.mark.guest
@pytest.mark.thorough
def test_the_whole_machine_has_kernel_threads_but_no_idle_task(spawn):
    tracer = start_attached(spawn, "record", "-a", "--sample", 199)
    run("sh", "-c", f"{WAITERS} naps 10 20; {WAITERS} spin 300")
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait() == 0
    waits, samples = (ask(tool, "-i", "trace.hlt") for tool in ("offcputime", "profile"))
    assert any("kthread" in row["kernel"] and not row["user"] for row in waits["stacks"])
    assert rows_in(waits, "take_naps") and rows_in(samples, "spin_long")
    assert not any(row["comm"].startswith("swapper") for row in waits["stacks"] + samples["stacks"])


def test_a_sleeper_is_not_sampled(sleeper):
    assert ask("profile", "--sample", 997, "-p", sleeper.pid, "-d", "200ms")["stacks"] == []


@pytest.mark.slow
def test_a_thousand_wakeful_threads_lose_no_event_and_no_time():
    with measured_noise() as noise:
        blocked = int(hookline("record", "--", WAITERS, "crowd", 100).stdout)
    reported = blocked - noise.withheld_events
    answer = ask("offcputime", "-i", "trace.hlt", "--min", 0, "--comm", "ticker")
    sleeps = [row for row in answer["stacks"] if row["reason"] == "sleep"]
    assert answer["lost_events"] == 0
    assert reported <= sum(row["count"] for row in sleeps) <= 100_000
    assert total(answer, "tick", "count") >= 2000
    assert total(answer, "tick", "count") + answer["skipped_stacks"] >= 0.99 * reported
