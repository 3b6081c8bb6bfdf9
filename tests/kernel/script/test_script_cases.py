"""Runs each file in scripts/, which says in comments what it must print.

    // with: WORDS     more arguments; ./scripted is the workload of that name
    // status: N       the exit status: by default 0, or 1 with an error block
    // guests: 6.1     the guests in whose part of CI it runs too
    // needs: 5.13     the oldest kernel that can run it
    // peer: REASON    why Debian's bpftrace is not asked to print the same
    /* prints ... */   all of standard output, without blank lines; "~ " starts a regular expression
    /* error ... */    lines that standard error holds; without such a block it must be empty
    /* warns ... */    the same, for a script that runs
"""

import os
import re
import shlex
from pathlib import Path

import pytest
from harness import GUEST, hookline, run, workload

CASES = sorted((Path(__file__).parent / "scripts").glob("*.bt"))
KERNEL = tuple(map(int, re.match(r"(\d+)\.(\d+)", os.uname().release).groups()))
WITH_TRACEFS = 'mountpoint -q $0 || mount -t tracefs none $0; exec "$@"'


def setting(case, name, default=""):
    found = re.search(rf"^// {name}: (.*)$", case.read_text(), re.M)
    return found[1] if found else default


def lines(text):
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def block(case, name):
    found = re.search(rf"^/\* {name}\n(.*?)^\*/", case.read_text(), re.M | re.S)
    return lines(found[1]) if found else []


def check_output(case, output):
    wanted = block(case, "prints")
    got = lines(output)
    for index, (pattern, line) in enumerate(zip(wanted, got)):
        if pattern.startswith("~ ") and re.fullmatch(pattern[2:], line):
            got[index] = pattern
    assert got == wanted


def arguments(case):
    Path("scripted").symlink_to(workload("scripted"))
    return ["-q", case, *shlex.split(setting(case, "with"))]


def parameter(case):
    is_long = GUEST and GUEST not in setting(case, "guests").split()
    return pytest.param(case, id=case.stem, marks=[pytest.mark.thorough] if is_long else [])


@pytest.mark.everywhere
@pytest.mark.parametrize("case", map(parameter, CASES))
def test_case(case):
    if GUEST in ("5.10", "6.1") and case.stem == "kstack":
        pytest.skip("this kernel's syscall tracepoints have no kernel stack, in bpftrace too")
    if KERNEL < tuple(map(int, setting(case, "needs", "0").split("."))):
        refusal = hookline("run", *arguments(case), status=1).stderr
        assert re.search("not supported before Linux|cannot tell that the loops", refusal)
        return
    status = int(setting(case, "status", 1 if block(case, "error") else 0))
    done = hookline("run", *arguments(case), status=status)
    check_output(case, done.stdout)
    messages = block(case, "error") + block(case, "warns")
    assert [line for line in messages if line not in done.stderr] == [], done.stderr
    assert messages or not done.stderr


@pytest.mark.thorough
@pytest.mark.parametrize(
    "case",
    [case for case in CASES if not setting(case, "peer") and not block(case, "error")],
    ids=lambda case: case.stem,
)
def test_bpftrace_prints_the_same(case):
    command = ["unshare", "-m", "sh", "-c", WITH_TRACEFS, "/sys/kernel/tracing", "bpftrace"]
    check_output(case, run(*command, *arguments(case)).stdout)
