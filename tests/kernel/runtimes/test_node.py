"""JavaScript's frames are those that V8 itself reports, in every tier and version."""

import json
import re
import shutil
import subprocess
from collections import Counter
from itertools import groupby
from pathlib import Path

import conda
import pytest
import services
from harness import ROOT, ask, free_port, hookline, only, run
from noise import undisturbed
from recorded import SAMPLE, WAIT, stacks

PLACES = ROOT / "tests" / "workloads" / "node" / "places.cjs"
OTHER_VERSIONS = "18", "22", "24", "26"
VERSIONS = ["local", *(pytest.param(name, marks=pytest.mark.thorough) for name in OTHER_VERSIONS)]
TIERS = {
    "interpreted": ("--max-lazy", "--no-sparkplug", PLACES, "calls"),
    "baseline": ("--sparkplug", "--always-sparkplug", PLACES, "calls"),
    "optimised": ("--allow-natives-syntax", PLACES, "optimised"),
    "short_lived_closures": ("--expose-gc", PLACES, "closures"),
    "worker": (PLACES, "worker"),
}


@pytest.fixture(params=VERSIONS)
def node(request):
    if request.param == "local":
        return Path(shutil.which("node"))
    return conda.installed(f"nodejs={request.param}") / "bin" / "node"


def places_in(stack):
    return tuple(
        (None if name.startswith("(anonymous") else name, int(line))
        for _, name, file, line in stack
        if file == str(PLACES)
    )


@pytest.mark.parametrize("tier", TIERS)
def test_functions_files_and_lines(node, tier):
    # There the middle tier keeps no table of positions.
    flags = ["--no-maglev"] if run(node, "--version").stdout.startswith("v24.") else []
    printed = undisturbed(lambda: hookline("record", "--", node, *flags, *TIERS[tier])).stdout
    truth = [tuple(map(tuple, json.loads(line))) for line in printed.splitlines()]
    naps = [places_in(stack) for stack in stacks(WAIT) if "FutexEmulation::Wait" in str(stack)]
    assert {places[0][0] for places in naps} == {"nap"}
    # V8 can wake a thread in the middle of its nap, to collect garbage.
    assert [places for places, _ in groupby(places[1:] for places in naps)] == truth


def test_native_frames_lie_between_those_of_javascript(node):
    undisturbed(lambda: hookline("record", "--", node, PLACES, "calls"))
    found = [";".join(frame[1] for frame in stack) for stack in stacks()]
    order = "Wait.*;nap;größe数;each;[^;]*(Map|node)[^;]*;weigh;checkOut;.*;node::Start;.*_start$"
    assert any(re.search(order, stack) for stack in found), found


def shares(sampled):
    sampled = [names for names in sampled if "busy" in names]
    counts = Counter(name for names in sampled for name in {"parse", "render"} & set(names))
    return {name: count / len(sampled) for name, count in counts.items()}


def sample_busy(spawn, *command, length):
    process = spawn(*command, stdout=subprocess.PIPE)
    process.stdout.readline()
    hookline("record", "--sample", 999, "-p", process.pid, "-d", length)
    sampled = [[frame[1] for frame in stack] for stack in stacks(SAMPLE)]
    return process, [names for names in sampled if "start_thread" not in names]


def test_samples_of_a_running_process_have_their_frames(node, spawn):
    sampled = sample_busy(spawn, node, PLACES, "busy", length="1s")[1]
    lacking = [names for names in sampled if "busy" not in names or "[jit]" in names]
    assert len(lacking) <= 0.01 * len(sampled) > 0, lacking
    assert not any({"parse", "render"} <= set(names) for names in sampled)
    assert set(shares(sampled)) == {"parse", "render"}


def stacks_in_cpu_profile(path):
    profile = json.loads(Path(path).read_text())
    names = {1: []}
    nodes = {node["id"]: node for node in profile["nodes"]}
    for node in profile["nodes"]:
        for child in node.get("children", ()):
            names[child] = [nodes[child]["callFrame"]["functionName"], *names[node["id"]]]
    return [names[sample] for sample in profile["samples"]]


@pytest.mark.thorough
def test_shares_agree_with_cpu_prof(node, spawn):
    # V8's profiler charges the caller for some inlined code, and in some builtins: so no rows.
    has_maglev = not run(node, "--version").stdout.startswith("v18.")
    flags = ["--no-turbo-inlining", *["--no-maglev"] * has_maglev]
    command = node, *flags, "--cpu-prof", "--cpu-prof-name=theirs", PLACES, "busy", 5, 0
    process, sampled = sample_busy(spawn, *command, length="4s")
    process.wait()
    # V8's profiler gives the collector's time to no function.
    ours = shares([names for names in sampled if not any("CollectGarbage" in n for n in names)])
    theirs = shares(stacks_in_cpu_profile("theirs"))
    print(ours, theirs)
    assert ours == pytest.approx(theirs, abs=0.05)


def test_an_unknown_version_keeps_its_native_frames_with_one_warning():
    Path("engine.c").write_text(
        """
        #include <unistd.h>
        int v8dbg_SmiTag, v8dbg_TaggedSize = 8;
        int _ZN2v88internal7Version6major_E = 99, _ZN2v88internal7Version6minor_E = 1;
        asm(".text; .skip 16384");
        int main(void) { return usleep(100000); }
        """
    )
    run("gcc", "-rdynamic", "engine.c", "-o", "engine")
    answer = undisturbed(lambda: ask("offcputime", "--", "sh", "-c", "./engine; ./engine"))
    [warning] = [text for text in answer["warnings"] if "JavaScript" in text]
    assert "only native frames: it has V8 99.1" in warning
    assert any("main" in row["user"] for row in answer["stacks"])


def findings_under_load(spawn, path):
    port = free_port()
    command = "node", "--expose-gc", "--single-threaded-gc", PLACES.with_name("sessions.cjs"), port
    server = services.started(spawn(*command), port)
    run("curl", "-s", f"{server.url}/rebuild")
    services.record([server], f"curl -s '{server.url}{path}'")
    return ask("why", "trace.hlt")["findings"]


def test_collections_are_pauses(spawn):
    finding = only(findings_under_load(spawn, "/rebuild?[1-8]"), kind="gc_pause")
    assert finding["code"]["function"] == "rebuildGraph"
    assert "V8's mark-compact" in finding["summary"]
    assert finding["endpoints"] == ["GET /rebuild"]


def test_a_large_heap_that_is_left_alone_is_healthy(spawn):
    kinds = {finding["kind"] for finding in findings_under_load(spawn, "/health?[1-500]")}
    assert not kinds & {"gc_pause", "lock_contention", "memory_growth"}
