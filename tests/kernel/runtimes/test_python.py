"""Python's frames are those that Python itself reports, in every version and way of running it."""

import json
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import conda
import pytest
from harness import (
    GUEST,
    HOOKLINE,
    ROOT,
    ask,
    hookline,
    not_on_5_10,
    run,
    thorough_in,
    wait_until,
)
from noise import undisturbed
from recorded import SAMPLE, WAIT, stacks

SOURCES = ROOT / "tests" / "workloads" / "python"
PLACES = SOURCES / "places.py"
DEBIAN = "/usr/bin/python3"
OTHER_VERSIONS = "3.9", "3.10", "3.12", "3.13", "3.14", "3.15"
VERSIONS = ["debian", *(pytest.param(name, marks=pytest.mark.thorough) for name in OTHER_VERSIONS)]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


@pytest.fixture(params=VERSIONS)
def python(request):
    if request.param == "debian":
        return Path(DEBIAN)
    if GUEST:
        pytest.skip("the walk is the same on each kernel")
    return conda.installed(f"python={request.param}") / "bin" / "python3"


def python_frames(stack):
    return [[name, file, int(line)] for kind, name, file, line in stack if kind == "python"]


def assert_naps_are(printed):
    """Each nap has the frames that it printed, and no nap has any others."""
    naps = [python_frames(stack) for stack in stacks()]
    callers = {json.dumps(frames[1:]) for frames in naps if frames and frames[0][0] == "nap"}
    assert callers == set(printed.splitlines())


def record(*command):
    return undisturbed(lambda: hookline("record", "--", *command)).stdout


@pytest.mark.everywhere
@thorough_in("6.1", "6.12")
def test_functions_files_and_lines_of_a_new_process(python):
    assert_naps_are(record(python, "-S", PLACES, "calls"))


def test_an_interpreter_that_a_running_program_has_loaded(python, spawn):
    ask_library = "import sysconfig as s; print(s.get_config_var('LIBDIR'), s.get_python_version())"
    folder, version = run(python, "-c", ask_library).stdout.split()
    library = Path(folder, f"libpython{version}.so.1.0")
    if python != Path(DEBIAN) and not library.exists():
        pytest.skip(f"this build has no {library.name}")
    run("gcc", SOURCES / "embed.c", "-o", "host")
    home = {"PYTHONHOME": str(python.parents[1])}
    command = "./host", library, "-S", PLACES, "on_request"

    def play():
        host = spawn(*command, env=home, **PIPES)
        host.stdout.readline()
        finish = f"echo >/proc/{host.pid}/fd/0; tail -s 0.05 --pid {host.pid} -f /dev/null"
        recorder = spawn(HOOKLINE, "record", "-p", host.pid, "--during", finish)
        printed = host.stdout.read()
        assert (host.wait(), recorder.wait()) == (0, 0)
        return printed

    assert_naps_are(undisturbed(play))
    [names, *_] = [
        [frame[1] for frame in stack] for stack in stacks() if "on_request" in str(stack)
    ]
    assert names.index("on_request") < names.index("<module>") < names.index("main")


@pytest.mark.everywhere
@not_on_5_10("a sleeping thread's memory cannot be read")
@thorough_in("6.1")
def test_threads_that_were_already_asleep(python, spawn):
    process = spawn(python, "-S", PLACES, "asleep", **PIPES)
    printed = "".join(process.stdout.readline() for _ in range(4))
    tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
    wait_until(
        lambda: all(re.search("sleep|select|poll", (t / "wchan").read_text()) for t in tasks)
    )
    hookline("record", "-p", process.pid, "-d", "200ms")
    assert_naps_are(printed)


def test_native_frames_lie_between_those_of_python(python):
    source = """
import ctypes, time
def compare(left, right):
    time.sleep(0.02)
    return 0
def sort():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 4)(), 4, 4, callback)
sort()
"""
    record(python, "-Sc", source)
    found = [";".join(frame[1] for frame in stack) for stack in stacks()]
    order = "(sleep|select).*;compare;.*qsort.*;ffi_call;.*;sort;<module>;.*_start$"
    assert any(re.search(order, stack) for stack in found), found


def test_a_stack_that_is_too_deep_says_so(python):
    record(python, "-S", PLACES, "too_deep")
    stack = max(stacks(WAIT), key=len)
    assert stack[-1][1] == "[truncated]"
    assert {name for name, _, _ in python_frames(stack)} <= {"nap", "recurse"}
    assert len(python_frames(stack)) > 150


def shares(sampled):
    counts = Counter(name for names in sampled for name in {"parse", "render"} & set(names))
    return {name: count / len(sampled) for name, count in counts.items()}


def sample_busy(python, spawn, length):
    process = spawn(python, "-S", PLACES, "busy", **PIPES)
    process.stdout.readline()
    hookline("record", "--sample", 999, "-p", process.pid, "-d", length)
    return process, [[frame[1] for frame in stack] for stack in stacks(SAMPLE)]


def test_samples_have_their_frames(python, spawn):
    sampled = sample_busy(python, spawn, "1s")[1]
    assert sum("busy" in names for names in sampled) >= 0.99 * len(sampled) > 0
    assert shares(sampled) == pytest.approx({"parse": 0.25, "render": 0.75}, abs=0.1)


@pytest.mark.thorough
@pytest.mark.parametrize("python", ["debian", "3.9"], indirect=True)
def test_shares_agree_with_py_spy(python, spawn):
    spy = conda.installed("py-spy") / "bin" / "py-spy"
    process, sampled = sample_busy(python, spawn, "5s")
    run(spy, "record", "-p", process.pid, "-d", 5, "-r", 499, "-f", "raw", "-o", "spy")
    theirs = [
        re.findall(r"(\w+) \(", line)
        for line in Path("spy").read_text().splitlines()
        for _ in range(int(line.split()[-1]))
    ]
    print(shares(sampled), shares(theirs))
    assert shares(sampled) == pytest.approx(shares(theirs), abs=0.05)


def test_an_unknown_version_keeps_its_native_frames_with_one_warning():
    program = Path(shutil.copy(DEBIAN, "python3"))
    symbols = run("nm", "-D", program).stdout
    address = int(re.search(r"(\w+) R Py_Version", symbols)[1], 16)
    section = re.search(r"\.rodata +\w+ +(\w+) +\w+ +(\w+)", run("objdump", "-h", program).stdout)
    with program.open("r+b") as file:
        file.seek(address - int(section[1], 16) + int(section[2], 16) + 2)
        file.write(bytes([99]))
    nap = "./python3 -Sc 'import time; time.sleep(0.2)'"
    answer = ask("offcputime", "--", "sh", "-c", f"{nap}; {nap}")
    [warning] = [text for text in answer["warnings"] if "Python" in text]
    assert "only native frames: it is CPython 3.99" in warning
    names = {name for row in answer["stacks"] for name in row["user"]}
    assert "_PyEval_EvalFrameDefault" in names and "<module>" not in names
