"""top, through tmux. The truth is what tests/workloads/services/storefront.py is made to do."""

import json
import os
import re
import subprocess
import sys
import time

import pytest
from harness import ROOT, ask, free_port, hookline, only, run, wait_until
from prog_support import terminal  # noqa: F401

SPINNER = "def spin():\n while True: pass\nspin()"
NAP_ROW = "   GET /nap"  # a finding may name it too, but not in a column


@pytest.fixture
def shop(spawn):
    """An asyncio server whose /nap sleeps 40 ms, with one client that keeps asking for it."""
    port, redis_port = free_port(), free_port()
    options = ["--bind", "127.0.0.1", "--port", redis_port, "--save", ""]
    spawn("redis-server", *options, stdout=subprocess.DEVNULL)
    wait_until(lambda: run("redis-cli", "-p", redis_port, "ping", status=None).stdout == "PONG\n")
    script = ROOT / "tests" / "workloads" / "services" / "storefront.py"
    server = spawn(sys.executable, script, port, redis_port, 0, stdout=subprocess.PIPE)
    assert server.stdout.readline()
    spawn("curl", "-s", f"127.0.0.1:{port}/nap?[1-9999]", stdout=subprocess.DEVNULL)
    return server


def choose(terminal, text):  # noqa: F811
    """Rows change places, but the cursor stays on the one that it was moved to."""

    row_start = r".\s*(?!\d+ more)(\d|now)"

    def cursor():
        return next((line for line in terminal.lines() if line.startswith(">")), "")

    def step():
        terminal.press("Home")
        rows = [line for line in terminal.lines()[2:-1] if re.match(row_start, line)]
        terminal.press(
            *["Down"] * next((i for i, row in enumerate(rows) if text in row), 0), "Up", "Down"
        )
        time.sleep(0.25)
        return text in cursor()

    wait_until(step)


def test_endpoints_threads_stacks_and_a_saved_trace(terminal, shop):  # noqa: F811
    terminal.start("top", "-p", shop.pid, "--interval", "500ms")
    rate, errors, p50, unit = terminal.wait_for(NAP_ROW)[1:].split()[:4]
    assert 0 < float(rate) <= 26 and errors == "0" and (unit == "s" or float(p50) >= 39)
    assert "42 threads" in terminal.lines()[1]
    assert "sleep" in terminal.wait_for("restocker")

    choose(terminal, "restocker")
    terminal.press("Enter")
    terminal.wait_for("Stacks of restocker")
    terminal.press("Tab")
    wait_until(lambda: terminal.lines()[0].endswith("waiting"))
    assert re.search(r"\brestock\b", "\n".join(terminal.lines()))
    assert "spare-" not in "".join(terminal.lines())
    terminal.press("q")

    choose(terminal, NAP_ROW)
    terminal.press("Enter")
    assert "timer" in terminal.wait_for("Median:")
    terminal.wait_for("Stacks of GET /nap in ")
    assert "restock" not in "".join(terminal.lines())
    terminal.press("q", "s")
    terminal.wait_for("to top.hlt.1")
    assert only(ask("requests", "top.hlt")["endpoints"], name="GET /nap")["latency"]["count"]
    terminal.press("q")
    terminal.wait_for("status 0")
    assert shop.poll() is None


def test_a_finding_of_a_command_whose_output_is_held(terminal):  # noqa: F811
    script = f"import os; print('chatter', repr(os.read(0, 1)), flush=True)\n{SPINNER}"
    terminal.start(
        "top",
        "--interval",
        "500ms",
        "--",
        sys.executable,
        "-c",
        script.replace("chatter", "chat' 'ter"),
    )
    terminal.wait_for("now  cpu_")
    assert "chatter" not in "".join(terminal.lines())
    terminal.press("Enter")
    terminal.wait_for("Worst")
    terminal.press("q", "q")
    terminal.wait_for("status 0")
    terminal.wait_for("chatter b''")


@pytest.mark.thorough
def test_the_saved_trace_is_the_last_30_seconds(terminal):  # noqa: F811
    terminal.start("top", "--", "sh", "-c", "while sleep 0.1; do :; done")
    terminal.wait_for("nothing found")
    time.sleep(45)
    terminal.press("s")
    terminal.wait_for("to top.hlt.1")
    assert 30e9 <= ask("report", "top.hlt")["window_ns"] <= 41e9
    terminal.press("q")


@pytest.mark.thorough
@pytest.mark.guest("6.12")
def test_without_a_target_it_shows_the_whole_machine(terminal, spawn):  # noqa: F811
    run("mount", "--mkdir", "-t", "devpts", "devpts", "/dev/pts")  # a guest starts with none
    spinner = spawn("sha1sum", "/dev/zero")
    terminal.start("top")
    row = terminal.wait_for("%  sha1sum")[1:].split()
    assert int(row[0]) == spinner.pid and float(row[1].rstrip("%")) > 10
    choose(terminal, "%  sha1sum")
    terminal.press("Enter")
    terminal.wait_for("Stacks of sha1sum")
    terminal.press("q", "q")
    terminal.wait_for("status 0")


def test_a_save_that_fails_leaves_the_screen_open(terminal):  # noqa: F811
    terminal.start("top", "--interval", "100ms", "--save-as", "absent/t.hlt", "--", "sleep", 60)
    terminal.wait_for("nothing found")
    terminal.press("s")
    assert "No such file" in terminal.wait_for("absent/t.hlt")
    terminal.press("q")
    terminal.wait_for("status 0")
    assert os.listdir() == ["tmux.socket"]


def test_off_a_terminal_it_gives_the_intervals_of_report(spawn):
    words = "--interval", "100ms", "-d", "300ms", "--format", "jsonl", "-p", spawn("sleep", 60).pid
    top, report = (
        [json.loads(line) for line in hookline(*command, *words).stdout.splitlines()]
        for command in (["top"], ["report", "--light"])
    )
    assert len(top) == 3 and [list(part) for part in top] == [list(part) for part in report]
    assert [part["threads"] for part in top] == [part["threads"] for part in report]
    assert "at least" in hookline("top", "--interval", "1ms", "--", "true", status=2).stderr
