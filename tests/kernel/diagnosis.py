"""What the tests of `why` share.

Tests may run beside other work, so any program may really be short of a CPU. A cpu_contention
finding is set aside only if the kernel's own count of run-queue time bears it out, and
likewise a cpu_steal finding.
"""

import contextlib
import json
import shlex
from pathlib import Path

import pytest
from harness import GUEST, MS, ask, hookline, workload
from noise import stolen_ns, undisturbed

PLANT = workload("plant")
STOLEN_AT_START_NS = stolen_ns()
RUNS = [pytest.param(1, id="once")]
if not GUEST:  # under emulation one run takes up to a minute, and thorough has it on three kernels
    RUNS.append(pytest.param(10, id="ten", marks=pytest.mark.thorough))


def without_real_steal(findings):
    most_ns = stolen_ns() - STOLEN_AT_START_NS + 10 * MS
    return [row for row in findings if row["kind"] != "cpu_steal" or row["cost_ns"] > most_ns]


def findings_of(answer, queued_ns):
    """The findings, without contention for a CPU that was real."""
    costs = [(finding["latency_ns"], finding["cost_ns"]) for finding in answer["findings"]]
    assert costs == sorted(costs, reverse=True)
    return [
        finding
        for finding in without_real_steal(answer["findings"])
        if finding["kind"] != "cpu_contention" or finding["cost_ns"] > 1.2 * queued_ns + 50 * MS
    ]


def kinds(findings):
    return [finding["kind"] for finding in findings]


def play(scene, health, *options, length_ms=400):
    """The answer for a scene of tests/workloads/causes, and what the scene measured itself."""
    command = PLANT, scene, health, length_ms
    argv = "why", "--json", "-o", "why.json", *options, "--", *command
    truth = undisturbed(lambda: hookline(*argv)).stdout
    return json.loads(Path("why.json").read_text()), json.loads(truth)


def queued_ns(pid):
    paths = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[1]) for path in paths)


def examine(server, *load):
    """The findings for a running server under a load, which is not traced."""

    def scene():
        before_ns = queued_ns(server.pid)
        answer = ask("why", "-p", server.pid, "--during", shlex.join(map(str, load)))
        return answer, queued_ns(server.pid) - before_ns

    return findings_of(*undisturbed(scene, every_event=False))


@contextlib.contextmanager
def cgroup(name, limits):
    """For a guest only. Gives the file that a process writes its id to, to join."""
    root = Path("/sys/fs/cgroup")
    for key in limits:
        (root / "cgroup.subtree_control").write_text("+" + key.split(".")[0])
    (root / name).mkdir()
    for key, value in limits.items():
        (root / name / key).write_text(value)
    try:
        yield root / name / "cgroup.procs"
    finally:
        (root / name).rmdir()
