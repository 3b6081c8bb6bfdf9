"""Parked goroutines and asyncio tasks are found where they are, and `why` tells what holds them."""

import json
from collections import Counter

import conda
import pytest
import services
from diagnosis import RUNS, findings_of, kinds
from harness import GUEST, ROOT, ask, free_port, hookline, only
from noise import undisturbed
from parked import (
    STRIPPED,
    crowd,
    go_build,
    largest_waits,
    line_of,
    places,
    sample,
    start,
    thorough,
    verdict,
)
from services import diagnose, load

pytestmark = pytest.mark.skipif(bool(GUEST), reason="tasks are read from user space alone")

SOURCES = ROOT / "tests/workloads/tasks"
GOROUTINES = {
    "main.atMutex": ("mutex", 1),
    "main.atReadLock": ("mutex", 2),
    "main.atSend": ("send", 3),
    "main.atReceive": ("receive", 4),
    "main.atSelect": ("select", 5),
    "main.atJoin": ("join", 6),
    "main.atTimer": ("timer", 7),
    "main.atCondition": ("condition", 8),
    "main.atPipe": ("io", 9),
    "main.atDepth": ("receive", 1),
}
COROUTINES = {
    "at_mutex": ("mutex", 1),
    "at_semaphore": ("semaphore", 2),
    "at_send": ("send", 3),
    "at_receive": ("receive", 4),
    "at_condition": ("condition", 5),
    "at_join": ("join", 6),
    "at_timer": ("timer", 7),
    "at_socket": ("io", 8),
    "at_generator": ("other", 9),
}


def parked_go(version="debian", flag="-buildmode=exe"):
    return go_build(SOURCES / "parked.go", version, flag)


@pytest.mark.parametrize("flag", ["-buildmode=exe", STRIPPED, *thorough("-buildmode=pie")])
@pytest.mark.parametrize("version", ["debian", *thorough("1.18", "1.26")])
def test_goroutines_are_counted_where_they_wait(spawn, version, flag):
    answer = sample(start(spawn, parked_go(version, flag), 0)[0])
    assert places(answer, GOROUTINES) == GOROUTINES
    assert len(answer["tasks"]) == len(GOROUTINES)
    for row in answer["tasks"]:
        assert row["stack"][0] == "runtime.gopark"
        assert row["stack"][-1] == (
            "[truncated]" if "main.atDepth" in row["stack"] else "runtime.goexit"
        )


def test_an_unknown_version_of_go_gives_one_warning(spawn, tmp_path):
    content = parked_go().read_bytes()
    at = content.index(b"go1.", content.index(b"\xff Go buildinf:\x08\x02"))
    (tmp_path / "future").write_bytes(content[:at] + b"go1.99" + content[at + 6 :])
    (tmp_path / "future").chmod(0o755)
    answer = sample(start(spawn, tmp_path / "future", 0)[0])
    assert answer["tasks"] == []
    assert len([text for text in answer["warnings"] if "Go 1.99" in text]) == 1


@pytest.mark.parametrize("limit, wait", [(1, "pool"), (0, "io")])
def test_a_slow_dial_is_no_queue_for_a_pool(spawn, limit, wait):
    program = go_build(SOURCES / "dialling.go", "debian", "-buildmode=exe")
    rows = sample(start(spawn, program, limit)[0])["tasks"]
    fetching = [row for row in rows if "main.fetch" in row["stack"]]
    longest = max(fetching, key=lambda row: row["total_ns"])
    assert (longest["waits_for"], longest["most_tasks"]) == (wait, 8)


def test_many_goroutines_are_estimated_from_a_few(spawn):
    answer = sample(start(spawn, parked_go(), 20000)[0])
    assert places(answer, ["main.idle"])["main.idle"][1] == pytest.approx(20000, rel=0.02)


@pytest.mark.parametrize("version", ["debian", *thorough("1.18", "1.26")])
def test_shares_agree_with_the_block_profile(spawn, version):
    process, _ = start(spawn, parked_go(version), "shares")
    functions = "main.lockLedger", "main.sendJob", "main.awaitTick"

    def profile():
        print(file=process.stdin, flush=True)
        return Counter(json.loads(process.stdout.readline()))

    before = profile()
    rows = [row for row in sample(process, 2)["tasks"] if row["waits_for"] != "timer"]
    truth = profile() - before
    found = {
        name: sum(row["total_ns"] for row in rows if name in row["stack"]) for name in functions
    }
    for name in functions:
        share = truth[name] / sum(truth[each] for each in functions)
        print(name, found[name] / sum(found.values()), share)
        assert found[name] / sum(found.values()) == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize(
    "version", ["debian", *thorough("3.9", "3.10", "3.12", "3.13", "3.14", "3.15")]
)
@pytest.mark.parametrize("idle", [0, 5000])
def test_asyncio_tasks_have_the_awaits_that_python_reports(spawn, version, idle):
    root = "/usr" if version == "debian" else conda.installed(f"python={version}")
    process, line = start(spawn, f"{root}/bin/python3", "-B", SOURCES / "parked.py", idle)
    answer = sample(process)
    if idle:
        assert places(answer, ["idle"])["idle"][1] == pytest.approx(idle, rel=0.6)
        return
    assert places(answer, COROUTINES) == COROUTINES
    chains = json.loads(line)
    # Python does not show what is inside an asynchronous generator.
    chains["at_generator"].insert(0, ["items", line_of(SOURCES / "parked.py", "yield")])
    for chain in chains.values():
        code = only(answer["tasks"], stack=[name for name, _ in chain])["code"]
        assert [code["function"], code["line"]] in chain


def test_a_program_without_requests_has_findings_too(spawn):
    sample(start(spawn, parked_go(), "shares")[0], 1.5)
    lock, queue = findings_of(ask("why", "trace.hlt"), float("inf"))
    assert (lock["kind"], lock["code"]["function"]) == ("lock_contention", "main.lockLedger")
    assert lock["evidence"]["holder"]["doing"] == "sleep"
    assert (queue["kind"], queue["code"]["function"]) == ("queueing", "main.sendJob")


@pytest.fixture
def ledger(spawn):
    port = free_port()
    return services.started(spawn(services.go_program("ledger"), port), port)


@pytest.mark.parametrize("runs", RUNS)
def test_a_sleep_under_a_mutex(ledger, runs):
    for _ in range(runs):
        [finding] = crowd(ledger, "/locked")
        assert verdict(finding) == ("lock_contention", "main.postUnderLock", ["GET /locked"])
        assert "asleep in main.writeJournal" in finding["summary"]
        cause, on_path = largest_waits()
        assert (cause["cause"], cause["total_ns"]) == ("lock", finding["latency_ns"])
        assert "main.postUnderLock" in cause["stack"]
        assert on_path == "its task waiting for a mutex in main.postUnderLock"
        assert crowd(ledger, "/unlocked", 4) == []


@pytest.mark.parametrize("runs", RUNS)
def test_a_channel_of_permits_and_a_sleep_at_once(ledger, runs):
    line = line_of(services.SERVICES / "ledger.go", "func backOff")
    for _ in range(runs):
        render = load(ledger.url, "/render=1", options=["-clients", 16])
        queue, sleep = diagnose([ledger], f"{render}.2 & {load(ledger.url, '/retry=10')}; wait")
        assert verdict(queue) == ("queueing", "main.renderWithPermit", ["GET /render"])
        assert verdict(sleep) == ("sleep", "main.backOff", ["GET /retry"])
        assert sleep["code"]["line"] == line
        assert crowd(ledger, "/render", 2) == []


@pytest.mark.parametrize("runs", RUNS)
def test_a_wait_on_a_channel_is_not_called_a_sleep(ledger, runs):
    for _ in range(runs):
        [finding] = crowd(ledger, "/audit", 2)
        assert verdict(finding) == ("suspended", "main.awaitAudit", ["GET /audit"])


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.thorough
def test_a_rare_wait_tops_the_tail(ledger, runs):
    for _ in range(runs):
        services.record([ledger], load(ledger.url, "/sometimes=200", seconds=2))
        finding = findings_of(ask("why", "--tail", "trace.hlt"), float("inf"))[0]
        assert verdict(finding) == ("queueing", "main.exportWithPermit", ["GET /sometimes"])
        causes = ask("requests", "-i", "trace.hlt")["endpoints"][0]["causes"]
        usual = max(causes, key=lambda cause: cause["median_ns"])
        assert usual["cause"] == "timer" and "main.writeJournal" in usual["stack"]


def test_tasks_are_sampled_from_the_start(ledger):
    undisturbed(lambda: hookline("record", "-p", ledger.pid, "-d", "1s"), every_event=False)
    assert ask("offcputime", "-i", "trace.hlt", "--to", "90ms")["tasks"]


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.thorough
def test_a_holder_that_never_waits_for_its_lock(ledger, runs):
    for _ in range(runs):
        finding, *others = diagnose([ledger], load(ledger.url, "/rates=100", seconds=2.5))
        assert [other["summary"] for other in others] == []
        assert verdict(finding) == ("lock_contention", "main.readRates", ["GET /rates"])
        assert "main.downloadRates" in finding["summary"]


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.thorough
def test_a_pool_names_its_caller(spawn, runs):
    upstream = services.prices(spawn)
    servers = services.prices(spawn, upstream.port), upstream
    for _ in range(runs):
        [finding] = diagnose(servers, load(servers[0].url, "/narrow=1", options=["-clients", 16]))
        assert verdict(finding) == ("queueing", "main.askUpstream", ["GET /narrow"])
        assert "a free connection" in finding["summary"]


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.thorough
def test_streams_that_queue_for_a_semaphore(spawn, runs):
    server = services.tokens(spawn)
    for _ in range(runs):
        findings = diagnose([server], load(server.url, "/chat_in_turn=12", seconds=1))
        assert kinds(findings) == ["queueing"] and "a semaphore" in findings[0]["summary"]
        assert findings[0]["code"]["function"].endswith("load_context")


@pytest.mark.thorough
def test_a_long_stream_does_not_hide_the_queue_before_it(spawn):
    server = services.tokens(spawn)
    findings = diagnose([server], load(server.url, "/chat_in_turn?times=8=12", seconds=1))
    assert kinds(findings) == ["queueing"] and "a semaphore" in findings[0]["summary"]
    assert diagnose([server], load(server.url, "/chat?times=8=12", seconds=1)) == []


POOL_OF_ONE = """
import aiohttp, asyncio, socket
async def fetch(session, port):
    await session.get(f"http://127.0.0.1:{port}")
async def main():
    silent = socket.create_server(("127.0.0.1", 0))
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=1))
    fetches = asyncio.gather(*(fetch(session, silent.getsockname()[1]) for _ in range(4)))
    print(flush=True)
    await fetches
asyncio.run(main())
"""


@pytest.mark.thorough
def test_tasks_that_wait_for_a_connection_of_aiohttp(spawn):
    answer = sample(start(spawn, "/usr/bin/python3", "-c", POOL_OF_ONE)[0])
    assert only(answer["tasks"], waits_for="pool", most_tasks=3)["code"]["function"] == "fetch"
