"""ustack through the recorder's stacks, and a script's lines as marks in a recording."""

import json
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import hookline, run, thorough_in, workload

PATHS = workload("call_paths")
LEAF = f"uprobe:{PATHS}:leaf"
GETPGID = "tracepoint:syscalls:sys_enter_getpgid"


def names(stack):
    return tuple(re.sub(r"\+\d+(@.*)?$", "", line.strip()) for line in stack.strip().splitlines())


def trace(program, *options):
    """The maps, each as a list of its elements so that a repeated key shows, and the warnings."""
    done = hookline("run", "--json", "-o", "out", *options, "-e", program)
    lines = Path("out").read_text().splitlines()
    rows = [dict(json.loads(line, object_pairs_hook=list)) for line in lines]
    return dict(row["data"][0] for row in rows if row["type"] in ("map", "hist")), done.stderr


def by_names(elements):
    return sorted((names(stack), value) for stack, value in elements)


@pytest.mark.everywhere("5.10", "6.1", "6.12")
@thorough_in("5.10", "6.1", "6.12")
def test_equal_stacks_add_up_without_frame_pointers():
    found, warnings = trace(
        f"{LEAF} {{ @all[ustack] = count(); @plus[ustack(3)]++; @least[ustack(3)] = min(arg0);"
        "@most[ustack(3)] = max(arg0); @both[ustack(2), 7] = sum(2); }",
        "-c",
        f"{PATHS} 100 noisy",
    )
    left, right = ("leaf", "middle", "left"), ("leaf", "middle", "right")
    whole = by_names(found["@all"])
    assert [(stack[:4], stack[-1], calls) for stack, calls in whole] == [
        ((*left, "main"), "_start", 100),
        ((*right, "main"), "_start", 200),
    ]
    assert by_names(found["@plus"]) == [(left, 100), (right, 200)]
    assert by_names(found["@least"]) == [(left, 0), (right, 1)]
    assert by_names(found["@most"]) == [(left, 297), (right, 299)]
    assert [total for _, total in found["@both"]] == [600] and not warnings


def test_lines_inlined_calls_and_build_ids():
    Path("app.c").write_text(
        '__attribute__((noinline)) void leaf(void) { asm volatile(""); }\n'
        "static inline __attribute__((always_inline)) void inner(void) { leaf(); }\n"
        "int main(void) { inner(); return 0; }\n"
    )
    build_id = "ab" * 20
    run("gcc", "-g", "-O1", "-no-pie", f"-Wl,--build-id=0x{build_id}", "-o", "app", "app.c")
    calls = "print(ustack(2)); print(ustack(perf, 2)); print(ustack(build_id, 1));"
    printed = hookline("-c", "./app", "-e", f"uprobe:./app:leaf {{ {calls} }}").stdout
    address, offset = re.search(
        r"0*(\w+) <leaf> \(File Offset: (\w+)\):", run("objdump", "-dF", "app").stdout
    ).groups()
    patterns = [
        r" {8}leaf\+0@\S*app.c:1",
        r" {8}\[inlined\] inner@\S*app.c:2",
        r" {8}main\+\d+@\S*app.c:3",
        rf"\t{address} leaf\+0 \(/\S*/app\)",
        r"\t\w+ inner \(inlined\)",
        r"\t\w+ main\+\d+ \(/\S*/app\)",
        f"{build_id} {offset}",
    ]
    assert re.fullmatch("\n+".join(["", *patterns, ""]), printed), printed


def test_a_flood_of_stacks_is_counted_exactly():
    found, warnings = trace(f"{LEAF} {{ @[ustack(3)] = count(); }}", "-c", f"{PATHS} 15000")
    assert [calls for _, calls in by_names(found["@"])] == [15_000, 30_000] and not warnings


def test_a_stack_is_printed_and_kept_in_a_loop():
    program = (
        f"{LEAF} /arg0 == 0/ {{ for ($i : 0..2) {{ @kept[$i] = ustack(3); }} print(@kept[1]); }}"
    )
    printed = hookline("-c", f"{PATHS} 1", "-e", program).stdout
    assert len(re.findall(r"leaf\+0\S*\s+middle\+\d+\S*\s+left\+\d+", printed)) == 3


def test_a_script_that_compares_stacks_follows_frame_pointers_and_says_so():
    program = f"{LEAF} /!has_key(@seen, ustack(1))/ {{ @seen[ustack(1)] = 1; @firsts++; }}"
    found, warnings = trace(program, "-c", f"{PATHS} 100 noisy")
    assert found["@firsts"] == 1 and "follows frame pointers" in warnings
    program = "config = { frame_pointers = true } " + f"{LEAF} {{ @[ustack] = count(); }}"
    found, warnings = trace(program, "-c", f"{PATHS} 1")
    assert not warnings and all("middle" not in stack for stack, _ in found["@"])


def stacks_in(process, probe):
    """Of a process that has printed a line, and does its work once it has read one."""
    process.stdout.readline()
    go = f"echo >/proc/{process.pid}/fd/0; head -n1 /proc/{process.pid}/fd/1; sleep 0.2"
    found, _ = trace(f"{probe} {{ @[ustack] = count(); }}", "-p", process.pid, "--during", go)
    return by_names(found["@"])


PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def test_python_frames(spawn):
    Path("job.py").write_text(
        "import os\n"
        "def ask(): os.getpgid(0)\n"
        "def once(): ask()\n"
        "def twice():\n"
        "    for _ in [[], {}]: ask()\n"
        "print(flush=True); input()\n"
        "for _ in range(500): once(); twice()\n"
        "print(flush=True); input()\n"
    )
    found = stacks_in(spawn("/usr/bin/python3", "job.py", **PIPES), GETPGID)
    own = Counter()
    # The interpreter calls a C function another way once the code is warm.
    for stack, calls in found:
        own[" ".join(re.sub(r"\(.*/", "(", f) for f in stack if "job.py" in f)] += calls
    assert own == {
        "ask (job.py:2) once (job.py:3) <module> (job.py:7)": 500,
        "ask (job.py:2) twice (job.py:5) <module> (job.py:7)": 1000,
    }


def test_javascript_frames(spawn):
    Path("job.cjs").write_text(
        "const fs = require('fs'), byte = Buffer.alloc(1);\n"
        "function ask() { process.getuid(); }\n"
        "function work() { for (let i = 0; i < 50; i++) ask(); }\n"
        "for (;; work()) { fs.writeSync(1, '\\n'); fs.readSync(0, byte); }\n"
    )
    process = spawn(shutil.which("node"), "job.cjs", **PIPES)
    found = stacks_in(process, "tracepoint:syscalls:sys_enter_getuid")
    pattern = r"ask \(\S*job.cjs:2\) work \(\S*job.cjs:3\)"
    assert sum(calls for stack, calls in found if re.search(pattern, " ".join(stack))) == 50


@pytest.mark.thorough
def test_java_frames(spawn):
    Path("Job.java").write_text(
        "class Job {\n"
        "  static void ask() { Thread.yield(); }\n"
        "  public static void main(String[] words) throws Exception {\n"
        "    for (System.out.println(); System.in.read() >= 0; System.out.println())\n"
        "      for (int i = 0; i < 50; i++) ask();\n"
        "  }\n"
        "}\n"
    )
    process = spawn("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "Job.java", **PIPES)
    found = stacks_in(process, "tracepoint:syscalls:sys_enter_sched_yield")
    pattern = "Job.ask (Job.java:2) Job.main (Job.java:5)"
    assert sum(calls for stack, calls in found if pattern in " ".join(stack)) == 50


def test_a_scripts_lines_become_marks_in_the_traced_thread_alone():
    Path("lines.bt").write_text(
        f'BEGIN {{ print("begun"); }}'
        f'{LEAF} {{ printf("call "); printf("%d\\n", arg0); @n = count(); }}'
    )
    # The second run is no child of the traced shell, and ends before it does.
    traced = f"{PATHS} 1; echo >go; cat done"
    subprocess.run(["mkfifo", "go", "done"], check=True)
    other = f"cat go; {PATHS} 2; echo >done; sleep 60"
    done = hookline("record", "--script", "lines.bt", "--during", other, "--", "sh", "-c", traced)
    assert "begun" in done.stderr and "@n: 9" in done.stderr
    events = json.loads(hookline("export", "trace.hlt", "--format", "chrome").stdout)["traceEvents"]
    marks = [event for event in events if event.get("name", "").startswith("call ")]
    assert [mark["name"] for mark in marks] == ["call 0", "call 1", "call 2"]
    threads = json.loads(hookline("report", "--json", "trace.hlt").stdout)["threads"]
    assert {m["pid"] for m in marks} == {row["pid"] for row in threads if row["comm"] == PATHS.name}


def test_a_script_with_a_mistake_stops_the_recording_before_it_begins():
    Path("bad.bt").write_text("BEGIN { prnitf(1); }")
    refusal = hookline("record", "--script", "bad.bt", "--", "touch", "ran", status=125).stderr
    assert "bad.bt:1" in refusal and list(Path().iterdir()) == [Path("bad.bt")]
