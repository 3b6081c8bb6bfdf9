"""Other tracers' files, judged by sums taken straight from them and by perf's own analysis."""

import gzip
import json
import re
import struct
from collections import Counter
from pathlib import Path

import pytest
from harness import OUTSIDE_DATA, ROOT, ask, hookline, only, run
from pytest import approx
from timeline import calls_by_name, report

US = 1000
DATA = ROOT / "tests" / "data"
RUNNING = ("user", "syscall", "fault", "irq")


def imported(content, *options):
    Path("input").write_bytes(content if isinstance(content, bytes) else content.encode())
    hookline("import", "input", *options)
    return report("trace.hlt")


def times_us(answer, tid):
    times = only(answer["threads"], tid=tid)["time_ns"]
    return {state: ns / US for state, ns in times.items() if ns}


def kutrace_state(event, pid):
    """The scheduler and the rarer traps have no column of their own."""
    if event >= 0x10000:
        return "user" if pid else "idle"
    if event == 0x40E:
        return "fault"
    return "idle" if event == 0x9FF and not pid else "kernel"


def kutrace_sums(path):
    """Nanoseconds by (CPU, state) and by (pid, state), as the rows give them."""
    cpus, pids, latest = Counter(), Counter(), {}
    for start, duration, cpu, pid, _, event, *_ in json.loads(path.read_text())["events"][:-1]:
        if cpu < 0 or not 0x400 <= event < 0x20000:
            continue
        start, duration = round(start * 1e9), round(duration * 1e9)
        # The row before stops short of a mark, or of the time taken to leave an idle state.
        end, *before = latest.get(cpu, (start, pid, "user"))
        latest[cpu] = (start + duration, pid, kutrace_state(event, pid))
        for (owner, state), ns in [(before, start - end), (latest[cpu][1:], duration)]:
            cpus[cpu, state] += ns
            pids[owner, state] += ns if owner else 0
    return +cpus, +pids


def own_sums(rows, key, states):
    sums = Counter()
    for row in rows:
        for state in states:
            sums[row[key], "kernel" if state in ("syscall", "irq") else state] += row["time_ns"][
                state
            ]
    return +sums


@pytest.mark.parametrize(
    "path", [DATA / "kutrace.json", OUTSIDE_DATA / "kutrace_hello_world.json"], ids=["own", "real"]
)
def test_kutrace_time_equals_the_sums_of_its_rows(path):
    if not path.exists():
        pytest.skip(f"no {path}: it is hello_world_demo.json from KUtrace")
    answer = imported(path.read_bytes())
    cpus, pids = kutrace_sums(path)
    assert own_sums(answer["cpus"], "cpu", RUNNING + ("idle",)) == cpus
    assert own_sums(answer["processes"], "pid", RUNNING) == pids
    assert answer["unpaired_events"] == 0 and answer["warnings"] == []


def test_kutrace_calls_waits_and_wakeups():
    answer = imported((DATA / "kutrace.json").read_bytes())
    read = calls_by_name()["read"]
    assert (read["latency"]["count"], read["latency"]["total_ns"]) == (1, 70 * US)
    assert calls_by_name()["openat"]["errors"] == 1
    reader = only(answer["threads"], tid=200)
    assert (reader["comm"], reader["faults"]) == ("reader.v2", 1)
    assert reader["blocked_ns"]["pipe"] == 45 * US and reader["time_ns"]["runqueue"] == 10 * US
    assert only(answer["wakers"], comm="reader.v2")["waker_comm"] == "writer"
    assert times_us(answer, 100)["runqueue"] == 10  # it was preempted: no wakeup came
    assert only(answer["threads"], tid=300)["lifetime_ns"] == 10 * US
    steps = ask("path", "trace.hlt", "--tid", 200, "--min", "1ns")["steps"]
    assert "writer" in {step["comm"] for step in steps}


# One story: time in microseconds, CPU, thread, event and fields.
NAMES = {0: "swapper", 10: "my app-1 [2]", 11: "w prev_pid=7"}
STORY = [
    (0, 0, 10, "enter", (202, "futex", 0x1000, 0x80)),
    (5, 0, 10, "switch", ("S", 0)),
    (10, 1, 11, "exit", (0, "read", -11)),
    (30, 1, 11, "enter", (202, "futex", 0x1000, 0x81)),
    (35, 1, 11, "wake", 10),
    (40, 1, 11, "exit", (202, "futex", 1)),
    (45, 0, 0, "switch", ("R", 10)),
    (50, 0, 10, "exit", (202, "futex", 0)),
    (60, 0, 10, "softirq_entry", "vec=1 [action=TIMER]"),
    (62, 0, 10, "softirq_exit", "vec=1 [action=TIMER]"),
    (70, 1, 11, "enter", (60, "exit", 0, 0)),
    (80, 1, 11, "switch", ("X", 0)),
    (100, 0, 10, "switch", ("R+", 0)),
]


def describe_raw(style, tid, event, data):
    """As trace-cmd report -R prints it."""
    if event == "switch":
        state = {"R": 0, "S": 1, "X": 16, "R+": 256}[data[0]]
        return describe("ftrace", tid, event, (state, data[1])).replace(" ==>", "")
    if style.endswith("named"):
        fields = "uaddr={2:#x} op={3:#x}" if event == "enter" else f"ret={data[2] % 2**64:#x}"
        return f"sys_{event}_{data[1]}:  __syscall_nr={data[0]} " + fields.format(*data)
    if event == "exit":
        return f"sys_exit:  id={data[0]} ret={data[2]}"
    array = struct.pack("<6Q", *data[2:], 0, 0, 0, 0).hex(" ").replace(" ", ", ")
    return f"sys_enter:  id={data[0]} args=ARRAY[{array}]"


# What comes between the thread and the event, where it is not as ftrace usually has it.
COLUMNS = {
    "trace-cmd": "[{cpu:03}]  7.{us:06}:",
    "real-time": "[{cpu:03}] d...2.. 7.{us:06}:",
    "latency": "{cpu:3}d..2.  7.{us:06}:",
    "raw latency": "{cpu:3}-0x1  7.{us:06}:",
    "latency-format": "{cpu:3}d..2. {us:4}us+:",
    "ts-diff": "[{cpu:03}]  7.{us:06}: (+5)  ",
}


def describe(style, tid, event, data):
    is_perf = style.startswith("perf")
    if style.startswith("raw") and event in ("switch", "enter", "exit"):
        return describe_raw(style, tid, event, data)
    if event == "switch" and style == "trace-cmd":
        return (
            f"sched_switch: {NAMES[tid]}:{tid} [120] {data[0]} ==> {NAMES[data[1]]}:{data[1]} [120]"
        )
    if event == "switch":
        prev = f"prev_comm={NAMES[tid]} prev_pid={tid} prev_prio=120 prev_state={data[0]}"
        return f"sched_switch: {prev} ==> next_comm={NAMES[data[1]]} next_pid={data[1]} next_prio=9"
    if event == "wake" and style == "trace-cmd":
        return f"sched_wakeup: {NAMES[data]}:{data} [120] success=1 CPU:000"
    if event == "wake":
        return f"sched_waking: comm={NAMES[data]} pid={data} prio=120 target_cpu=000"
    if event == "enter" and style.endswith("named"):
        fields = f"uaddr: {data[2]:#x}, op: {data[3]:x}"
        return f"sys_enter_{data[1]}: {fields}" if is_perf else f"sys_{data[1]}({fields})"
    if event == "exit" and style.endswith("named"):
        result = hex(data[2] % 2**64)
        return f"sys_exit_{data[1]}: {result}" if is_perf else f"sys_{data[1]} -> {result}"
    if event == "enter":
        return f"sys_enter: NR {data[0]} ({data[2]:x}, {data[3]:x}, 0, 0, 0, 0)"
    return f"sys_exit: NR {data[0]} = {data[2]}" if event == "exit" else f"{event}: {data}"


def tell(style="perf", story=STORY):
    lines = []
    for us, cpu, tid, event, data in story:
        name, pid, text = NAMES[tid], min(tid, 10), describe(style, tid, event, data)
        if style.startswith("perf"):
            lines.append(f"{name:>16} {pid:5}/{tid:<5} [{cpu:03}] 7.{us:06}000: group:{text}\n")
        else:
            columns = COLUMNS.get(style, "[{cpu:03}] d..2. 7.{us:06}:").format(cpu=cpu, us=us)
            lines.append(f"{name:>16}-{tid:<7} ({pid:7}) {columns} {text}\n")
    return lines


@pytest.mark.parametrize(
    "style", ["perf", "perf named", "ftrace", "ftrace named", "raw", "raw named", *COLUMNS]
)
def test_each_spelling_tells_the_same_story(style):
    answer = imported("".join(tell(style)), "--arch", "x86_64")
    assert times_us(answer, 10) == dict(syscall=10, blocked=30, runqueue=10, user=48, irq=2)
    assert times_us(answer, 11) == dict(user=50, syscall=20)
    assert [only(answer["threads"], tid=tid, pid=10)["comm"] for tid in (10, 11)] == [
        NAMES[10],
        NAMES[11],
    ]
    assert only(answer["threads"], tid=10)["blocked_ns"]["futex"] == 30 * US
    assert only(answer["wakers"], comm=NAMES[10])["waker_comm"] == NAMES[11]
    assert calls_by_name()["futex"]["latency"]["total_ns"] == 60 * US
    assert (answer["warnings"], answer["unpaired_events"]) == ([], 0)


@pytest.mark.parametrize(
    "columns, context",
    [
        ("[001] dn.h3.1", "interrupt"),
        ("[001] d...3.1", "thread"),
        ("1d.s2.", "interrupt"),
        ("1-0x9", "interrupt"),
        ("1-0x25", "thread"),
    ],
)
def test_the_flags_say_whether_an_interrupt_woke_a_thread(columns, context):
    lines = tell("ftrace")
    lines[4] = lines[4].replace("[001] d..2.", columns)
    assert only(imported("".join(lines))["wakers"], comm=NAMES[10])["context"] == context


def test_a_systrace_page_gives_its_ftrace_section():
    text = "# tracer: nop\n" + "".join(tell("ftrace"))
    sections = ["PROCESS DUMP\nUSER PID\nroot 1\n", text, '{"traceEvents": []}']
    page = f"<!DOCTYPE html>\n<script>\n{'x' * 2**21}\n</script>\n" + "".join(
        f'  <script class="trace-data" type="application/text">\n{section}  </script>\n'
        for section in sections
    )
    assert imported(page + "</html>\n") == imported(text)
    Path("bad").write_text(page.replace("sched_waking: comm", "sched_waking: name"))
    assert "bad, line 16: " in hookline("import", "bad", status=1).stderr


def test_events_of_other_kinds_show_that_the_recording_went_on():
    answer = imported("".join(tell("ftrace", STORY[:-1] + [(90, 0, 10, "print", "hello")])))
    assert times_us(answer, 10)["user"] == 38


SAMPLES = """\
my app 7 4100/4101 250.000100: {0} {1}:
\tffffffff817df5d8 do_mmap+0x18 ([kernel.kallsyms])
  [kernel.kallsyms][ffffffff817df5d8]
\t          401130 std::min(int, void (*)()) (inlined)
  turn.cc:12
\t          401130 turn+0x4 (/opt/my pump (deleted))
\t            8bf7 [unknown] (/lib/libc.so.6)
\tf8e2000000000001 [unknown] ([unknown])

my app 7 4100/4101 250.002100: {0} {1}:      401130 turn+0x8 (/opt/my pump (deleted))
my app 7 4100/4101 250.002200: 1 page-faults:u:      401130 turn+0x8 (/opt/my pump)
my app 7 4100/4101 250.004100: {0} {1}:      401130 turn+0x8 (/opt/my pump (deleted))
"""


@pytest.mark.parametrize(
    "period, event, period_us",
    [(1000000, "cpu-clock:ppp", 1000), (777, "cycles", 2000), ("", "cpu_core/cycles/P", 2000)],
)
def test_samples_feed_profile(period, event, period_us):
    thread = only(imported(SAMPLES.format(period, event))["threads"], pid=4100, tid=4101)
    assert (thread["comm"], thread["cpu_ns"]) == ("my app 7", 0)
    answer = ask("profile", "-i", "trace.hlt")
    assert sum(row["total_ns"] for row in answer["stacks"]) == 3 * period_us * US
    assert {
        row["function"]: (row["object"], row["self"], row["total"]) for row in answer["functions"]
    } == {
        "do_mmap": ("kernel", 1, 1),
        "std::min(int, void (*)())": ("", 0, 1),
        "turn": ("my pump", 2, 3),
        "[libc.so.6]": ("libc.so.6", 0, 1),
        "[unknown]": ("", 0, 1),
    }
    warnings = " ".join(answer["warnings"])
    assert "such as page-faults" in warnings and ("estimated" in warnings) == ("cycles" in event)
    assert "turn.cc:12" in hookline("profile", "--lines", "-i", "trace.hlt").stdout


def test_a_damaged_line_is_not_taken_for_a_frame():
    text = SAMPLES.format(1000, "cpu-clock").replace("\n\n", "\ndd 4102 250.00\n")
    Path("bad").write_text(text)
    assert "bad, line 9: " in hookline("import", "bad", status=1).stderr


def test_samples_among_other_events_change_no_time():
    sample = f"{NAMES[10]} 10/10 [000] 7.000055000: 5000 cpu-clock: 401130 turn (/opt/pump)\n"
    assert imported("".join(tell()) + sample)["threads"] == imported("".join(tell()))["threads"]
    imported("".join(tell()) + sample)
    assert only(ask("profile", "-i", "trace.hlt")["stacks"], count=1)["total_ns"] == 5 * US


def test_samples_agree_with_perf_report():
    options = ["-e", "cpu-clock", "-g", "--no-buildid", "--no-bpf-event", "-o", "perf.data"]
    run(
        "perf",
        "record",
        *options,
        "--",
        "sh",
        "-c",
        "n=0; while [ $((n+=1)) -lt 30000 ]; do :; done",
    )
    imported(run("perf", "script", "--no-inline", "-i", "perf.data").stdout)
    options = ["--no-children", "--no-inline", "-g", "none", "-F", "sample,sym", "-t", ";"]
    text = run("perf", "report", "-i", "perf.data", *options).stdout
    theirs = Counter()
    for count, name in re.findall(r"^ *(\d+) *;\[.\] (\S+)", text, re.M):
        theirs["unnamed" if name[0] in "0[" else name] += int(count)
    ours = Counter()
    for row in ask("profile", "-i", "trace.hlt")["functions"]:
        ours["unnamed" if row["function"].startswith("[") else row["function"]] += row["self"]
    assert +ours == theirs and theirs


def test_the_header_says_whose_syscall_numbers():
    imported("# arch : aarch64\n" + "".join(tell()))
    assert "accept" in calls_by_name()
    imported("# arch : aarch64\n" + "".join(tell()), "--arch", "x86_64")
    assert "futex" in calls_by_name()


@pytest.mark.parametrize("kind", ["text", "json"])
def test_how_a_file_was_saved_changes_nothing(kind):
    text = "".join(tell()) if kind == "text" else (DATA / "kutrace.json").read_text()
    clean = imported(text)
    variants = [
        "\ufeff\r\n" + text.replace("\n", "  \r\n\r\n"),
        text.replace("\n", "\r"),
        text.rstrip(),
        gzip.compress(text.encode()),
    ]
    if kind == "text":
        variants += [re.sub(r"sched_\w+|my app", "\x1b[01;31m\x1b[K\\g<0>\x1b[m\x1b[K", text)]
        variants += ["".join(reversed(tell())), text.replace("\n", "\n\t ffff81 f+0x1 (k)\n\n")]
    else:
        variants += [json.dumps(json.loads(text), indent=indent) for indent in (None, 2)]
    for variant in variants:
        assert imported(variant) == clean
    hookline("import", "-", input=text)
    assert report("trace.hlt") == clean


@pytest.mark.parametrize("first_bytes", [1, 14, 15, 40])
def test_a_gzip_of_several_members_is_their_concatenation(first_bytes):
    # The second member is more than zlib's buffer holds.
    text = ("".join(tell()) + "# padding\n" * 10_000).encode()
    members = gzip.compress(text[:first_bytes]) + gzip.compress(text[first_bytes:])
    assert imported(members) == imported(text)


@pytest.mark.parametrize(
    "kind, bad",
    [
        ("text", "Warning: something\n"),
        ("text", tell()[1][:-40] + "\n"),
        ("text", tell()[1].replace("[000]", "[99999]")),
        ("json", "[1.0, 2.0, 0],\n"),
        ("json", '[1e99, 0.1, 0, 1, 0, 65537, 0, 0, 0, "a.1"],\n'),
    ],
    ids=["prose", "cut", "cpu", "short row", "time"],
)
def test_a_bad_line_is_reported_by_number(kind, bad):
    lines = tell() if kind == "text" else (DATA / "kutrace.json").read_text().splitlines(True)
    clean = imported("".join(lines))
    before = Path("trace.hlt").read_bytes()
    Path("bad").write_text("".join(["\n", *lines[:6], bad, *lines[6:]]))
    assert "bad, line 8: " in hookline("import", "bad", status=1).stderr
    assert Path("trace.hlt").read_bytes() == before
    assert "line 8 was skipped" in hookline("import", "bad", "--skip-bad-lines").stderr
    answer = report("trace.hlt")
    assert answer["threads"] == clean["threads"] and "line 8" in answer["warnings"][0]


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "no scheduler or syscall events"),
        (b"PERFILE2h\0\0\0", "perf script"),
        ("".join(tell()).encode("utf-16"), "UTF-16"),
        (b'{"traceEvents": []}', "not KUtrace's"),
        (b'{"events": [\n', "line 2"),
        (gzip.compress("".join(tell()).encode())[:-20], "unexpected end of file"),
        (b"x" * 2**21, "longer than 1"),
    ],
    ids=["empty", "perf.data", "utf-16", "chrome", "cut", "cut gzip", "long"],
)
def test_what_cannot_be_imported_says_why(content, cause):
    Path("input").write_bytes(content)
    assert cause in hookline("import", "input", status=1).stderr
    assert "is the input" in hookline("import", "input", "-o", "input", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["input"]


def test_what_the_file_lacks_is_unknown_and_said():
    lines = tell("ftrace")
    lost = imported("".join(lines[:6] + ["CPU:0 [LOST 2 EVENTS]\n"] + lines[8:]))
    assert lost["lost_events"] == 2 and times_us(lost, 10)["unknown"] >= 55
    gap = imported("".join(lines[:6] + lines[7:]))
    assert "runqueue" not in times_us(gap, 10) and "lacks 1 switches" in gap["warnings"][0]
    late = imported("".join(lines[:2] + ["##### CPU 1 buffer started ####\n"] + lines[2:]))
    assert late["window_ns"] == 90 * US + 1 and "overwritten" in late["warnings"][0]
    bare = imported("".join(line for line in lines if "sched_switch" in line))
    assert times_us(bare, 10) == dict(blocked=40, user=55)
    assert "needs wakeups" in hookline("runqlat", "-i", "trace.hlt", status=1).stderr


LATENCY_ROW = re.compile(
    r"(\S+):(\d+) *\| *([\d.]+) ms \| *(\d+) \| avg: *([\d.]+) ms \| max: *([\d.]+) ms"
)


def kernel_preemptions_ms(text, tid):
    """The waits after a switch in state R+, which perf 6.1 does not take for runnable."""
    pattern = rf"([\d.]+): .* prev_pid={tid} .*=R\+ (?s:.*?) ([\d.]+): .* next_pid={tid} "
    return [(float(end) - float(start)) * 1000 for start, end in re.findall(pattern, text)]


@pytest.mark.thorough
@pytest.mark.guest("6.1")
def test_perf_sched_record_agrees_with_perf_sched_latency():
    # Three processes compute on one CPU, for a second each.
    script = "for i in 1 2 3; do (ulimit -t 1; while :; do :; done) & done; wait"
    options = ["--no-buildid", "--synth=no", "--no-bpf-event", "-m", 256, "-o", "perf.data"]
    # This perf's own analysis ignores the sched_waking that it records.
    options += ["-e", "sched:sched_wakeup"]
    run("perf", "sched", "record", *options, "--", "taskset", "-c", 1, "sh", "-c", script)
    text = run("perf", "script", "-i", "perf.data", "--ns", "-F", "+pid").stdout
    answer = imported(text)
    rows = LATENCY_ROW.findall(run("perf", "sched", "latency", "-p", "-i", "perf.data").stdout)
    workers = sorted((int(row[1]), *map(float, row[2:])) for row in rows if row[0] == "sh")[1:]
    assert len(workers) == 3
    for tid, runtime_ms, switches, mean_ms, max_ms in workers:
        waits = ask("runqlat", "-i", "trace.hlt", "--tid", tid)["latency"]
        unseen = kernel_preemptions_ms(text, tid)
        print(times_us(answer, tid), waits["count"], runtime_ms, switches, mean_ms, unseen)
        assert times_us(answer, tid)["user"] / 1000 == approx(runtime_ms, rel=0.05)
        assert waits["count"] == switches + len(unseen) and switches > 3
        assert waits["total_ns"] / 1e6 == approx(mean_ms * switches + sum(unseen), rel=0.01)
        assert waits["max_ns"] / 1e6 == approx(max([max_ms, *unseen]), rel=0.02)


@pytest.mark.guest("6.1")
def test_ftrace_has_the_calls_that_were_made():
    Path("tracefs").mkdir()
    script = """
        mount -t tracefs none tracefs && mkdir tracefs/instances/own && cd tracefs/instances/own
        echo 1 > options/record-tgid
        echo sched_switch sched_waking sys_enter_getppid sys_exit_getppid > set_event
        perl -e 'getppid() for 1 .. 300'
        echo 0 > tracing_on; cat trace; cd ..; rmdir own
    """
    answer = imported(run("unshare", "-m", "sh", "-ec", script).stdout)
    assert only(answer["threads"], comm="perl")["syscalls"] == 300
    assert answer["lost_events"] == 0


@pytest.mark.thorough
@pytest.mark.guest("6.1")
def test_each_mode_of_trace_cmd_report_gives_the_same_times():
    events = [f"-e{name}" for name in ("sched", "raw_syscalls", "irq", "task")]
    script = (
        f"mount -t tracefs none /sys/kernel/tracing; trace-cmd record {' '.join(events)} sleep 0.01"
    )
    run("unshare", "-m", "sh", "-c", script)

    def times(*options):
        threads = imported(run("trace-cmd", "report", "-t", *options).stdout)["threads"]
        return {row["tid"]: (row["time_ns"], row["syscalls"]) for row in threads}

    plain = times()
    assert any(time_ns["blocked"] >= 10_000 * US and calls for time_ns, calls in plain.values())
    for mode in "-R", "-l", "-lR", "-N", "-w", "--ts-diff":
        assert times(mode) == plain, mode
