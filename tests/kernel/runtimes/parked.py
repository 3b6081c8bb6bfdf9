"""What the tests of parked tasks share."""

import subprocess

from harness import ask, hookline
from services import diagnose, load

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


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


def verdict(finding):
    return finding["kind"], finding["code"]["function"], finding["endpoints"]
