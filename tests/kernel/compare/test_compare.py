"""compare, on runs whose difference was planted. tests/unit/test_compare.c has the statistics."""

import re
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import MS, ROOT, ask, hookline, only, run, workload
from networks import own_network
from noise import ATTEMPTS, undisturbed

SERVICE = workload("service")
REQUESTS = 400
PORT = 7002


def record(path, *settings, options=()):
    """Returns the service's own median latency."""
    done = undisturbed(lambda: hookline("record", "-o", path, *options, "--", SERVICE, *settings))
    return int(re.search(r"p50=(\d+)", done.stderr)[1])


def change(answer, metric):
    return only(answer["changes"], metric=metric)


def significant(answer):
    return [row["metric"] for row in answer["changes"] if row["significant"]]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    usual = [f"requests={REQUESTS}", "steps=100000"]
    worse = [*usual, "steps=500000", "writes=4", "nap_us=1500", "helpers=3", f"port={PORT}"]
    sampled = ["--sample", 999]
    with own_network(), socket.create_server(("127.0.0.1", PORT), backlog=ATTEMPTS * REQUESTS):
        medians = [
            record(folder / "old.hlt", *usual, options=sampled),
            record(folder / "new.hlt", *worse, options=sampled),
        ]
    record(folder / "plain.hlt", *usual, "unmarked=1")
    paths = {name: folder / f"{name}.hlt" for name in ["old", "new", "plain"]}
    return SimpleNamespace(medians=medians, **paths)


def test_totals_per_request_are_the_planted_ones(runs):
    answer = ask("compare", runs.old, runs.new)
    assert (answer["per"], answer["requests"], answer["single_run"]) == ("request", "marked", True)
    assert [side["requests"] for side in answer["sides"]] == [REQUESTS, REQUESTS]
    leading = [row["metric"] for row in answer["changes"][:6]]
    assert leading == ["cpu_ns", "syscalls", "switches", "bytes", "p50_ns", "p99_ns"]
    written, median = change(answer, "bytes.device_written"), change(answer, "p50_ns")
    assert (written["before"], written["after"]) == (100, 400) and written["significant"]
    assert [median["before"], median["after"]] == pytest.approx(runs.medians, rel=0.1)
    assert {"cpu_ns", "syscalls", "bytes"} < set(significant(answer))


def test_the_details_say_where_the_difference_lies(runs):
    answer = ask("compare", runs.old, runs.new)
    for metric, after in [
        ("calls.clock_nanosleep", 1),
        (f"connections.tcp to 127.0.0.1:{PORT}", 1),
        (f"peer_bytes.tcp to 127.0.0.1:{PORT}", 5),
    ]:
        assert (change(answer, metric)["before"], change(answer, metric)["after"]) == (0, after)
    assert 1.5 * MS <= change(answer, "blocked_ns.sleep")["after"]
    found = " ".join(significant(answer))
    for planted in ["calls.connect", "connections.tcp", "blocked_ns.sleep", "function_ns.compute"]:
        assert planted in found
    assert re.search(r"wait_stack_ns\.sleep;\S*;nap;", found)
    assert "calls.mmap" not in found and "bytes.file_read" not in found
    assert change(answer, "finding_ns.connection_churn")["before"] == 0
    assert answer["threads"] == [{"before": 0, "after": 3, "change": "added", "comm": "helper-*"}]


def test_a_run_does_not_differ_from_itself(runs):
    answer = ask("compare", "--fail-over", 0, "--before", runs.new, runs.new, "--after", runs.new)
    assert not significant(answer) and not answer["significant"] and not answer["threads"]
    assert [side["runs"] for side in answer["sides"]] == [2, 1]
    text = hookline("compare", runs.new, runs.new).stdout
    assert "No significant change" in text and "One run per side" in text
    assert (
        "One run"
        not in hookline("compare", *["--before", runs.old, "--after", runs.old] * 2).stdout
    )


def test_fail_over_fails_only_what_is_that_much_worse(runs):
    done = hookline("compare", runs.old, runs.new, "--fail-over", "50%", status=3)
    assert "over --fail-over 50" in done.stderr and "Totals per request" in done.stdout
    hookline("compare", runs.old, runs.new, "--fail-over", 1e9)
    hookline("compare", runs.new, runs.old, "--fail-over", 50)
    hookline("compare", runs.old, runs.new)


def test_a_trace_that_ends_inside_the_commands_exit_is_a_whole_run(runs):
    last_call = "SELECT start_ns FROM spans WHERE syscall = 'exit_group' AND is_entry"
    exit_ns = ask("query", runs.plain, last_call)["rows"][0]["start_ns"]
    for end_ns, basis in (exit_ns + 1000, "run"), (exit_ns - 1000, "second"):
        assert ask("compare", runs.plain, runs.plain, "--to", f"{end_ns}ns")["per"] == basis


def test_without_requests_figures_are_per_run_or_per_second_unless_a_count_is_given(runs):
    answer = ask("compare", runs.plain, runs.old)
    assert answer["per"] == "run" and "--requests N" in " ".join(answer["warnings"])
    assert "different events" in " ".join(answer["warnings"])
    assert not [row for row in answer["changes"] if row["metric"].startswith("function_ns")]
    assert change(answer, "bytes.device_written")["before"] == pytest.approx(100 * REQUESTS)
    part = ask("compare", runs.plain, runs.old, "--from", "1ns")
    seconds = part["sides"][0]["window_ns"] / 1e9
    assert part["per"] == "second"
    assert change(part, "bytes.device_written")["before"] == pytest.approx(100 * REQUESTS / seconds)
    given = change(
        ask("compare", runs.plain, runs.old, "--requests", "400,200"), "bytes.device_written"
    )
    assert [given["before"], given["after"]] == pytest.approx([100, 200])


def test_what_did_not_change_in_a_command_that_became_slower_reads_the_same():
    for name, steps in ("old", 100_000), ("new", 600_000):
        record(name, "requests=200", f"steps={steps}", "unmarked=1")
    answer = ask("compare", "old", "new")
    written, cpu = change(answer, "bytes.device_written"), change(answer, "cpu_ns")
    assert [written["before"], written["after"]] == pytest.approx([20_000, 20_000])
    assert not written["significant"] and cpu["after"] > cpu["before"]
    assert "Totals per run" in hookline("compare", "old", "new").stdout


def test_a_run_that_lost_events_does_not_look_as_if_it_did_less():
    work = f"{workload('known')} calls 200000"
    hookline("record", "-o", "whole", "--", "sh", "-c", f"{work}; true")
    stalled = f"kill -STOP $PPID; {work}; kill -CONT $PPID"
    hookline("record", "-o", "lossy", "--ring-size", "1M", "--", "sh", "-c", stalled)
    answer = ask("compare", "whole", "lossy")
    calls = change(answer, "syscalls")
    assert answer["per"] == "run" and answer["lost_events"] > 200_000
    assert calls["after"] > 0.9 * 200_000
    for total in calls, change(answer, "cpu_ns"):
        assert not (total["significant"] and total["after"] < total["before"])


def test_a_command_is_whole_if_it_ended_by_itself_in_any_way():
    hookline("record", "-o", "killed", "--", "sh", "-c", "kill -9 $$", status=137)
    hookline("record", "-o", "cut", "-d", "50ms", "--", "sleep", 600)
    assert ask("compare", "killed", "killed")["per"] == "run"
    mixed = ask("compare", "killed", "cut")
    assert mixed["per"] == "second" and "only some runs" in " ".join(mixed["warnings"])


@pytest.mark.parametrize(
    "saved", [b"pooled\n", b"\xef\xbb\xbfpooled\r\n", b"\n  pooled \r\n\r\n", b"pooled"]
)
def test_a_folder_is_named_by_its_label_however_that_was_saved(runs, saved):
    Path("folder").mkdir()
    shutil.copy(runs.plain, "folder/trace.hlt")
    Path("folder/label").write_bytes(saved)
    sides = ask("compare", "folder", runs.plain)["sides"]
    assert [side["label"] for side in sides] == ["pooled", str(runs.plain)]


@pytest.mark.parametrize(
    "argv, status, says",
    [
        (["one"], 2, "give two runs"),
        (["--before", "a", "b"], 2, "give two runs"),
        (["a", "b", "--requests", "20,000"], 2, "such as 20000"),
        (["a", "b", "--requests", "0"], 2, "such as 20000"),
        (["a", "b", "--fail-over", "much"], 2, "a percentage"),
        (["missing.hlt", "b"], 1, "missing.hlt"),
        ([".", "."], 1, "no capture folder"),
    ],
)
def test_what_cannot_be_compared_is_explained(argv, status, says):
    assert says in hookline("compare", *argv, status=status).stderr


@pytest.mark.thorough
def test_twenty_comparisons_each_way_are_right_nineteen_times():
    """It needs an idle machine: a neighbour that comes or goes is a real change."""
    false_alarms, misses = [], []
    for _ in range(20):
        for name, steps in [("a", 100_000), ("b", 100_000), ("slow", 120_000)]:
            record(name, "requests=4000", f"steps={steps}", options=["--sample", 99])
        if found := significant(ask("compare", "a", "b")):
            false_alarms.append(found)
        slower = change(ask("compare", "b", "slow"), "cpu_ns")
        if not (slower["significant"] and slower["after"] > slower["before"]):
            misses.append(slower)
    print(f"{len(false_alarms)} false alarms, {len(misses)} misses")
    assert len(false_alarms) <= 1 and len(misses) <= 1, (false_alarms, misses)


@pytest.mark.thorough
def test_a_broker_shows_as_its_threads_and_two_more_hops():
    """The manual's example."""
    source = ROOT / "tests/workloads/thorough/messaging.c"
    run("cc", "-O2", "-g", "-o", "messaging", source, "-lzmq", "-lnats")
    with own_network():
        hookline("capture", "-o", "zeromq", "--", "./messaging", "zeromq", 5555, 5000)
        with_broker = (
            "/usr/sbin/nats-server -a 127.0.0.1 & sleep 1; ./messaging nats 4222 5000; kill $!"
        )
        hookline("capture", "-o", "nats", "--delay", 1, "--", "sh", "-c", with_broker)
    answer = ask("compare", "zeromq", "nats")
    assert [side["requests"] for side in answer["sides"]] == pytest.approx([5000, 5000], rel=0.05)
    sent = change(answer, "bytes.tcp_written")
    assert sent["significant"] and sent["after"] / sent["before"] == pytest.approx(2, rel=0.1)
    assert only(answer["threads"], comm="nats-server")["change"] == "added"
    assert only(answer["threads"], comm="ZMQbg/IO/*")["change"] == "removed"
    assert {"thread_cpu_ns.nats-server", "calls.futex", "calls.poll"} < set(significant(answer))
