"""A stack that the kernel side recognises must be the one that a full unwinding would give."""

import json
import os
import re
from pathlib import Path

import pytest
from harness import ask, free_port, hookline, run, thorough_in
from stack_support import build
from timeline import skipped_hooks

AUDITED = {**os.environ, "HOOKLINE_AUDIT_STACKS": "1"}
NAPS = 300


def repeats(*flags, output="repeats"):
    return build("-fno-ipa-cp", *flags, source="repeats.c", output=output)


def waits_by_thread_name(*command):
    """Gives the workload's own account too."""
    done = hookline("offcputime", "--json", "--", *command)
    return json.loads(done.stdout), done.stderr


def assert_none_misnamed(answer, misnamed):
    """A wait whose call's end was skipped is counted at the next, after the thread's next name."""
    assert sum(row["count"] for row in misnamed) <= skipped_hooks(answer), misnamed


def assert_follow_names(answer, *names):
    """The workload names each sleep's thread after the one of these functions that it is in."""
    naps = [row for row in answer["stacks"] if "usleep" in row["user"]]
    assert {row["comm"] for row in naps} == set(names)
    assert not [row for row in naps if "[truncated]" in row["user"]]
    misnamed = [row for row in naps if set(row["user"]) & set(names) != {row["comm"]}]
    assert_none_misnamed(answer, misnamed)


@pytest.mark.everywhere
@thorough_in("5.10", "6.1", "6.12")
def test_callers_that_differ_in_one_word():
    answer, _ = waits_by_thread_name(repeats(), "twins", NAPS)
    assert_follow_names(answer, "in_left", "in_right")


def test_a_frame_of_varying_size_over_an_image_of_another_stack():
    answer, _ = waits_by_thread_name(repeats(), "alloca", 2 * NAPS)
    assert_follow_names(answer, "in_small", "in_large")


def test_libraries_that_take_each_others_place():
    libraries = [
        repeats("-shared", "-fPIC", f"-DVARIANT={name}", output=f"{name}.so")
        for name in ("in_one", "in_two")
    ]
    answer, places = waits_by_thread_name(repeats(), "libraries", 2 * NAPS, *libraries)
    assert len(set(re.findall("at 0x.*", places))) == 1
    assert_follow_names(answer, "in_one", "in_two")


def test_programs_with_the_same_addresses():
    one, two = (repeats(f"-DVARIANT={name}", output=name) for name in ("in_one", "in_two"))
    answer, places = waits_by_thread_name("setarch", "-R", one, "exec", NAPS, two)
    assert len(set(re.findall("at 0x.*", places))) == 1
    assert_follow_names(answer, "in_one", "in_two")


@pytest.mark.everywhere("6.12")
@thorough_in("6.12")
def test_kernel_stacks_follow_the_call():
    answer, _ = waits_by_thread_name(repeats(), "calls", NAPS)
    names = {"nanosleep", "poll", "select", "futex"}
    calls = [row for row in answer["stacks"] if {"vary_call", "syscall"} <= set(row["user"])]
    assert {row["comm"] for row in calls} == names
    misnamed = [row for row in calls if not re.search(rf"sys_\w*{row['comm']}", str(row["kernel"]))]
    assert_none_misnamed(answer, misnamed)


PYTHON = """
import queue, random, threading, time
def descend(depth):
    return sorted([0], key=lambda _: descend(depth - 1)) if depth else time.sleep(0.002)
def work(jobs):
    while True:
        descend(jobs.get())
jobs = queue.Queue(1)
for _ in range(3):
    threading.Thread(target=work, args=[jobs], daemon=True).start()
for _ in range(3000):
    jobs.put(random.randrange(4))
"""

JAVA = """
import java.util.concurrent.*;
public class Naps {
    static synchronized void hold() throws Exception { Thread.sleep(1); }
    static int descend(int depth, boolean naps) throws Exception {
        if (depth > 0) return descend(depth - 1, naps) + 1;
        if (naps) hold();
        return new int[100].length;
    }
    public static void main(String[] unused) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(4);
        for (int i = 0; i < 3000; i++) {
            int depth = i % 5;
            pool.submit(() -> descend(depth, true));
            for (int warm = 0; warm < i / 20; warm++) descend(depth, false);
            Thread.sleep(1);
        }
        pool.shutdownNow();
    }
}
"""

NODE = """
const cell = new Int32Array(new SharedArrayBuffer(4));
const descend = (depth, ms) =>
  depth ? descend(depth - 1, ms) + 1 : ms ? Atomics.wait(cell, 0, 0, ms).length : 0;
(async () => {
  for (let i = 0; i < 800; i++) {
    for (let warm = 0; warm < i; warm++) descend(3, 0);
    descend(i % 4, 2);
    await new Promise((done) => setTimeout(done, 2));
  }
})();
"""

GO = """
package main
import ("syscall"; "time")
func descend(depth int) int {
    if depth > 0 { return descend(depth-1) + 1 }
    syscall.Nanosleep(&syscall.Timespec{Nsec: 2e6}, nil)
    time.Sleep(2 * time.Millisecond)
    return 0
}
func main() { for i := 0; i < 800; i++ { descend(i % 4) } }
"""

REDIS = """
redis-server --bind 127.0.0.1 --port {port} --save '' --appendonly yes --hz 200 >/dev/null &
sleep 0.5; redis-cli -p {port} -r 1000 -i 0.002 incr count >/dev/null; redis-cli -p {port} shutdown
"""


def saved(name, text):
    Path(name).write_text(text)
    return name


def go_command():
    run("go", "build", saved("naps.go", GO), timeout=300)
    return ["./naps"]


@pytest.mark.thorough
@pytest.mark.parametrize(
    "make_command",
    [
        pytest.param(lambda: [repeats(), "alloca", 2000], id="c"),
        pytest.param(lambda: [repeats(), "calls", 2000], id="calls"),
        pytest.param(lambda: ["/usr/bin/python3", "-c", PYTHON], id="python"),
        pytest.param(lambda: ["java", saved("Naps.java", JAVA)], id="java"),
        pytest.param(lambda: ["node", "-e", NODE], id="node"),
        pytest.param(go_command, id="go"),
        pytest.param(lambda: ["sh", "-c", REDIS.format(port=free_port())], id="redis"),
    ],
)
def test_recognised_stacks_equal_full_unwindings(make_command):
    warnings = ask("offcputime", "--", *make_command(), env=AUDITED)["warnings"]
    print(warnings)
    assert "audit: 100 user stacks compared" in warnings
    assert not [text for text in warnings if "stacks wrong" in text]
