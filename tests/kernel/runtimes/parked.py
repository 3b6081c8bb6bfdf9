"""What the tests of parked tasks share."""

import os
import subprocess
from functools import cache

import conda
import pytest
from harness import BUILD, ask, hookline, run
from services import diagnose, load

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
STRIPPED = "-ldflags=-s -w"


def thorough(*cases):
    rows = [case if isinstance(case, tuple) else (case,) for case in cases]
    return [pytest.param(*row, marks=pytest.mark.thorough) for row in rows]


@cache
def go_build(source, version, flag):
    go = "go" if version == "debian" else conda.installed(f"go-nocgo={version}") / "bin/go"
    program = BUILD / "tests" / "tasks" / f"{version}{flag}".replace(" ", "") / source.stem
    environment = {**os.environ, "CGO_ENABLED": "0"}
    run(go, "build", flag, "-o", program, source, env=environment, timeout=600)
    return program


def start(spawn, *command):
    """The process, and the line that it prints once it is ready."""
    process = spawn(*command, **PIPES)
    return process, process.stdout.readline()


def sample(process, seconds=0.5):
    hookline("record", "-p", process.pid, "-d", seconds)
    return ask("offcputime", "-i", "trace.hlt")


def places(answer, functions):
    """What the tasks in each of those functions wait for, and how many there are."""
    return {
        function: (row["waits_for"], row["most_tasks"])
        for row in answer["tasks"]
        for function in set(row["stack"]) & set(functions)
    }


def line_of(source, text):
    return next(n for n, line in enumerate(source.read_text().splitlines(), 1) if text in line)


def crowd(server, path, clients=16, seconds=1):
    command = load(server.url, f"{path}=1", seconds=seconds, options=["-clients", clients])
    return diagnose([server], command)


def largest_waits():
    """What `requests` and `path` say that most of the time in trace.hlt went to."""
    cause = ask("requests", "-i", "trace.hlt")["endpoints"][0]["causes"][0]
    path = ask("path", "--slowest", 1, "-i", "trace.hlt")["median"]
    return cause, max(path["summary"], key=lambda row: row["total_ns"])["what"]


def verdict(finding):
    return finding["kind"], finding["code"]["function"], finding["endpoints"]
