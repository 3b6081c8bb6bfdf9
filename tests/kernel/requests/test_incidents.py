"""Ordinary incidents in real servers, each beside a healthy twin that must stay quiet."""

from pathlib import Path

import pytest
import services
from diagnosis import RUNS, kinds
from harness import MS, ask, hookline, only, run, starter
from services import diagnose, load, record

pytestmark = pytest.mark.slow

BOOKS = """
create table books (id int primary key, title text, copies int);
insert into books select n, 'title ' || n, 1000 from generate_series(1, 400000) n;
vacuum analyze books;
"""
BY_ID = "select title from books where id = ?"


@pytest.fixture(scope="module")
def tiers(tmp_path_factory):
    """nginx in front of gunicorn, in front of PostgreSQL."""
    threads = "--threads", 8, "--keep-alive", 600
    with services.postgres() as database, services.gunicorn(*threads) as app, starter() as spawn:
        run("psql", "-q", input=BOOKS)
        folder = tmp_path_factory.mktemp("nginx")
        front = services.nginx(spawn, folder, app)
        # Each of the application's threads connects to the database.
        run(
            "sh",
            "-c",
            load(front.url, "/shelves/1=1", seconds=0.5, options=["-clients", 8]),
            cwd=folder,
        )
        yield front, app, database


@pytest.mark.parametrize("runs", RUNS)
def test_too_few_workers(runs):
    with services.gunicorn("--workers", 2) as app:
        run("sh", "-c", load(app.url, "/ping=1", seconds=0.3, options=["-clients", 4]))
        for _ in range(runs):
            [finding] = diagnose([app], load(app.url, "/remind=1", options=["-clients", 16]))
            assert (finding["kind"], finding["endpoints"]) == ("queueing", ["GET /remind"])
            assert "to accept them" in finding["summary"]
            assert finding["evidence"]["holder"]["doing"] == "sleep"
            assert diagnose([app], load(app.url, "/remind=20")) == []


@pytest.mark.parametrize("runs", RUNS)
def test_a_statement_for_each_row(tiers, runs):
    for _ in range(runs):
        first = diagnose(tiers, load(tiers[0].url, "/by_id=30", "/shelves/7=12"))[0]
        assert (first["kind"], first["endpoints"]) == ("round_trips", ["GET /shelves/{id}"])
        assert "200 times" in first["summary"] and BY_ID in first["summary"]
        assert first["code"]["function"] == "list_shelf"
        # A proxy in front of the caller changes nothing of what its calls cost.
        behind = ask("why", "trace.hlt", "--service", f"*:{tiers[1].port}")["findings"]
        cost_ns = only(behind, kind="round_trips")["latency_ns"]
        assert first["latency_ns"] == pytest.approx(cost_ns, rel=0.1)
        assert diagnose(tiers, load(tiers[0].url, "/by_id=30", "/shelves_joined/7=12")) == []


@pytest.mark.parametrize("runs", RUNS)
def test_a_missing_index(tiers, runs):
    for _ in range(runs):
        findings = diagnose(tiers, load(tiers[0].url, "/by_id=30", "/by_title=6"))
        # The forks of its parallel workers can keep the database's main process waiting too.
        [finding] = [finding for finding in findings if finding["endpoints"]]
        assert (finding["kind"], finding["endpoints"]) == ("downstream_wait", ["GET /by_title"])
        assert finding["code"]["function"] == "find_by_title"
        assert finding["evidence"]["service"] == "postgres"
        assert finding["evidence"]["endpoint"] == "select count(*) from books where title = ?"


@pytest.mark.parametrize("runs", RUNS)
def test_a_row_that_an_idle_transaction_has_locked(tiers, runs):
    def beside_batch(book):
        update = f"update books set copies = 0 where id = {book}"
        batch = f"psql -q -c begin -c '{update}' -c '\\! sleep 0.6' -c commit"
        return f"{batch} >/dev/null & {load(tiers[0].url, '/by_id=30', '/lend/2=10')}; wait"

    for _ in range(runs):
        [finding] = diagnose(tiers, beside_batch(2))
        assert (finding["kind"], finding["endpoints"]) == ("lock_contention", ["GET /lend/{id}"])
        assert finding["code"]["function"] == "lend"
        holder = finding["evidence"]["holder"]
        assert (holder["client_comm"], holder["doing"]) == ("psql", "idle")
        assert holder["in_transaction"] and holder["endpoint"].startswith(
            "update books set copies = ?"
        )
        assert diagnose(tiers, beside_batch(3)) == []


def test_a_sleep_is_told_from_a_lock_wait_that_a_timer_interrupts(tiers):
    """The look for a deadlock wakes the waiter after 0.3 s. psql gives the statement's time."""
    update = "update books set copies = 0 where id = 4"
    statement = f"{update} and (select pg_sleep(0.2)) is not null"
    Path("waiter.sql").write_text(f"set deadlock_timeout = 300;\n\\timing\n{statement};\n")
    waiter = "psql -q -f waiter.sql & sleep 0.9"
    holder = f"psql -q -c begin -c '{update}' -c '\\! {waiter}' -c commit"
    # The pipe stays open until both sessions have ended.
    record(tiers[2:], f"{holder} | cat >timing")
    took_ns = float(Path("timing").read_text().split()[1]) * MS
    [row] = [row for row in ask("requests", "trace.hlt")["endpoints"] if "pg_sleep" in row["name"]]
    spent = {cause["cause"]: cause["total_ns"] for cause in row["causes"]}
    assert spent.get("sleep") == pytest.approx(200 * MS, abs=20 * MS)
    assert spent.get("lock") == pytest.approx(took_ns - 200 * MS, abs=100 * MS)


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.thorough
def test_sessions_that_update_one_row(tiers, runs):
    def bench(book):
        update = f"update books set copies = copies + 1 where id = {book};"
        Path("script").write_text(f"begin;\n{update}\n\\sleep 2 ms\ncommit;\n")
        return "pgbench -n -T 1 -c 6 -f script >/dev/null"

    for _ in range(runs):
        first = diagnose(tiers[2:], bench(5))[0]
        assert first["kind"] == "lock_contention" and "row lock" in first["summary"]
        assert first["endpoints"] == ["update books set copies = copies + ? where id = ?"]
        assert diagnose(tiers[2:], bench("10 + :client_id")) == []


def test_tiers_stay_apart_and_join_into_one_tree(tiers):
    client = record(tiers, load(tiers[0].url, "/shelves/7=4", "/broken=10"))
    sent = len(client["/shelves/7"]["latency_ns"])
    endpoints = ask("requests", "trace.hlt")["endpoints"]
    front, app = (
        only(endpoints, service=name, name="GET /shelves/{id}") for name in ("nginx", "gunicorn")
    )
    statement = only(endpoints, service="postgres", name=BY_ID)
    assert (front["latency"]["count"], front["nested"]) == (sent, 0)
    assert (app["latency"]["count"], app["nested"]) == (sent, sent)
    assert statement["latency"]["count"] == only(app["calls"], name=BY_ID)["count"] == 200 * sent
    assert (
        only(endpoints, service="nginx", name="GET /broken")["errors"]
        == client["/broken"]["errors"]
    )
    assert "postgres" in {cause["service"] for cause in front["causes"]}
    for endpoint in endpoints:
        assert (
            sum(cause["total_ns"] for cause in endpoint["causes"])
            == endpoint["latency"]["total_ns"]
        )
    slowest = ask("path", "trace.hlt", "--slowest", 100)
    assert {request["service"] for request in slowest["requests"]} == {"nginx"}
    assert slowest["latency"]["count"] == sent + client["/broken"]["errors"]


def test_an_endpoint_or_a_service_filters_every_tool(tiers):
    client = record(tiers, load(tiers[0].url, "/remind=10", "/by_id=30", seconds=1))

    def sleeps(*options):
        calls = ask("syscall-latency", "-i", "trace.hlt", *options)["syscalls"]
        return sum(row["latency"]["count"] for row in calls if "nanosleep" in row["name"])

    assert sleeps("--endpoint", "GET /rem*") == len(client["/remind"]["latency_ns"])
    assert sleeps("--endpoint", "GET /by_id") == sleeps("--service", "nginx") == 0
    endpoints = ask("requests", "trace.hlt", "--service", f"*:{tiers[1].port}")["endpoints"]
    assert {(row["service"], row["nested"]) for row in endpoints} == {("gunicorn", 0)}
    assert "gunicorn: GET /remind" in hookline("report", "trace.hlt", "--endpoint", "/x").stderr


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.thorough
def test_a_sleep_behind_http2_and_tls(spawn, runs):
    server = services.prices(spawn)
    for _ in range(runs):
        command = load(server.tls_url, "/ping=50", "/retry=4", options=["-http2"])
        [finding] = diagnose([server], command, "--tls")
        assert (finding["kind"], finding["endpoints"]) == ("sleep", ["GET /retry"])
        assert (
            diagnose([server], load(server.tls_url, "/ping=50", options=["-http2"]), "--tls") == []
        )


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.thorough
def test_a_pool_of_two_connections(spawn, runs):
    upstream = services.prices(spawn)
    servers = services.prices(spawn, upstream.port), upstream
    for _ in range(runs):
        [finding] = diagnose(servers, load(servers[0].url, "/narrow=1", options=["-clients", 16]))
        assert (finding["kind"], finding["endpoints"]) == ("queueing", ["GET /narrow"])
        assert diagnose(servers, load(servers[0].url, "/wide=1", options=["-clients", 16])) == []


@pytest.mark.parametrize("runs", RUNS)
@pytest.mark.thorough
def test_streams_that_stall_or_start_late(spawn, runs):
    server = services.tokens(spawn)
    for _ in range(runs):
        [stalls] = diagnose([server], load(server.url, "/chat=10", "/summarise=2", seconds=2))
        assert (stalls["kind"], stalls["evidence"]["count"]) == ("blocked_event_loop", 4)
        assert stalls["endpoints"][0] == "GET /chat"
        assert stalls["code"]["function"] == "count_words"
        chat = only(ask("requests", "trace.hlt")["endpoints"], name="GET /chat")
        assert chat["chunk_gap"]["count"] == 19 * 20 and chat["chunk_gap"]["max_ns"] > 60 * MS
        assert kinds(diagnose([server], load(server.url, "/chat_in_turn=10"))) == ["queueing"]
        assert diagnose([server], load(server.url, "/chat=10", "/ping=2")) == []
