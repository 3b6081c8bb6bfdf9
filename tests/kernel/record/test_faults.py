"""Whatever goes wrong, the target is unharmed, what was written opens, losses are counted, and
nothing stays attached."""

import ctypes
import errno
import json
import os
import random
import re
import signal
import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness import HOOKLINE, ask, hookline, only, wait_until
from obedient import start_target
from prog_support import bpf, setting
from timeline import calls_by_name, report, skipped_hooks, start_attached

TRACE = Path("trace.hlt")
GET_FD_BY_ID = {"prog": 13, "map": 14, "link": 30}
STEP = "obedient:step"
TRACERS = [
    ["record", "--func", STEP, "--args", "--sample", 99, "--counters"],
    ["record", "--last", "1s"],
    ["strace", "-o", "calls"],
    ["funclatency", STEP],
    ["offcputime"],
]


def stop(tracer):
    tracer.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, tracer.pid, os.WSTOPPED)


def held_by(pid):
    """The kernel's ids of the BPF programs, maps and links that a process has open."""
    held = set()
    for fd in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            held |= set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", fd.read_text(), re.M))
    return held


def wait_until_released(held):
    def exists(kind, number):
        fd = bpf(GET_FD_BY_ID[kind], struct.pack("III", int(number), 0, 0))
        assert fd >= 0 or ctypes.get_errno() in (errno.ENOENT, errno.EAGAIN)
        return fd >= 0 and not os.close(fd)

    wait_until(lambda: not any(exists(*item) for item in held))


def steps_in(*source):
    return calls_by_name(*source)["getppid"]["latency"]["count"]


def has_events(growing_trace, count):
    done = hookline("report", "--json", growing_trace, status=None)
    return done.returncode == 0 and json.loads(done.stdout)["events"] >= count


def assert_strolled_unharmed(target):
    assert target.order("steps", 7) == 1 and target.answer() == 7


@pytest.mark.parametrize("rounds", [5, pytest.param(60, marks=pytest.mark.thorough)])
def test_kill_9_at_random_moments(spawn, rounds):
    target = start_target(spawn)
    chance = random.Random(rounds)
    code = target.code()
    target.tell("stroll", 1000)
    began = time.monotonic()
    tracer = start_attached(spawn, *TRACERS[0], "-p", target.pid)
    start_s = time.monotonic() - began
    assert target.code() != code and {kind for kind, _ in held_by(tracer.pid)} >= {"prog", "link"}
    for turn in range(rounds + 1):
        if turn:
            argv = TRACERS[turn % len(TRACERS)]
            tracer = spawn(HOOKLINE, *argv, "-p", target.pid, stderr=subprocess.DEVNULL)
            time.sleep(chance.uniform(0, 2 * start_s))
        if turn and chance.random() < 0.3:
            tracer.send_signal(signal.SIGTERM)  # the kill then comes while it finishes
            time.sleep(chance.uniform(0, 0.03))
        held = held_by(tracer.pid)
        tracer.kill()
        tracer.wait()
        wait_until_released(held)
        wait_until(lambda: target.code() == code)
        if TRACE.exists():
            done = hookline("report", TRACE, status=None)
            assert done.returncode == 0 or "cut short at once" in done.stderr, done.stderr
    assert_strolled_unharmed(target)


def test_a_command_outlives_a_killed_recorder(spawn):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    tracer = start_attached(spawn, "record", "--", "cat", **pipes)
    print("before", file=tracer.stdin, flush=True)
    assert tracer.stdout.readline() == "before\n"
    held = held_by(tracer.pid)
    tracer.kill()
    wait_until_released(held)
    assert tracer.communicate("after\n")[0] == "after\n"


@pytest.fixture
def small_disk(spawn):
    """A folder with room for 64 KiB, mounted for as long as the test lasts."""
    os.mkdir("disk")
    script = "mount -t tmpfs -o size=64k none disk && echo && exec cat"
    holder = spawn("unshare", "-m", "sh", "-c", script, stdin=subprocess.PIPE, stdout=-1)
    assert holder.stdout.readline()
    return Path(f"/proc/{holder.pid}/cwd/disk")


@pytest.mark.parametrize("tool", ["record", "strace"])
def test_a_disk_that_fills(spawn, small_disk, tool):
    target = start_target(spawn)
    output = small_disk / "output"
    tracer = start_attached(spawn, tool, "-p", target.pid, "-o", output, stderr=subprocess.PIPE)
    held = held_by(tracer.pid)
    target.order("steps", 10)
    wait_until(output.exists)
    if tool == "record":  # a full chunk can be larger than the disk, so a small one goes first
        target.order("steps", 2000)
        wait_until(lambda: has_events(output, 4000))
    while tracer.poll() is None:
        assert target.order("steps", 2000) == 2000
        time.sleep(0.02)
    assert tracer.returncode == 1 and "No space left on device" in tracer.stderr.read()
    wait_until_released(held)
    if tool == "record":
        assert "truncated" in report(output)["warnings"][0] and steps_in("-i", output) >= 2000
    else:
        assert output.read_text().count(f"getppid() = {os.getpid()}\n") > 500
    assert [path.name for path in small_disk.iterdir()] == ["output"]


def test_a_full_disk_does_not_cost_the_earlier_trace(spawn, small_disk):
    target = start_target(spawn)
    earlier = small_disk / "trace.hlt"
    earlier.write_bytes(bytes(64 * 1024))
    for options in [], ["--last", "1s"]:
        done = hookline("record", *options, "-p", target.pid, "-o", earlier, status=1)
        assert "No space left on device" in done.stderr
        assert list(small_disk.iterdir()) == [earlier] and earlier.stat().st_size == 64 * 1024


@pytest.mark.parametrize(
    "argv", [["record", "-o", "-"], ["strace"], ["runqlat", "--interval", "20ms"]], ids=str
)
def test_a_closed_pipe_ends_it_quietly(spawn, argv):
    target = start_target(spawn)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": False}
    tracer = start_attached(spawn, *argv, "-p", target.pid, **pipes)
    held = held_by(tracer.pid)
    target.tell("stroll", 1000)
    assert tracer.stdout.read(1)
    tracer.stdout.close()
    assert (tracer.wait(), tracer.stderr.read()) == (1, b"")
    wait_until_released(held)
    assert_strolled_unharmed(target)


def test_a_stopped_recorder_holds_nobody_up_and_counts_what_it_lost(spawn):
    target = start_target(spawn)
    tracer = start_attached(spawn, "record", "--ring-size", "256K", "-p", target.pid)
    stop(tracer)
    assert target.order("steps", 100_000) == 100_000
    tracer.send_signal(signal.SIGCONT)
    target.end()
    assert tracer.wait() == 0
    answer = report(TRACE)
    # A call is two events. The rest of what was lost is interrupts and switches.
    assert 199_998 <= 2 * steps_in() + answer["lost_events"] < 210_000
    assert answer["lost_events"] > 150_000 and answer["threads"][0]["time_ns"]["unknown"] > 0


def test_a_recorder_that_is_stopped_while_its_target_exits_loses_nothing(spawn):
    target = start_target(spawn)
    tracer = start_attached(spawn, "record", "-p", target.pid)
    stop(tracer)
    target.order("steps", 10_000)
    target.end()
    tracer.send_signal(signal.SIGCONT)
    assert tracer.wait() == 0
    assert steps_in() == 10_000 and report(TRACE)["lost_events"] == 0


@pytest.mark.parametrize("rounds", [4, pytest.param(50, marks=pytest.mark.thorough)])
def test_a_target_that_exits_while_hookline_starts(spawn, rounds):
    chance = random.Random(rounds)
    for turn in range(rounds):
        doomed = start_target(spawn)
        argv = TRACERS[turn % len(TRACERS)]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        tracer = spawn(HOOKLINE, *argv, "-p", doomed.pid, **pipes)
        time.sleep(chance.uniform(0, 0.5) ** 2)
        doomed.end()
        said = tracer.communicate(timeout=30)[1]
        assert tracer.returncode == 0 or (tracer.returncode == 1 and f"{doomed.pid}" in said), said
        if TRACE.exists():
            report(TRACE)


@pytest.mark.parametrize("forks", [500, pytest.param(20_000, marks=pytest.mark.thorough)])
def test_a_target_that_forks_wildly(spawn, forks):
    target = start_target(spawn)
    tracer = start_attached(spawn, "record", "-p", target.pid)
    assert target.order("forks", forks) == forks
    target.end()
    assert tracer.wait() == 0
    answer = report(TRACE)
    assert answer["lost_events"] == 0 and steps_in() == 3 * forks
    assert (len(answer["processes"]), len(answer["threads"])) == (1 + 2 * forks, 1 + 3 * forks)


@pytest.mark.guest("6.1")
def test_a_cpu_that_goes_offline_and_comes_back(spawn):
    target = start_target(spawn)
    assert target.order("move", 1) == 1
    tracer = start_attached(spawn, "record", "--no-stacks", "-p", target.pid)
    target.order("steps", 1000)
    with setting("/sys/devices/system/cpu/cpu1/online", "0"):
        target.order("steps", 200)
        time.sleep(0.5)
    assert target.order("move", 1) == 1
    target.order("steps", 30)
    target.order("spin", 30_000_000)
    target.end()
    assert tracer.wait() == 0
    answer = report(TRACE)
    assert 0 <= 1230 - steps_in() <= skipped_hooks(answer)
    assert any("CPU 1 came online" in warning for warning in answer["warnings"])
    time_ns = only(answer["threads"])["time_ns"]
    assert time_ns["user"] > 5 * time_ns["fault"]


def test_several_hooklines_at_once(spawn):
    target = start_target(spawn)

    def start(*argv, **options):
        return start_attached(spawn, *argv, "-p", target.pid, **options)

    code = target.code()
    # Both write trace.hlt, so the first goes on in trace.hlt.old.
    recorders = [start("record", "--func", STEP)]
    wait_until(TRACE.exists)
    recorders.append(start("record"))
    timer, doomed = (start("funclatency", STEP, "--json", stdout=subprocess.PIPE) for _ in "12")
    target.order("steps", 1000)
    doomed.kill()
    doomed.wait()
    target.order("steps", 234)
    assert target.code() != code
    for tracer in timer, *recorders:
        tracer.terminate()
    assert json.loads(timer.communicate()[0])["latency"]["count"] == 1234
    assert [recorder.wait() for recorder in recorders] == [0, 0]
    assert steps_in() == steps_in("-i", "trace.hlt.old") == 1234
    assert ask("funclatency", "step", "-i", "trace.hlt.old")["latency"]["count"] == 1234
    wait_until(lambda: target.code() == code)
