"""The options and output that all analyses share."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from harness import HOOKLINE, MS, ROOT, ask, hookline, only, run
from timeline import KNOWN, record, report

# "known waits 200", recorded on x86-64.
SAMPLE = ROOT / "tests/data/format-1.hlt"


def test_a_trace_of_format_1_opens_whole():
    answer = report(SAMPLE)
    assert not answer["warnings"] and not answer["lost_events"] and len(answer["threads"]) == 8
    for reason in ["sleep", "poll", "futex", "child", "pipe", "net"]:
        assert 190 * MS < only(answer["threads"], comm=reason)["blocked_ns"][reason] < 220 * MS


def test_a_histogram_is_consistent_with_its_buckets():
    hist = ask("runqlat", "-i", SAMPLE)["latency"]
    points = [hist[f"{name}_ns"] for name in ("min", "p50", "p90", "p99", "max")]
    assert points == sorted(points) and hist["count"] > 5
    assert sum(bucket["count"] for bucket in hist["buckets"]) == hist["count"]
    low, high = (
        sum(bucket["count"] * bucket[edge] for bucket in hist["buckets"])
        for edge in ("low_ns", "high_ns")
    )
    assert low <= hist["total_ns"] <= high


@pytest.mark.parametrize(
    "argv",
    [
        ["report", "trace.hlt"],
        ["runqlat", "-i", "trace.hlt"],
        ["compare", SAMPLE, "trace.hlt"],
        ["compare", ".", SAMPLE],
    ],
)
def test_a_result_never_replaces_its_trace(argv):
    shutil.copy(SAMPLE, "trace.hlt")
    Path("link").symlink_to("trace.hlt")
    for output in ["./trace.hlt", "link"]:
        assert "is the input" in hookline(*argv, "-o", output, status=2).stderr
    assert Path("trace.hlt").read_bytes() == SAMPLE.read_bytes()


def test_closed_standard_streams_do_not_become_the_trace():
    run("sh", "-c", '"$0" record -- true >&- 2>&-', HOOKLINE)
    assert b"hookline: wrote" not in Path("trace.hlt").read_bytes()


def test_help_that_cannot_be_written_is_a_failure():
    done = run("sh", "-c", '"$0" --help >/dev/full', HOOKLINE, status=1)
    assert "No space left" in done.stderr


@pytest.mark.parametrize(
    "argv, says",
    [
        (["reprot"], "did you mean 'report'?"),
        (["prog", "lst"], "did you mean 'prog list'?"),
        (["prog"], "prog overhead"),
        (["report", "--form", "1"], "did you mean --"),
        (["report"], "give a trace file, or a target"),
        (["record", "-d", "soon", "-p", "1"], "--duration needs a duration"),
        (["record", "-d", "0", "-p", "1"], "above zero"),
        (["record", "-p", "-d", "1"], "--pid needs ids"),
        (["record", "-a", "-p", "1"], "only one of"),
        (["record", "ls"], "put -- before it"),
        (["runqlat", "-i", SAMPLE, "-p", "1"], "not both"),
        (["report", SAMPLE, "--from", "2", "--to", "1"], "--to must be later"),
        (["report", SAMPLE, "--interval", "0.1", "--format", "svg"], "no --interval"),
        (["report", SAMPLE, "--interval", "0.1", "--format", "pprof"], "no --interval"),
        (["report", SAMPLE, "--format", "xml"], "no format 'xml'"),
    ],
)
def test_wrong_usage_is_explained(argv, says):
    assert says in hookline(*argv, status=2).stderr


def test_from_and_to_choose_the_window():
    answer = report(SAMPLE, "--from", "50ms", "--to", "0.15")
    assert (
        answer["window_ns"]
        == only(answer["threads"], comm="pipe")["blocked_ns"]["pipe"]
        == 100 * MS
    )
    assert "past the end" in hookline("report", SAMPLE, "--from", "1m", status=1).stderr


def test_filters_choose_threads_and_list_the_names_when_none_match():
    everyone = report(SAMPLE)["threads"]
    chosen = report(SAMPLE, "--comm", "p*", "--comm", "net")["threads"]
    assert chosen == [row for row in everyone if row["comm"] in ("poll", "pipe", "net")]
    assert report(SAMPLE, "--tid", everyone[0]["tid"])["threads"] == everyone[:1]
    warning = hookline("runqlat", "-i", SAMPLE, "--comm", "nobody").stderr
    assert "no thread matches" in warning and "futex" in warning


def test_what_min_hides_is_still_counted():
    everything = ask("syscall_latency", "-i", SAMPLE, "--min", "0")["syscalls"]
    answer = ask("syscall-latency", "-i", SAMPLE)
    assert min(row["latency"]["min_ns"] for row in answer["syscalls"]) >= 10_000
    for field in ["count", "total_ns"]:
        shown = sum(row["latency"][field] for row in answer["syscalls"])
        assert shown + answer["hidden"][field] == sum(row["latency"][field] for row in everything)
    assert answer["hidden"]["count"] > 0


def test_the_formats_agree():
    threads = report(SAMPLE)["threads"]
    printed = {
        name: hookline("report", SAMPLE, "--format", name).stdout
        for name in ["csv", "folded", "jsonl"]
    }
    rows = list(csv.DictReader(io.StringIO(printed["csv"])))
    assert [int(row["time_ns.user"]) for row in rows] == [row["time_ns"]["user"] for row in threads]
    weights = [int(line.split()[-1]) for line in printed["folded"].splitlines()]
    assert sum(weights) == sum(row["lifetime_ns"] for row in threads)
    assert json.loads(printed["jsonl"])["threads"] == threads


def test_a_hostile_or_long_name_stays_text():
    name = '\x1b[2J"=x-with-a-long-tail'
    record("sh", "-c", 'printf %s "$0" >/proc/self/comm; true', name)
    assert "\x1b" not in hookline("report", "trace.hlt").stdout
    assert [row["comm"] for row in report("trace.hlt", "--comm", name[:15])["threads"]] == [
        name[:15]
    ]
    record("sh", "-c", "printf tokio-runtime-worker >/proc/self/comm")
    assert len(report("trace.hlt", "--comm", "tokio-runtime-worker")["threads"]) == 1


@pytest.mark.slow
def test_the_report_stays_short_with_5000_threads():
    record(KNOWN, "crowd", 5000)
    assert len(report("trace.hlt")["threads"]) == 5001
    assert len(hookline("report", "trace.hlt").stdout.splitlines()) < 60


def test_a_scripts_output_never_replaces_the_script():
    Path("one.bt").write_text("BEGIN { exit(); }")
    assert "is the input" in hookline("run", "-o", "./one.bt", "one.bt", status=2).stderr
    assert Path("one.bt").read_text() == "BEGIN { exit(); }"


def test_a_load_gets_the_file_limit_that_hookline_was_given():
    limited = "prlimit", "--nofile=90:900", HOOKLINE
    assert run(*limited, "record", "--during", "ulimit -Sn", "--", "sleep", 9).stdout == "90\n"
