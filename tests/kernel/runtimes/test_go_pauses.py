"""Go's collections are pauses, and agree with the runtime's own GODEBUG=gctrace."""

import os
import re
from pathlib import Path

import pytest
import services
from diagnosis import kinds
from harness import GUEST, MS, ask, free_port, only
from parked import STRIPPED, go_build, thorough
from recorded import SAMPLE, stacks
from services import load

pytestmark = pytest.mark.skipif(bool(GUEST), reason="pauses are read from user space alone")

# "0.02+9.1+0.01 ms clock, 0.04+7.7/4.5/0+0.02 ms cpu": two stops around the marking, then assists.
CYCLE = re.compile(r"([\d.]+)\+[\d.]+\+([\d.]+) ms clock, [\d.]+\+([\d.]+)/")


def serve(spawn, version="debian", flag="-buildmode=exe"):
    program, port = go_build(services.SERVICES / "garbage.go", version, flag), free_port()
    settings = {**os.environ, "GODEBUG": "gctrace=1", "GOMAXPROCS": "1"}
    with Path("gctrace").open("a") as log:
        return services.started(spawn(program, port, stderr=log, env=settings), port)


def findings_under(server, *paths):
    """The recording outlasts the last collection, and the log has only those that it saw."""
    client = load(server.url, *paths, seconds=1, options=["-clients", 2])
    services.record([server], f": > gctrace; {client}; sleep 0.5", "--sample", 999)
    return ask("why", "trace.hlt")["findings"]


@pytest.mark.parametrize(
    "version, flag",
    [
        ("debian", "-buildmode=exe"),
        *thorough(("debian", STRIPPED), ("1.18", STRIPPED), ("1.26", STRIPPED)),
    ],
)
def test_pauses_agree_with_gctrace(spawn, version, flag):
    server = serve(spawn, version, flag)
    finding = only(findings_under(server, "/report=1", "/ping=1"), kind="gc_pause")
    cycles = [list(map(float, cycle)) for cycle in CYCLE.findall(Path("gctrace").read_text())]
    totals = {row["name"]: row["total_ns"] for row in finding["evidence"]["pauses"]}
    stopped_ns = MS * sum(first + last for first, last, _ in cycles)
    assisting_ns = MS * sum(assists for _, _, assists in cycles)
    print(totals, stopped_ns, assisting_ns)
    # The log keeps two digits, and rounds down. Newer versions start its clock a moment earlier.
    slack_ns = 2000 * len(cycles)
    assert stopped_ns - slack_ns <= totals["Go's stop-the-world"] <= 1.1 * stopped_ns + slack_ns
    # Go times its assists by the clock, so they include its waits for a CPU. Samples do not.
    threads = Path(f"/proc/{server.pid}/task").glob("*/schedstat")
    ran_ns, queued_ns, _ = max(list(map(int, path.read_text().split())) for path in threads)
    slowdown = 1 + queued_ns / ran_ns
    assert 0.8 * assisting_ns / slowdown <= totals["Go's mark assist"] <= 1.2 * assisting_ns
    assert finding["code"]["function"] == "main.buildReport"
    assert "GET /report" in finding["endpoints"]
    roots = [stack[-1][1] for stack in stacks(SAMPLE)]
    assert sum(root.startswith("runtime.") for root in roots) >= 0.99 * len(roots) > 0


def test_a_large_heap_that_is_left_alone_is_healthy(spawn):
    server = serve(spawn)
    assert "gc_pause" not in kinds(
        services.diagnose([server], load(server.url, "/ping=200", seconds=0.5))
    )
