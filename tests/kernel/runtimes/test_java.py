"""Java's frames, locks and pauses are those that the JVM itself reports."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import conda
import pytest
import services
from diagnosis import kinds
from harness import MS, ROOT, ask, free_port, hookline, run
from noise import undisturbed
from recorded import SAMPLE, stacks

SOURCES = ROOT / "tests" / "workloads" / "java"
THOROUGH = pytest.mark.thorough
VERSIONS = ["debian", *(pytest.param(name, marks=THOROUGH) for name in "11 21 22 23 24 25".split())]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
WAITS_TO_LOG = """select total(blocked_ns) as ns from waits where cause = 'gc_pause'
and stack_id in (select stack_id from frames where function like '%StatPhase::log_end')
and stack_id in (select stack_id from frames where function like '%::alloc_page')"""
TIERS = {
    "interpreter": ["-Xint"],
    "c1": ["-Xbatch", "-XX:TieredStopAtLevel=1"],
    "c2": ["-Xbatch", "-XX:-TieredCompilation"],
}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    quick = "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"
    run("javac", *quick, "--release", 11, "-d", folder, *SOURCES.glob("*.java"), timeout=120)
    return folder


@pytest.fixture(params=VERSIONS)
def java(request, classes):
    if request.param == "debian":
        return [Path(shutil.which("java")), "-cp", classes]
    return [conda.installed(f"openjdk={request.param}") / "lib/jvm/bin/java", "-cp", classes]


def functions(stack):
    return [frame[1] for frame in stack]


def record_places(java, *arguments):
    """The program outlives its last nap, as the JVM's memory must."""
    run("mkfifo", "hold")
    script = '"$@" <hold | { cat; sleep 0.4; } 3>hold'
    return undisturbed(lambda: hookline("record", "--", "sh", "-c", script, "-", *java, *arguments))


@pytest.mark.parametrize(
    "tier", ["c2", *(pytest.param(tier, marks=THOROUGH) for tier in ("interpreter", "c1"))]
)
def test_functions_files_and_lines(java, tier):
    printed = record_places(java, *TIERS[tier], "Places", "calls").stdout
    naps = [stack for stack in stacks() if "jdk.internal.misc.Unsafe.park" in functions(stack)]
    naps = [stack for stack in naps if "Places.calls" in functions(stack)]
    callers = [stack[functions(stack).index("Places.nap") + 1 :] for stack in naps]
    lines = {" ".join("|".join(f[1:]) for f in stack if f[0] == "java") for stack in callers}
    assert lines == set(printed.splitlines())
    assert all("JavaMain" in functions(stack) for stack in naps)
    text = hookline("offcputime", "--all-rows", "-i", "trace.hlt").stdout
    assert ("Places.pick (inlined)" in text) == (tier != "interpreter")


@pytest.mark.parametrize(
    "options",
    [
        pytest.param(["-Xint"], id="interpreted"),
        pytest.param(
            ["-Xcomp", "-XX:CompileCommand=compileonly,Plugin*::run"], id="compiled", marks=THOROUGH
        ),
    ],
)
def test_a_class_does_not_get_the_name_of_one_that_was_unloaded(java, options):
    record_places(
        java, "-XX:+UseSerialGC", "-Xlog:class+unload:unload.log", *options, "Places", "-"
    )
    pairs = {
        (int(plugin), int(mark))
        for stack in stacks()
        for mark, plugin in re.findall(r"mark(\d) Plugin(\d+)\.run", " ".join(functions(stack)))
    }
    assert "Plugin1003" in Path("unload.log").read_text()
    assert (1005, 0) in pairs
    assert [(plugin, mark) for plugin, mark in pairs if plugin % 3 != mark] == []


def sample_work(worker, rounds, rate):
    work = f"echo {rounds} >/proc/{worker.pid}/fd/0; head -1 <&3 >answer"
    during = f"exec 3</proc/{worker.pid}/fd/1; {work}"
    hookline("record", "--sample", rate, "-p", worker.pid, "--during", during)
    return [functions(stack) for stack in stacks(SAMPLE)]


def test_samples_of_a_running_process_have_their_frames(java, spawn):
    worker = spawn(*java, "Work", **PIPES)
    worker.stdin.write("3000\n")
    worker.stdin.flush()
    worker.stdout.readline()
    samples = sample_work(worker, 10_000, 999)
    whole = [names for names in samples if names[-1] != "[truncated]"]
    named = [names for names in whole if "[unknown Java code]" not in names]
    working = [names for names in named if {"Work.hash", "Work.index", "Work.sort"} & set(names)]
    assert len(working) > 200
    assert len(named) >= 0.99 * len(samples)
    assert sum(names.count("Work.descend") == 31 for names in working) >= 0.99 * len(working)


@THOROUGH
def test_shares_agree_with_the_programs_own_clock(java, spawn):
    """Java's flight recorder is no truth here: it overstates hash by several points."""
    exact = "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"
    worker = spawn(*java, *exact, "Shares", **PIPES)
    worker.stdin.write("10000\n")
    worker.stdin.flush()
    worker.stdout.readline()
    samples = sample_work(worker, 40_000, 999)
    parts = "Work.hash", "Work.index", "Work.sort"
    counts = [sum(part in names for names in samples) for part in parts]
    spent_ns = [int(word) for word in Path("answer").read_text().split()]
    truth = [part_ns / sum(spent_ns) for part_ns in spent_ns]
    assert [count / sum(counts) for count in counts] == pytest.approx(truth, abs=0.04)


def test_an_unknown_version_keeps_native_frames_and_warns_once(spawn):
    run("gcc", "-rdynamic", SOURCES / "future_jvm.c", "-o", "future")
    answer = ask("offcputime", "-p", spawn("./future").pid, "-d", 0.3)
    assert [text for text in answer["warnings"] if "Java" in text] == [
        "Java code has only native frames: this JVM is not one of HotSpot 11 to 25"
    ]
    assert "main" in json.dumps(answer["stacks"])


def depot(spawn, java, *options, rows=1000):
    port = free_port()
    server = services.started(spawn(*java, *options, "Depot", port, rows), port)
    run("sh", "-c", services.load(server.url, "/ping=400", seconds=0.3))
    return server


def diagnose(server, *paths, **options):
    return services.diagnose([server], services.load(server.url, *paths, **options))


def test_locks_name_the_code_that_waited_and_the_code_that_held_them(java, spawn):
    server = depot(spawn, java)
    clients = {"seconds": 0.8, "options": ("-clients", 6)}
    for path, function in ("/monitor", "Depot.bookUnderMonitor"), ("/lock", "Depot.bookUnderLock"):
        finding = diagnose(server, f"{path}=1", **clients)[0]
        assert finding["kind"] == "lock_contention"
        assert finding["endpoints"] == [f"GET {path}"]
        assert (finding["code"]["function"], finding["code"]["file"]) == (function, "Depot.java")
        assert f"released in {function}" in finding["summary"]
    assert kinds(diagnose(server, "/audit=40", seconds=0.8)) == []


def test_pauses_are_charged_to_every_request_that_they_delay(java, spawn):
    """Any allocation may be the one that fills the heap, so this records several collections."""
    heap = "-XX:+UseSerialGC", "-Xms100m", "-Xmx100m", "-XX:+AlwaysPreTouch"
    server = depot(spawn, java, *heap, rows=700_000)
    findings = diagnose(server, "/ping=100", "/refresh=40", seconds=3)
    assert findings[0]["kind"] == "gc_pause"
    assert sorted(findings[0]["endpoints"]) == ["GET /ping", "GET /refresh"]
    assert findings[0]["code"]["function"] == "Depot.refreshRows"
    assert not {"tcp_retransmits", "blocked_event_loop"} & set(kinds(findings))


def test_short_and_rare_pauses_are_no_finding(java, spawn):
    server = depot(spawn, java, "-XX:+UseSerialGC", "-Xmn8m", "-Xlog:gc:gc.log")
    findings = diagnose(server, "/ping=100", "/refresh=15", seconds=1)
    assert "Pause Young" in Path("gc.log").read_text()
    assert "gc_pause" not in kinds(findings)


def logged_ns(pattern, unit_ns):
    return sum(map(float, re.findall(pattern, Path("gc.log").read_text()))) * unit_ns


def churn(java, collector):
    log = "-Xlog:gc,safepoint:gc.log::filecount=0"
    command = *java, "-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}GC", log
    if run(*command, "-version", status=None).returncode:
        pytest.skip(f"this build has no {collector} collector")
    heap = "-Xms100m", "-Xmx100m", "-XX:ParallelGCThreads=2"
    argv = "record", "--sample", 99, "--", *command, *heap, "Depot", 0, 600_000
    undisturbed(lambda: hookline(*argv), every_event=False)
    answer = ask("why", "trace.hlt")
    return next(row for row in answer["findings"] if row["kind"] == "gc_pause")


@pytest.mark.parametrize(
    "collector", ["G1", *(pytest.param(name, marks=THOROUGH) for name in ("Serial", "Parallel"))]
)
def test_pauses_agree_with_the_log(java, collector):
    """Only the log of safepoints counts the wait for the threads to stop."""
    finding = churn(java, collector)
    collecting_ns = logged_ns(r"Pause .* ([\d.]+)ms", MS)
    stopped_ns = logged_ns(r"Total: (\d+) ns", 1) + logged_ns(r"stopped: ([\d.]+) s", 1000 * MS)
    print(finding["cost_ns"], collecting_ns, stopped_ns)
    # Java 11 logs a full collection inside a young one, and so counts it twice.
    assert 0.95 * min(collecting_ns, stopped_ns) <= finding["cost_ns"] <= 1.05 * stopped_ns
    assert f"{collector} collection, set off in Depot.refreshRows" in finding["summary"]


@THOROUGH
@pytest.mark.parametrize("collector", ["Z", "Shenandoah"])
def test_a_concurrent_collector_that_falls_behind_stalls_the_code_that_allocates(java, collector):
    if collector == "Z" and 'version "11.' in run(java[0], "-version").stderr:
        pytest.skip("Java 11's experimental ZGC runs out of memory when it falls behind")
    finding = churn(java, collector)
    totals = {row["name"]: row["total_ns"] for row in finding["evidence"]["pauses"]}
    assert finding["code"]["function"] == "Depot.refreshRows"
    if collector == "Z":
        stalled_ns = logged_ns(r"Allocation Stall \(.*\) ([\d.]+)ms", MS)
        # Logging a stall can stall again, for the thread's name, and the logged time omits that.
        [logging] = ask("query", "trace.hlt", WAITS_TO_LOG)["rows"]
        assert 0.8 * stalled_ns <= totals["allocation stall"] - logging["ns"] <= 1.05 * stalled_ns
