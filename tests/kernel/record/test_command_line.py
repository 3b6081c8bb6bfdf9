"""What spares a user typing: names for ids, folders for traces, and endings for formats."""

import json
import os
import pty
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import HOOKLINE, ROOT, ask, hookline, workload
from timeline import KNOWN

SAMPLE = ROOT / "tests/data/format-1.hlt"


@pytest.fixture
def name():
    """A copy of sh whose name no other process has, and is longer than the kernel keeps."""
    path = Path(f"{os.getpid()}-with a long name")
    shutil.copy("/bin/sh", path)
    return path.name


def start(spawn, name, script="echo; read line"):
    process = spawn(f"./{name}", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_a_name_stands_for_a_parent_with_its_workers(spawn, name):
    parent = start(spawn, name, "(echo; read line); :")
    threads = ask("report", "-p", name, "-d", "10ms")["threads"]
    assert len(threads) == 2 and min(row["pid"] for row in threads) == parent.pid


def test_a_name_that_is_ambiguous_or_absent_is_refused(spawn, name):
    first, second = start(spawn, name), start(spawn, name)
    refusal = hookline("record", "-p", name, status=2).stderr
    assert re.findall(r"^ +(\d+)  \./", refusal, re.M) == [str(first.pid), str(second.pid)]
    first.kill()
    os.waitid(os.P_PID, first.pid, os.WEXITED | os.WNOWAIT)
    assert f"is process {second.pid}" in hookline("record", "-p", name, "-d", "10ms").stderr
    refusal = hookline("record", "-p", "x" + name[:15], status=1).stderr
    assert "no running process is named" in refusal and f"did you mean '{name[:15]}'" in refusal


@pytest.mark.parametrize(
    "argv",
    [
        "report {}",
        "why {} --json",
        "runqlat -i {}",
        "export {} --format csv",
        "view {} -o -",
        "query {} select(count(*))from(spans)",
    ],
)
def test_a_capture_folder_is_read_as_its_trace(argv):
    Path("run").mkdir()
    assert "no capture folder" in hookline(*argv.format("run").split(), status=1).stderr
    shutil.copy(SAMPLE, "run/trace.hlt")
    answers = [hookline(*argv.format(path).split()).stdout for path in ("run", "run/trace.hlt")]
    assert answers[0] == answers[1] != ""
    refusal = hookline(*argv.format("run").split(), "-o", "run/trace.hlt", status=None).stderr
    assert "is the input" in refusal


def test_the_ending_chooses_the_format_unless_one_is_given():
    for ending in "svg", "json", "csv", "folded":
        hookline("report", SAMPLE, "-o", f"x.{ending}")
        given = hookline("report", SAMPLE, "--format", ending).stdout
        assert Path(f"x.{ending}").read_text() == given
    hookline("compare", SAMPLE, SAMPLE, "-o", "X.HTML")
    assert Path("X.HTML").read_text().lower().startswith("<!doctype html>")
    hookline("report", SAMPLE, "--json", "-o", "x.svg")
    assert json.loads(Path("x.svg").read_text())["tool"] == "report"


@pytest.mark.parametrize(
    "argv",
    [
        "why -o x.svg",
        "profile -o x.html",
        "view -o x.svg",
        "record -o x.html",
        "prog overhead --format folded",
    ],
)
def test_a_format_that_is_lacking_is_refused_before_measuring(argv):
    refusal = hookline(*argv.split(), "--", "touch", "ran", status=2).stderr
    assert "has no format" in refusal and not list(Path().iterdir())


def test_each_tool_has_a_flame_graph_if_its_help_says_so():
    hookline("record", "--args", "--sample", 99, "--", KNOWN, "waits", 5)
    for tool in {row["name"] for row in ask("tools")["tools"]} - {"funclatency"}:
        is_listed = "flame graph) or pprof" in hookline(tool, "--help").stdout
        hookline(tool, "-i", "trace.hlt", "-o", "x.svg", status=0 if is_listed else 2)


def test_a_long_read_shows_progress_only_on_a_terminal(spawn):
    argv = "report", SAMPLE, "--interval", "1ms", "--format", "jsonl"
    screen, terminal = pty.openpty()
    reader = spawn(HOOKLINE, *argv, stdout=subprocess.PIPE, stderr=terminal)
    piped = spawn(HOOKLINE, *argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    os.close(terminal)
    # The results are far more than a pipe holds, so both are held up in the middle of the trace.
    first = reader.stdout.readline(), piped.stdout.readline()
    time.sleep(0.35)
    assert first[0] + reader.stdout.read() == first[1] + piped.stdout.read()
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    assert re.search(r"\rreading format-1.hlt: \d+% of ", shown) and shown.endswith("\r\x1b[K")
    assert piped.stderr.read() == ""


def test_profile_leads_with_functions_and_offcputime_with_what_held_up_work():
    waiters = workload("waiters")
    script = f"{waiters} naps 1 200 & {waiters} lock 3 5000; {waiters} spin 50; wait"
    hookline("record", "--sample", 999, "--", "sh", "-c", script)
    text = hookline("profile", "-i", "trace.hlt").stdout
    assert text.index("FUNCTION") < text.index("spin_long") < text.index("user:")
    assert hookline("profile", "-i", "trace.hlt", "--format", "csv").stdout.startswith("comm,")
    text = hookline("offcputime", "-i", "trace.hlt", "--all-rows").stdout
    assert text.index("want_lock") < text.index("Waits for a timer") < text.index(" nap ")
    rows = ask("offcputime", "-i", "trace.hlt")["stacks"]
    assert {row["cause"] for row in rows if "want_lock" in row["user"]} >= {"lock"}
    live = ask("offcputime", "--", waiters, "lock", 3, 5000)["stacks"]
    assert {row["cause"] for row in live if "want_lock" in row["user"]} == {"lock"}


def test_json_s_intervals_are_the_same_from_a_temporary_file_as_from_memory():
    argv = "report", SAMPLE, "--interval", "10ms"
    held = hookline(*argv, "--json").stdout
    assert held == hookline(*argv, "--json", env={**os.environ, "TMPDIR": "absent"}).stdout
    lines = hookline(*argv, "--format", "jsonl").stdout.splitlines()
    assert len(lines) > 1 and json.loads(held)["intervals"] == [json.loads(line) for line in lines]
