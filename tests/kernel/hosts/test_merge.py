"""merge, with three network namespaces for hosts, whose traces are then given other clocks."""

import base64
import json
import os
import re
import signal
import subprocess
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import GUEST, HOOKLINE, MS, ROOT, ask, hookline, only, run, starter, workload
from networks import own_network
from noise import undisturbed
from pytest import approx
from timeline import report, skipped_hooks, start_attached

pytestmark = [pytest.mark.everywhere("6.1"), *[pytest.mark.thorough] * bool(GUEST)]
TIER = sys.executable, "-I", "-S", ROOT / "tests" / "workloads" / "tier.py"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
HOUR = 3_600_000 * MS
OFFSETS_NS = {"front": 500 * HOUR + 123_456_789, "back": -1234 * MS}
WALL_LEADS_NS = {"front": -2500 * MS, "back": HOUR}
SLEEP_NS = 400 * MS  # back's
# The sleep is on a caller's path only from when that began to wait. The emulator runs one CPU at
# a time, for up to 100 ms, so back can be well into it by then.
ON_THE_PATH_NS = SLEEP_NS - 200 * MS
IDS_PER_HOST = 10_000_000


def wire(one, other, subnet):
    """In a guest, a packet takes 2 ms."""
    ends = f"link add n{subnet} netns {one.pid} type veth peer n{subnet} netns {other.pid}"
    run("ip", *ends.split())
    for number, tier in enumerate((one, other), 1):
        script = f"ip address add 10.0.{subnet}.{number}/24 dev $0 && ip link set $0 up"
        script += " && tc qdisc add dev $0 root netem delay 2ms" if GUEST else ""
        run("nsenter", "-n", "-t", tier.pid, "sh", "-c", script, f"n{subnet}")


def go(tier):
    print(file=tier.stdin, flush=True)
    return tier.stdout.readline()


def start_recorded(spawn, name, upstream):
    """In PID namespaces of their own, the tiers have the same ids."""
    isolate = "unshare", "-npf", "--mount-proc", "--kill-child"
    record = HOOKLINE, "record", "-o", f"{name}.hlt", "--"
    return spawn(*isolate, *record, *TIER, name, upstream, **PIPES)


def record_tiers():
    """Returns how long each caller's exchanges took, and back's id."""
    with starter() as spawn, own_network():
        back = spawn("unshare", "-n", *TIER, "back", **PIPES)
        front = start_recorded(spawn, "front", "10.0.2.2")
        client = start_recorded(spawn, "client", "10.0.1.2")
        assert [tier.stdout.readline() for tier in (back, front, client)] == ["started\n"] * 3
        wire(client, front, 1)
        wire(front, back, 2)
        assert go(back) == go(front) == "ready\n"
        recorder = start_attached(spawn, "record", "-o", "back.hlt", "-p", back.pid)
        took_ns = {"client": json.loads(client.communicate("\n")[0])}
        took_ns["front"] = json.loads(front.communicate()[0])
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
    return took_ns, back.pid


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    os.chdir(folder)
    if GUEST:
        run("modprobe", "-a", "veth", "sch_netem")
    took_ns, back_pid = undisturbed(record_tiers)
    for name, offset_ns in OFFSETS_NS.items():
        run(workload("skew"), f"{name}.hlt", f"far-{name}.hlt", offset_ns, 0, WALL_LEADS_NS[name])
    summary = ask("merge", "client.hlt", "far-front.hlt", "far-back.hlt")
    return SimpleNamespace(folder=folder, took_ns=took_ns, summary=summary, back_pid=back_pid)


@pytest.fixture(autouse=True)
def among_the_traces(scratch, service):
    os.chdir(service.folder)


def test_planted_offsets_are_recovered_to_within_half_a_round_trip(service):
    """back shares no connection with client, so its error adds to front's."""
    allowed_ns = 0
    for name, caller in ("front", "client"), ("back", "front"):
        row = only(service.summary["hosts"], file=f"far-{name}.hlt")
        allowed_ns += min(service.took_ns[caller]) / 2
        assert abs(row["offset_ns"] + OFFSETS_NS[name]) <= row["error_ns"] + 2 <= allowed_ns
        assert row["wall_clock_lead_ns"] == approx(WALL_LEADS_NS[name], abs=allowed_ns + 20 * MS)
        assert (row["messages"], row["drift_ppm"]) == (200, 0)


def test_merging_loses_no_event(service):
    """The merged trace is only as long as the parts overlap, so it can miss some of their skips."""
    parts = [report(f"{name}.hlt") for name in ("client", "front", "back")]
    assert skipped_hooks(service.summary) <= sum(map(skipped_hooks, parts))


def test_threads_with_the_same_id_stay_apart_and_keep_their_time(service):
    merged = report("merged.hlt")
    client, front = (only(merged["threads"], comm=name) for name in ("client", "front"))
    assert front["tid"] == client["tid"] + IDS_PER_HOST
    back = only(merged["threads"], comm="back", tid=service.back_pid + 2 * IDS_PER_HOST)
    alone = only(report("back.hlt")["threads"], comm="back")
    assert back["blocked_ns"]["sleep"] == alone["blocked_ns"]["sleep"] == approx(SLEEP_NS, rel=0.3)
    assert len(merged["cpus"]) == 3 * os.cpu_count()
    sockets = ask("transport-latency", "-i", "merged.hlt")["sockets"]
    assert only(sockets, comm="back")["peer_pid"] == front["pid"]
    assert only(sockets, comm="client")["peer_pid"] == front["pid"]


def time_in(steps, comm):
    return sum(step["duration_ns"] for step in steps if step["comm"] == comm)


def test_path_follows_the_slow_request_to_the_sleep_two_hosts_away(service):
    assert not time_in(ask("path", "client.hlt")["steps"], "back")
    answer = ask("path", "merged.hlt", "--min", "1ns")
    steps = answer["steps"]
    assert sum(step["duration_ns"] for step in steps) == answer["window_ns"]
    longest = max(
        (step for step in steps if step["comm"] == "back"), key=lambda s: s["duration_ns"]
    )
    assert ON_THE_PATH_NS < longest["duration_ns"] < max(service.took_ns["client"])
    assert time_in(steps, "front") > 0
    text = hookline("path", "merged.hlt", "--slowest", 1, "--comm", "front", "--all-rows").stdout
    assert "back" in text and "nanosleep" in text and "for the network" in text


def test_the_page_has_wakers_on_other_hosts(service):
    """The viewer draws an arrow from each party that is one of its threads."""
    page = hookline("view", "merged.hlt", "-o", "-").stdout
    index = json.loads(zlib.decompress(base64.b64decode(re.search("<!--([^-]+)-->", page)[1])))
    senders = [row["thread"] for row in index["parties"] if row["context"] == "network"]
    hosts = {index["threads"][row]["tid"] // IDS_PER_HOST for row in senders if row >= 0}
    assert hosts == {0, 1, 2}


def test_a_drifting_clock_is_followed(service):
    run(workload("skew"), "back.hlt", "drifting.hlt", HOUR, 900, 0)
    summary = ask("merge", "front.hlt", "drifting.hlt", "-o", "two.hlt")
    row = only(summary["hosts"], file="drifting.hlt")
    assert not [warning for warning in summary["warnings"] if "clock" in warning]
    span_ns = report("back.hlt")["window_ns"]
    assert abs(row["offset_ns"] + HOUR) <= min(service.took_ns["front"]) + 900e-6 * span_ns
    assert time_in(ask("path", "two.hlt")["steps"], "back") > ON_THE_PATH_NS


def test_hosts_that_share_no_connection_go_by_their_wall_clocks():
    run(workload("skew"), "back.hlt", "rebooted.hlt", HOUR, 0, 0)
    summary = ask("merge", "client.hlt", "rebooted.hlt", "-o", "two.hlt")
    row = only(summary["hosts"], file="rebooted.hlt", messages=0, error_ns=None)
    assert row["offset_ns"] == approx(-HOUR, abs=20 * MS)
    assert any("wall clock" in warning for warning in summary["warnings"])
    assert not time_in(ask("path", "two.hlt")["steps"], "back")


def test_a_truncated_trace_is_merged_with_a_warning():
    Path("cut.hlt").write_bytes(Path("far-front.hlt").read_bytes()[:-8])
    warnings = ask("merge", "client.hlt", "cut.hlt", "-o", "two.hlt")["warnings"]
    assert any(warning.startswith("cut.hlt is truncated") for warning in warnings)


@pytest.mark.parametrize(
    "files, status, words",
    [
        ("client.hlt", 2, "from 2 to 100 traces"),
        ("client.hlt client.hlt", 1, "the same recording"),
        ("client.hlt absent.hlt", 1, "cannot open absent.hlt"),
        ("client.hlt far-back.hlt", 1, "before far-back.hlt begins"),
        ("far-back.hlt merged.hlt", 1, "merged.hlt is itself a merged trace"),
    ],
)
def test_what_cannot_be_merged_is_refused_and_leaves_the_output_alone(files, status, words):
    Path("kept.hlt").write_text("kept")
    assert words in hookline("merge", *files.split(), "-o", "kept.hlt", status=status).stderr
    assert [path.read_text() for path in Path().glob("*kept*")] == ["kept"]
