"""The critical path, marks and requests, judged by what the workloads planted and measured."""

import json
import os
import statistics
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

import pytest
from harness import (
    BUILD,
    GUEST,
    MS,
    ROOT,
    ask,
    free_port,
    hookline,
    only,
    run,
    thorough_in,
    wait_until,
    workload,
)
from noise import record_undisturbed, undisturbed
from pytest import approx
from timeline import calls_by_name, record, start_attached

everywhere = pytest.mark.everywhere
RELAY = workload("relay")
SLOW_REQUEST = 41


def check_tiling(steps, start_ns, duration_ns):
    reached = start_ns
    for step in steps:
        assert step["start_ns"] == reached and step["duration_ns"] > 0
        reached += step["duration_ns"]
    assert reached - start_ns == duration_ns


def path(*argv):
    answer = ask("path", "trace.hlt", *argv)
    check_tiling(answer["steps"], answer["steps"][0]["start_ns"], answer["window_ns"])
    assert total_ns(answer["summary"]) == answer["window_ns"]
    for request in answer.get("requests", []):
        check_tiling(request["steps"], request["start_ns"], request["duration_ns"])
        assert total_ns(request["summary"]) == request["duration_ns"]
    return answer


def total_ns(rows, key="total_ns", **fields):
    return sum(row[key] for row in rows if fields.items() <= row.items())


def check_chain(link, delay):
    [truth] = record_undisturbed(RELAY, "chain", link, delay)
    answer = path()
    planted = total_ns(answer["steps"], "duration_ns", comm="third")
    # On a loaded machine the others wait for a CPU, which is on the path but was not planted.
    others = [row for row in answer["summary"] if row["comm"] != "third"]
    assert planted >= 0.9 * (answer["window_ns"] - total_ns(others, state="runqueue"))
    assert answer["window_ns"] >= truth["waited_ns"]
    assert total_ns(answer["summary"], comm="decoy") == 0
    top = answer["summary"][0]
    assert (top["comm"], top["holds_up"]) == ("third", "second < first < relay")
    if delay == "sleep":
        assert (top["state"], top["reason"], top["waker"]) == ("blocked", "sleep", "timer")
    else:
        assert top["state"] in ("user", "runqueue")


@pytest.mark.parametrize(
    "link, delay", [("pipe", "sleep"), ("unix", "spin"), ("tcp", "sleep"), ("futex", "spin")]
)
def test_a_delay_three_processes_down_is_the_path(link, delay):
    check_chain(link, delay)


def test_a_build_s_path_names_the_command_of_the_slow_file(spawn):
    Path("Makefile").write_text(
        "all: quick slow\n"
        "quick: ; sh -c 'sleep 0.01; :' cc quick.c\n"
        "slow: ; sh -c '(read line < pipe); :' cc 'slow file.c'\n"
    )
    os.mkfifo("pipe")
    # The writer is not traced, so the path ends in the subshell, which has no exec of its own.
    spawn("sh", "-c", "exec > pipe; sleep 0.5; echo")
    record("make", "-s", "-j2")
    answer = path()
    slow = only(answer["commands"], command="sh -c '(read line < pipe); :' cc 'slow file.c'")
    assert slow["total_ns"] > 400 * MS and only(answer["commands"], command="make -s -j2")
    assert total_ns(answer["commands"]) <= answer["window_ns"]
    assert "cc 'slow file.c'" in hookline("path", "trace.hlt").stdout


@pytest.mark.thorough
@pytest.mark.guest
def test_a_write_to_disk_is_followed_to_the_disk():
    # An emulated disk can finish a small write before the writer has gone to sleep.
    record("sh", "-c", "dd if=/dev/zero of=/dev/vda bs=4M count=20 oflag=direct status=none")
    assert total_ns(path()["summary"], comm="dd", reason="disk", waker="disk") > 0


def longest(steps):
    return max(steps, key=lambda step: step["duration_ns"])


def end_of(step):
    return step["start_ns"] + step["duration_ns"]


def test_a_shell_script_live_and_in_a_window():
    script = "sh -c 'sh -c \"sleep 0.5\" | cat' | cat"
    text = undisturbed(lambda: hookline("path", "--", "sh", "-c", script)).stdout
    assert "The critical path of sh" in text and "blocked in clock_nanosleep" in text
    record_undisturbed("sh", "-c", script)
    sleep = longest(path()["steps"])
    assert (sleep["comm"], sleep["state"]) == ("sleep", "blocked")
    start = end_of(sleep) - 250 * MS
    [step] = path("--from", f"{start}ns", "--to", f"{start + 200 * MS}ns")["steps"]
    assert (step["tid"], step["start_ns"], step["duration_ns"]) == (sleep["tid"], start, 200 * MS)
    own = path("--tid", sleep["tid"])
    assert own["thread"]["tid"] == sleep["tid"]
    # The sleep is on the shell's path only from when the last of the others began to wait.
    whole = longest(own["steps"])
    assert end_of(sleep) == end_of(whole) and whole["duration_ns"] == approx(500 * MS, rel=0.1)
    life = only(ask("report", "trace.hlt")["threads"], tid=sleep["tid"])["lifetime_ns"]
    assert own["window_ns"] == life
    assert path("--slowest", 3)["requests"] == []


def record_requests(*scene):
    def has_only_the_planted_delay(printed):
        """A slow request holds up at most the next one."""
        lengths_ns = sorted(truth["duration_ns"] for truth in printed[0])
        return lengths_ns[-3] < 50 * MS and lengths_ns[-1] < 270 * MS

    return undisturbed(lambda: record(RELAY, *scene), has_only_the_planted_delay)


def check_percentiles(hist, truths, key):
    values = sorted(truth[key] for truth in truths)
    assert hist["count"] == len(values)
    assert hist["p50_ns"] == approx(statistics.median_low(values), rel=0.1)
    assert hist["max_ns"] == approx(values[-1], rel=0.1)


@thorough_in("5.10", "6.1", "6.12")
@everywhere
def test_marked_requests_are_explained():
    [truths] = record_requests("marked")
    answer = path("--slowest", 5)
    assert answer["marked"] == len(truths)
    if not GUEST:
        check_percentiles(answer["latency"], truths, "duration_ns")
    for offset, is_queued in enumerate([False, True]):
        request = only(answer["requests"], id=str(SLOW_REQUEST + offset), name="get")
        top = request["summary"][0]
        assert (top["comm"], top["reason"], top["mark"]) == ("worker", "sleep", "look up")
        assert top["queued"] == is_queued and "look_up" in top["what"]
    assert {row["mark"] for row in answer["causes"][:2]} == {"look up"}
    # A mark is a write that fails, but no syscall of the program's.
    assert calls_by_name()["write"]["errors"] == 0


def test_requests_are_inferred_across_threads():
    [truths] = record_requests("serve", "plain")
    answer = path("--slowest", 1)
    check_percentiles(answer["latency"], truths, "duration_ns")
    check_percentiles(answer["first_byte"], truths, "first_byte_ns")
    [slowest] = answer["requests"]
    assert slowest["name"].startswith("127.0.0.1:")
    assert slowest["duration_ns"] == approx(truths[SLOW_REQUEST]["duration_ns"], rel=0.1)
    top = answer["causes"][0]
    assert (top["comm"], top["reason"]) == ("worker", "sleep")
    assert top["excess_ns"] == approx(248 * MS, rel=0.1)
    assert answer["multiplexed"] == 0 and not any("multiplex" in w for w in answer["warnings"])


def test_multiplexing_is_admitted():
    record_undisturbed(RELAY, "serve", "multiplexed")
    answer = path("--slowest", 1)
    assert answer["multiplexed"] > answer["latency"]["count"] / 2
    assert any("multiplexed" in warning for warning in answer["warnings"])


def test_redis_has_as_many_requests_as_it_counted(spawn):
    def scene():
        port = free_port()
        server = spawn("redis-server", "--port", port, "--save", "", stdout=subprocess.DEVNULL)
        client = ["redis-cli", "-p", port]
        wait_until(lambda: run(*client, "ping", status=None).stdout == "PONG\n")
        recorder = start_attached(spawn, "record", "-p", server.pid)
        run(*client, "-r", 500, "incr", "n")
        run(*client, "eval", "for i = 1, 2e7 do end", 0)
        run(*client, "shutdown", "nosave")
        recorder.wait()

    undisturbed(scene)
    answer = path("--slowest", 1)
    assert answer["latency"]["count"] == 501 and answer["multiplexed"] == 0
    assert answer["causes"][0]["state"] in ("user", "runqueue")
    assert answer["unread"]["p50_ns"] > 0


def test_make_waits_for_its_slowest_branch():
    rules = ["all: quick slow\n\ttrue", "quick:\n\ttimeout 0.3 tail -f /dev/null || true"]
    Path("Makefile").write_text("\n".join([*rules, "slow:\n\tsleep 0.7\n"]))
    record_undisturbed("make", "-s", "-j2")
    summary = path()["summary"]
    # make does not wait for the quick branch, though that wakes it first.
    assert total_ns(summary, comm="sleep", reason="sleep") >= 0.9 * 700 * MS
    assert not {"tail", "timeout"} & {row["comm"] for row in summary if row["state"] == "blocked"}


NODE_SERVER = """
const http = require("http"), crypto = require("crypto");
const [port, upstream] = process.argv.slice(1);
http.createServer((request, reply) => {
  const end = () => reply.end();
  if (request.url == "/timer") setTimeout(end, 300);
  else if (request.url == "/pool") crypto.pbkdf2("a", "b", 200000, 32, "sha256", end);
  else if (request.url == "/upstream") http.get(`http://127.0.0.1:${upstream}/timer`, end);
  else end();
}).listen(port, "127.0.0.1", () => console.log("ready"));
"""


def record_node(spawn):
    ports = free_port(), free_port()
    front, back = (
        spawn("node", "-e", NODE_SERVER, port, ports[1], stdout=subprocess.PIPE) for port in ports
    )
    assert front.stdout.readline() == back.stdout.readline() == "ready\n"
    recorder = start_attached(spawn, "record", "-p", f"{front.pid},{back.pid}")
    slow, other = (HTTPConnection("127.0.0.1", ports[0]) for _ in range(2))
    for url in ["/", "/timer", "/pool", "/upstream"]:
        slow.request("GET", url)
        for _ in range(2):
            time.sleep(0.01)
            other.request("GET", "/")
            other.getresponse().read()
        slow.getresponse().read()
    recorder.terminate()
    recorder.wait()
    front.kill()
    back.kill()
    return front, back


def test_node_requests_wait_for_their_own_events_and_not_for_other_clients(spawn):
    front, back = undisturbed(lambda: record_node(spawn))
    answer = path("--slowest", 20)
    requests = sorted(answer["requests"], key=lambda request: request["start_ns"])
    connection = [request for request in requests if request["id"] == requests[0]["id"]]
    # The call upstream is part of the request that made it.
    assert len(requests) == 12 and answer["multiplexed"] == 0
    _, timer, pool, upstream = (request["summary"] for request in connection)
    assert (timer[0]["pid"], timer[0]["waker"]) == (front.pid, "timer")
    assert pool[0]["pid"] == front.pid != pool[0]["tid"]
    assert (upstream[0]["pid"], upstream[0]["waker"]) == (back.pid, "timer")
    for summary in (timer, pool, upstream):
        assert not [row for row in summary if "untraced" in row["what"]]


def test_the_rust_example():
    run("rustc", "--edition", "2021", ROOT / "examples/marks.rs", "-L", BUILD / "lib")
    record_undisturbed("./marks")
    answer = path("--slowest", 2)
    assert answer["marked"] == 20
    assert only(answer["requests"], id="13")["summary"][0]["mark"] == "look up"


MARKER = """
#include <errno.h>
#include <stdio.h>
#include <hookline/mark.h>
int main(void)
{
    int i;
    errno = 77;
    for (i = 0; i < 100000; i++)
        hookline_mark("tick");
    printf("%d %d\\n", errno, hookline_marks_enabled());
    return 0;
}
"""


@pytest.mark.parametrize(
    "compiler, is_seen",
    [
        (["gcc", "-std=c99", "-pedantic", "-static"], True),
        (["g++", "-xc++"], True),
        (["gcc", "-DHOOKLINE_NO_MARKS"], False),
    ],
    ids=["c", "c++", "off"],
)
def test_the_header_alone_is_enough(compiler, is_seen):
    Path("marker.c").write_text(MARKER)
    run(*compiler, "-O2", "-Wall", "-Wextra", "-Werror", "-I", ROOT / "include", "marker.c")
    assert run("./a.out").stdout == "77 0\n"
    assert hookline("record", "--", "./a.out").stdout == f"77 {int(is_seen)}\n"
    assert (ask("report", "trace.hlt")["events"] > 100000) == is_seen


SERVER = """
import ctypes, sys
marks = ctypes.CDLL(sys.argv[1])
for line in sys.stdin:
    if line == "work\\n":
        marks.hookline_request_begin(ctypes.c_uint64(2**64 - 1), b"\\x1b[2J" + b"x" * 100)
        marks.hookline_request_end(ctypes.c_uint64(2**64 - 1))
    print(marks.hookline_marks_enabled(), flush=True)
"""


def test_a_running_program_notices_a_tracer_come_and_go(spawn):
    library = BUILD / "lib" / "libhookline-mark.so"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = spawn("/usr/bin/python3", "-c", SERVER, library, **pipes)

    def is_enabled(word="ask"):
        print(word, file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())

    wait_until(lambda: not is_enabled())
    recorder = start_attached(spawn, "record", "-p", server.pid)
    wait_until(is_enabled)
    is_enabled("work")
    recorder.terminate()
    recorder.wait()
    wait_until(lambda: not is_enabled())
    [request] = path("--slowest", 1)["requests"]
    assert (request["id"], request["name"]) == (str(2**64 - 1), "\x1b[2J" + "x" * 59)
    assert "\x1b" not in hookline("path", "trace.hlt", "--slowest", 1).stdout


def test_too_many_slowest_is_refused_at_once():
    done = hookline("path", "--slowest", 1001, "--", "touch", "ran", status=None)
    assert "at most 1000" in done.stderr and not Path("ran").exists()


@pytest.mark.thorough
@pytest.mark.parametrize("link", ["pipe", "unix", "tcp", "futex"])
def test_the_chain_ten_times(link):
    for turn in range(10):
        check_chain(link, ["sleep", "spin"][turn % 2])
