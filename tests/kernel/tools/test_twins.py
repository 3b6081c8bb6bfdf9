"""The syscall, scheduler and blocked-time tools, beside libbpf-tools on the same run."""

import json
import re
import subprocess

import pytest
from harness import GUEST, MS, only, run, thorough_in, wait_until, workload
from noise import undisturbed
from pytest import approx
from timeline import KNOWN, start_attached
from twins import buckets_in, start_twin, stop_twin


def held_back(spawn, *scene, program=KNOWN):
    """A workload that has its pid now, and begins when it is given a line."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    target = spawn("sh", "-c", 'echo; read go; exec "$@"', "sh", program, *scene, **pipes)
    target.stdout.readline()
    return target


def start_tool(spawn, target, *argv):
    return start_attached(spawn, *argv, "--json", "-p", target.pid, stdout=subprocess.PIPE)


def answer_of(tool):
    return json.loads(tool.communicate()[0])


@pytest.mark.everywhere("6.1")
@thorough_in("6.1")
def test_syscall_latency_agrees_with_syscount(spawn):
    def scene():
        target = held_back(spawn, "waits", 200)
        twin = start_twin(spawn, "syscount", "-L", "-T", 100, "-p", target.pid)
        tool = start_tool(spawn, target, "syscall-latency", "--min", 0)
        target.communicate("\n")
        return answer_of(tool)["syscalls"], stop_twin(twin)

    calls, text = undisturbed(scene)
    theirs = {
        name: (int(count), float(total_us) * 1000)
        for name, count, total_us in re.findall(r"^(\w+) +(\d+) +([\d.]+)$", text, re.M)
    }
    # syscount leaves out the forked child, so these are calls that only its parent makes.
    for name in "mmap", "mprotect", "write", "socket", "poll", "wait4":
        assert only(calls, name=name)["latency"]["count"] == theirs[name][0]
    for name in "poll", "wait4":
        assert only(calls, name=name)["latency"]["total_ns"] == approx(theirs[name][1], rel=0.1)


def buckets_of_thread(text, tid):
    return buckets_in(re.search(rf"^tid = {tid} .*?(?=^tid|\Z)", text, re.M | re.S)[0])


def assert_same_histogram(answer, tid, text):
    """The twins print only buckets, each of which spans a factor of two."""
    ours = only(answer["threads"], tid=tid)["latency"]
    theirs = buckets_of_thread(text, tid)
    count = sum(theirs.values())
    assert count > 10 and ours["count"] == approx(count, abs=3 + 0.1 * count)
    least_ns = sum(low_us * 1000 * number for low_us, number in theirs.items())
    assert 0.9 * least_ns <= ours["total_ns"] <= 2.2 * least_ns + 10 * MS
    lows_us = sorted(low_us for low_us, number in theirs.items() for _ in range(number))
    assert lows_us[count // 4] * 900 <= ours["p50_ns"] <= lows_us[3 * count // 4] * 2200


@pytest.mark.everywhere("6.1")
@thorough_in("6.1")
@pytest.mark.usefixtures("short_turns")
def test_the_scheduler_tools_agree_with_runqlat_and_cpudist(spawn):
    """The threads never sleep, because this cpudist only counts slices that are preempted."""

    def scene():
        target = held_back(spawn, "starve", 300 if GUEST else 150)
        names = "runqlat", "cpudist"
        twins = [start_twin(spawn, name, "-L", "-p", target.pid) for name in names]
        tools = [start_tool(spawn, target, name, "--per-thread") for name in names]
        tools.append(start_tool(spawn, target, "context-switches"))
        tids = [json.loads(line)["tid"] for line in target.communicate("\n")[0].splitlines()]
        return tids, *map(answer_of, tools), *map(stop_twin, twins)

    tids, waits, slices, switches, their_waits, their_slices = undisturbed(scene)
    switched = switches["threads"]
    assert len(tids) == 3
    for tid in tids:
        assert_same_histogram(waits, tid, their_waits)
        assert_same_histogram(slices, tid, their_slices)
        preempted = sum(buckets_of_thread(their_slices, tid).values())
        assert only(switched, tid=tid)["involuntary"] == approx(preempted, abs=3 + 0.1 * preempted)


def nap_beside_offcputime(spawn):
    """The twin prints no heading, and its user stacks need frame pointers."""
    target = held_back(spawn, "naps", 20, 25, program=workload("waiters"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    twin = spawn("offcputime", "--min-block-time", 1000, "-p", target.pid, **pipes)
    descriptors = f"cat /proc/{twin.pid}/fdinfo/*"
    wait_until(lambda: "link_id" in run("sh", "-c", descriptors, status=None).stdout)
    tools = [start_tool(spawn, target, name) for name in ("offcputime", "runqlat")]
    target.communicate("\n")
    blocks = [text for text in stop_twin(twin).split("\n\n") if "hrtimer_nanosleep" in text]
    return blocks, *map(answer_of, tools)


def test_blocked_time_agrees_with_offcputime(spawn):
    # The twin uses bpf_get_stackid, which drops a stack whose bucket another has taken.
    blocks, waits, queue = undisturbed(lambda: nap_beside_offcputime(spawn), lambda seen: seen[0])
    ours = max(waits["stacks"], key=lambda row: row["count"])
    assert "nap" in ours["user"] and all(name in blocks[0] for name in ours["kernel"])
    # The twin counts the wait for a CPU too.
    beyond_ns = sum(int(block.split()[-1]) * 1000 for block in blocks) - ours["total_ns"]
    slack_ns = 0.16 * ours["total_ns"]
    assert -slack_ns < beyond_ns < queue["latency"]["total_ns"] + slack_ns
