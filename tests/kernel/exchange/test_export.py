"""Each export, read by the tool that it is for and set against report's totals."""

import csv
import json
import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import HOOKLINE, OUTSIDE_DATA, ROOT, ask, hookline, only, run, workload
from noise import undisturbed
from protobuf_text import decode
from pytest import approx
from timeline import report

ODD_NAME = '=a";<b>\\\x1b'
RUNNING = ("user", "syscall", "fault", "irq")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Marked requests across threads, a pipeline, some computing, and a name that is not plain."""
    folder = tmp_path_factory.mktemp("export")
    (folder / ODD_NAME).symlink_to("/bin/cat")
    script = '"$1" marked | "$2"; "$3" compute 60'
    command = ["sh", "-c", script, "sh", workload("relay"), folder / ODD_NAME, workload("known")]
    argv = "record", "--sample", 999, "-o", folder / "trace.hlt", "--", *command
    undisturbed(lambda: hookline(*argv))
    return folder / "trace.hlt"


@pytest.fixture
def truth(recorded):
    shutil.copy(recorded, ".")
    return report("trace.hlt")


def export(name, *options):
    hookline("export", "trace.hlt", "-o", name, *options)
    return Path(name)


def by_state(truth):
    return +Counter(truth["total"]["time_ns"])


def by_thread(truth, states):
    return +Counter(
        {row["tid"]: sum(row["time_ns"][s] for s in states) for row in truth["threads"]}
    )


def calls_by_thread(truth):
    return +Counter({row["tid"]: row["syscalls"] for row in truth["threads"]})


def test_csv_spans_tile_each_thread(truth):
    rows = list(csv.DictReader(export("spans.csv").open()))
    reached, times, calls = {}, defaultdict(Counter), Counter()
    for row in rows:
        tid, start = int(row["tid"]), int(row["start_ns"])
        assert reached.get(tid, start) == start
        reached[tid] = start + int(row["duration_ns"])
        times[tid][row["state"]] += int(row["duration_ns"])
        calls[tid] += row["state"] == "syscall" and row["is_entry"] == "1"
    assert times == {row["tid"]: Counter(row["time_ns"]) for row in truth["threads"]}
    assert +calls == calls_by_thread(truth)
    assert "'=a\";<b>\\\\x1b" in {row["comm"].replace("\\\\\\", "\\\\") for row in rows}
    slept = max(
        (row for row in rows if row["reason"] == "sleep"), key=lambda row: int(row["duration_ns"])
    )
    assert (slept["syscall"], slept["mark"]) == ("clock_nanosleep", "look up")


def folded_stacks(text):
    lines = (line.rpartition(" ") for line in text.splitlines())
    return [(stack.split(";"), int(weight)) for stack, _, weight in lines]


def state_of(leaf):
    return leaf.strip("[]").partition(":")[0]


def test_folded_stacks_and_the_flame_graph_hold_all_the_time(truth):
    stacks = folded_stacks(export("all.folded").read_text())
    states = Counter()
    for frames, ns in stacks:
        states[state_of(frames[-1])] += ns
    assert states == by_state(truth)
    assert sum(ns for frames, ns in stacks if "look_up" in frames) >= 250e6
    computed = sum(ns for frames, ns in stacks if "main" in frames and frames[-1] == "[user]")
    assert computed >= 0.5 * only(truth["threads"], comm="known")["time_ns"]["user"]
    titles = [node.text for node in ElementTree.parse(export("all.svg")).iterfind(".//{*}title")]
    assert any(title.startswith("look_up") for title in titles)


def test_a_window_and_a_filter_apply(truth):
    worker = only(truth["threads"], comm="worker")
    scope = ["--tid", worker["tid"], "--from", "100ms", "--to", "200ms"]
    wanted = report("trace.hlt", *scope)["total"]["lifetime_ns"]
    assert sum(ns for _, ns in folded_stacks(export("a.folded", *scope).read_text())) == wanted > 0
    assert sum(outermost(chrome_blocks(chrome_events(*scope))).values()) == wanted


def test_a_filter_leaves_out_the_requests_of_a_process_s_other_threads():
    hookline("record", "--", workload("bakery"), 8, "auditor")
    for comm, requests in [("worker-*", 8), ("auditor", 0)]:
        events = chrome_events("--comm", comm)
        assert sum(event["ph"] == "b" for event in events) == requests


def pprof_top(path, *options):
    """The total, and each function's own and cumulative value."""
    flags = ["-top", "-nodefraction=0", "-nodecount=100000", *options]
    text = run("go", "tool", "pprof", *flags, path, env={**os.environ, "HOME": os.getcwd()}).stdout
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)$", text, re.M)
    total = int(re.search(r"of (\d+)(ns)? total", text)[1])
    return total, {name: (int(own), int(whole)) for own, whole, name in rows}


def test_go_tool_pprof_shows_the_same_totals(truth):
    total, functions = pprof_top(export("wall.pb.gz"), "-unit=ns")
    assert total == truth["total"]["lifetime_ns"]
    states = Counter()
    for name, (own, _) in functions.items():
        states[state_of(name)] += own
    assert +states == by_state(truth)
    assert functions["look_up"][1] >= 250e6
    assert any("relay.c:" in name for name in pprof_top("wall.pb.gz", "-unit=ns", "-lines")[1])
    hookline("profile", "-i", "trace.hlt", "--format", "pprof", "-o", "cpu.pb.gz")
    samples = sum(row["count"] for row in ask("profile", "-i", "trace.hlt")["stacks"])
    assert pprof_top("cpu.pb.gz")[0] == samples > 0


def chrome_events(*options):
    return json.loads(export("a.json", *options).read_text(), parse_float=Decimal)["traceEvents"]


def chrome_blocks(events):
    """(tid, start, end, category, name) on the threads' tracks, in nanoseconds."""
    return [
        (e["tid"], int(e["ts"] * 1000), int((e["ts"] + e["dur"]) * 1000), e["cat"], e["name"])
        for e in events
        if e["ph"] == "X" and e["cat"] != "cpu"
    ]


def outermost(blocks):
    """Each track's covered time, after checking that its blocks nest."""
    covered, ends = Counter(), defaultdict(list)
    for tid, start, end, *_ in sorted(blocks, key=lambda block: (block[1], -block[2])):
        while ends[tid] and ends[tid][-1] <= start:
            ends[tid].pop()
        assert not ends[tid] or end <= ends[tid][-1]
        covered[tid] += 0 if ends[tid] else end - start
        ends[tid].append(end)
    return covered


def check_blocks(blocks, truth):
    for state in ("fault", "irq", "runqueue", "blocked"):
        times = Counter()
        for tid, start, end, category, _ in blocks:
            times[tid] += end - start if category == state else 0
        assert +times == by_thread(truth, [state])
    for row in truth["syscalls"]:
        calls = [end - start for _, start, end, *kind in blocks if kind == ["syscall", row["name"]]]
        assert (
            row["total_ns"] <= sum(calls) <= row["total_ns"] + truth["total"]["time_ns"]["unknown"]
        )
        assert row["count"] <= len(calls) <= row["count"] + len(truth["threads"])
    assert max(end - start for _, start, end, _, name in blocks if name == "look up") >= 250e6


def thread_wakeups(truth):
    return sum(row["count"] for row in truth["wakers"] if row["waker_pid"])


def test_chrome_json(truth):
    events = chrome_events()
    blocks = chrome_blocks(events)
    assert outermost(blocks) == {row["tid"]: row["lifetime_ns"] for row in truth["threads"]}
    check_blocks(blocks, truth)
    starts = {e["id"]: e for e in events if e["ph"] == "s"}
    ends = {e["id"]: e for e in events if e["ph"] == "f"}
    assert starts.keys() == ends.keys() and len(starts) >= thread_wakeups(truth) > 0
    assert all(
        starts[i]["ts"] <= ends[i]["ts"] and starts[i]["tid"] != ends[i]["tid"] for i in ends
    )
    requests = ask("path", "trace.hlt", "--slowest", 1)["marked"]
    assert Counter(e["ph"] for e in events if e.get("cat") == "request") == dict.fromkeys(
        "be", requests
    )
    assert any(e["args"]["name"].startswith('=a";<b>') for e in events if e["ph"] == "M")


@pytest.fixture(params=["own", pytest.param("upstream", marks=pytest.mark.thorough)])
def packets(request, truth):
    """The Perfetto export, decoded with hookline's protocol file or with Perfetto's own."""
    protocol = "perfetto.Trace", ROOT / "src/export", "perfetto.proto"
    if request.param == "upstream":
        protocol = "perfetto.protos.Trace", OUTSIDE_DATA, "perfetto_trace.proto"
        if not (OUTSIDE_DATA / protocol[2]).exists():
            pytest.skip("HOOKLINE_DATA must name a folder that has Perfetto's perfetto_trace.proto")
    return decode(export("trace.pftrace"), *protocol)["packet"]


def test_perfetto_tracks_and_flows(truth, packets):
    tids, names, categories, opened, blocks, flows = {}, {}, {}, defaultdict(list), [], {}
    latest = Counter()
    for packet in packets:
        assert packet["trusted_packet_sequence_id"] == [1]
        for track in packet["track_descriptor"]:
            tids[track["uuid"][0]] = track["thread"][0]["tid"][0] if track["thread"] else None
        for data in packet["interned_data"]:
            names.update({n["iid"][0]: n["name"][0] for n in data["event_names"]})
            categories.update({n["iid"][0]: n["name"][0] for n in data["event_categories"]})
        for event in packet["track_event"]:
            [time], [track], [kind] = packet["timestamp"], event["track_uuid"], event["type"]
            tid = tids[track]
            if kind == "TYPE_INSTANT":
                flows.update({flow: [(time, tid)] for flow in event["flow_ids"]})
                for flow in event["terminating_flow_ids"]:
                    flows[flow].append((time, tid))
                continue
            assert time >= latest[track]
            latest[track] = time
            if kind == "TYPE_SLICE_BEGIN":
                label = categories[event["category_iids"][0]], names[event["name_iid"][0]]
                opened[track].append((time, label))
            else:
                start, label = opened[track].pop()
                blocks.append((tid, start, time, *label))
    assert not any(opened.values())
    check_blocks(blocks, truth)
    assert len(flows) >= thread_wakeups(truth) > 0
    assert all(start[0] <= end[0] and start[1] != end[1] for start, end in flows.values())


def test_perfetto_scheduling(truth, packets):
    running, since, wakings = Counter(), {}, 0
    for packet in packets:
        for bundle in packet["ftrace_events"]:
            [cpu], [event] = bundle["cpu"], bundle["event"]
            wakings += len(event["sched_waking"])
            for switch in event["sched_switch"]:
                start, tid = since.get(cpu, (0, 0))
                assert switch["prev_pid"] == [tid] and event["timestamp"][0] >= start
                running[tid] += event["timestamp"][0] - start
                since[cpu] = event["timestamp"][0], switch["next_pid"][0]
    for row in truth["threads"]:
        known = sum(row["time_ns"][state] for state in RUNNING)
        assert known <= running[row["tid"]] <= known + row["time_ns"]["unknown"]
    assert wakings >= sum(row["count"] for row in truth["wakers"]) > 0


@pytest.mark.slow
def test_speedscope_shows_the_same_totals(truth):
    assert (ROOT / "node_modules/speedscope").is_dir(), "run tools/install-node-packages first"
    files = [export(name) for name in ("a.folded", "a.pb.gz", "a.json")]
    totals = json.loads(
        run("node", ROOT / "tests/viewer/speedscope.js", *files, timeout=200).stdout
    )
    whole = truth["total"]["lifetime_ns"]
    assert list(totals["a.folded"].values()) == [[whole, "none"]]
    assert list(totals["a.pb.gz"].values()) == [[whole, "nanoseconds"]]
    for row in truth["threads"]:
        [total] = [v for name, v in totals["a.json"].items() if f"tid {row['tid']})" in name]
        assert total == [approx(row["lifetime_ns"] / 1000, abs=0.01), "microseconds"]


def test_a_live_command_keeps_its_output_and_status():
    done = hookline("export", "--format", "chrome", "--", "sh", "-c", "echo hi; exit 7", status=7)
    assert any(event["name"] == "exit_group" for event in json.loads(done.stdout)["traceEvents"])
    assert "hi" in done.stderr


def test_mistakes_are_refused_and_spoil_nothing(truth):
    def refused(*argv, status=2):
        return hookline("export", *argv, status=status).stderr

    assert "perfetto, chrome" in refused("trace.hlt", "-o", "a.txt")
    assert "no format 'xml'" in refused("trace.hlt", "--format", "xml")
    assert "is the input" in refused("trace.hlt", "--format", "csv", "-o", "./trace.hlt")
    assert "No space" in refused("trace.hlt", "--format", "csv", "-o", "/dev/full", status=1)
    Path("old.csv").write_text("old")
    assert "absent.hlt" in refused("absent.hlt", "-o", "old.csv", status=1)
    assert Path("old.csv").read_text() == "old" and len(os.listdir()) == 2
    terminal = os.openpty()
    argv = [HOOKLINE, "export", "trace.hlt", "--format", "perfetto"]
    done = subprocess.run(argv, stdout=terminal[1], stderr=subprocess.PIPE, timeout=20)
    assert done.returncode == 2 and b"binary" in done.stderr
    for end in terminal:
        os.close(end)
