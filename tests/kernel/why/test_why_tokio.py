"""A real multi-threaded Tokio and hyper server, built from Debian's packages."""

import json
import math
import shlex
import subprocess
import sys
from http.client import HTTPConnection

import pytest
from diagnosis import cgroup, examine, findings_of, kinds, queued_ns
from harness import ROOT, ask
from services import TOKIO_SERVER, cargo_program

pytestmark = pytest.mark.thorough


@pytest.fixture(scope="module")
def program():
    return cargo_program(TOKIO_SERVER, "shop")


@pytest.fixture
def shop(program, spawn):
    server = spawn(program, stdout=subprocess.PIPE)
    server.port = int(server.stdout.readline())
    return server


def load(shop, path, clients, seconds=1.5, *more):
    script = ROOT / "tests/workloads/http_load.py"
    return [sys.executable, "-S", script, shop.port, path, clients, seconds, *more]


def test_idle_and_healthy_it_gets_no_finding(shop):
    assert examine(shop, "sleep", 1) == []
    assert examine(shop, *load(shop, "/", 8)) == []
    assert examine(shop, *load(shop, "/timer", 8)) == []


@pytest.mark.parametrize(
    "path, kind, function",
    [
        ("/mutex", "lock_contention", "shop::update_stock"),
        ("/sleep", "blocked_event_loop", "shop::call_legacy"),
        ("/burst", "blocked_event_loop", "shop::render"),
    ],
)
def test_a_fault_in_a_handler_ranks_first(shop, path, kind, function):
    findings = examine(shop, *load(shop, path, 16))
    assert kinds(findings)[:1] == [kind]
    assert function in findings[0]["summary"]


def test_an_unpooled_client_ranks_first(shop):
    findings = examine(shop, *load(shop, "/", 4, 1.5, "close"))
    assert kinds(findings)[:1] == ["connection_churn"]


@pytest.mark.guest("6.1")
def test_a_quota_ranks_first(shop):
    with cgroup("shop", {"cpu.max": "10000 100000"}) as members:
        members.write_text(str(shop.pid))
        during = shlex.join(map(str, load(shop, "/", 4, 3)))
        findings = ask("why", "-p", shop.pid, "--during", during)["findings"]
        shop.kill()
        shop.wait()
    assert kinds(findings)[:1] == ["cpu_throttling"]


def tail(shop, path, clients):
    during = shlex.join(map(str, load(shop, path, clients, 4)))
    return ask("why", "--tail", "-p", shop.pid, "--during", during)


def own_latencies(shop):
    connection = HTTPConnection("127.0.0.1", shop.port)
    connection.request("GET", "/latencies")
    return sorted(json.load(connection.getresponse()))


def test_a_stall_in_one_request_of_100_tops_the_tail(shop):
    answer = tail(shop, "/tail", 2)
    first = findings_of(answer, queued_ns(shop.pid))[0]
    assert first["kind"] == "blocked_event_loop" and "shop::call_legacy" in first["summary"]
    assert answer["requests"]["total_ns"] > 3 * first["cost_ns"]


@pytest.mark.parametrize("path", ["/spread", "/timer"])
def test_inferred_latency_is_the_servers_own(shop, path):
    inferred = tail(shop, path, 1)["requests"]
    own = own_latencies(shop)
    assert inferred["count"] == pytest.approx(len(own), abs=2)
    for percent in 50, 99:
        own_ns = own[math.ceil(len(own) * percent / 100) - 1]
        print(f"{path} p{percent}: {inferred[f'p{percent}_ns']} inferred, {own_ns} own")
        assert inferred[f"p{percent}_ns"] == pytest.approx(own_ns, rel=0.1)
