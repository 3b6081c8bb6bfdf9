"""A request's latency is one thing: the client's own, in every tool."""

import base64
import json
import re
import zlib
from subprocess import PIPE
from urllib.request import ProxyHandler, build_opener

import pytest
import services
from harness import MS, ask, free_port, hookline, only, run, wait_until
from noise import undisturbed
from pytest import approx
from services import load, percentile, record, record_once
from timeline import start_attached

pytestmark = pytest.mark.slow


def check(histogram, truths):
    assert histogram["count"] == len(truths)
    for percent in 50, 99:
        assert histogram[f"p{percent}_ns"] == approx(percentile(truths, percent), rel=0.05)


@pytest.mark.parametrize(
    "transport",
    ["http", pytest.param("tls", marks=pytest.mark.thorough), "http2", "tls without names"],
)
def test_it_is_the_clients_own_while_requests_queue(spawn, tmp_path, transport):
    with services.gunicorn("--threads", 2, "--keep-alive", 60) as app:
        front = services.nginx(spawn, tmp_path, app)
        url = front.url if transport == "http" else front.tls_url
        options = ["-clients", 16] + ["-http2"] * (transport == "http2")
        flags = ["--tls"] * (transport in ("tls", "http2"))
        client = record([front], load(url, "/remind=1", options=options), *flags)
    answer = ask("requests", "trace.hlt")
    [endpoint] = answer["endpoints"]
    check(endpoint["latency"], client["/remind"]["latency_ns"])
    has_names = transport != "tls without names"
    assert (endpoint["name"] == "GET /remind") == has_names
    assert any("--tls" in warning for warning in answer["warnings"]) != has_names


@pytest.mark.thorough
def test_the_first_chunk_is_the_clients_own(spawn):
    server = services.tokens(spawn)
    client = record([server], load(server.url, "/chat_in_turn=10"))["/chat_in_turn"]
    endpoint = only(ask("requests", "trace.hlt")["endpoints"], name="GET /chat_in_turn")
    check(endpoint["first_chunk"], client["first_chunk_ns"])
    check(endpoint["latency"], client["latency_ns"])


def queue_beside_serve_and_a_trigger(spawn):
    """Returns the client's latencies, serve's sum of them, and what the trigger said."""
    port = free_port()
    with services.gunicorn("--workers", 2) as app:
        run("sh", "-c", load(app.url, "/ping=1", seconds=0.3, options=["-clients", 4]))
        start_attached(spawn, "serve", "-p", app.pid, "--listen", f"127.0.0.1:{port}")
        trigger = "--last", "10s", "--after", "10ms", "--trigger", "request:GET /remind>100ms"
        watch = start_attached(
            spawn, "record", "-p", app.pid, *trigger, "-o", "stall.hlt", stderr=PIPE
        )
        client = record_once([app], load(app.url, "/remind=1", options=["-clients", 16]))
        truths = client["/remind"]["latency_ns"]
        labels = '{service="gunicorn",endpoint="GET /remind"}'

        def metric(name):
            page = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics").read()
            found = re.search(re.escape(name + labels) + r" (\S+)", page.decode())
            return float(found[1]) if found else 0

        wait_until(lambda: metric("hookline_endpoint_seconds_count") == len(truths))
        served_ns = metric("hookline_endpoint_seconds_sum") * 1e9
        watch.terminate()
    return truths, served_ns, watch.stderr.read()


def test_every_tool_has_the_same_figure(spawn):
    """Most of each request's time passes before a worker accepts it."""
    truths, served_ns, said = undisturbed(
        lambda: queue_beside_serve_and_a_trigger(spawn), every_event=False
    )
    latency = only(ask("requests", "trace.hlt")["endpoints"], name="GET /remind")["latency"]
    check(latency, truths)
    assert ask("why", "--tail", "trace.hlt")["requests"] == latency
    assert ask("path", "trace.hlt", "--slowest", 1)["latency"] == latency
    page = hookline("view", "trace.hlt", "-o", "-").stdout
    index = json.loads(zlib.decompress(base64.b64decode(re.search("<!--([^-]+)-->", page)[1])))
    assert index["requests"] == latency
    changes = ask("compare", "trace.hlt", "trace.hlt")["changes"]
    assert only(changes, metric="p50_ns")["before"] == approx(latency["p50_ns"], rel=0.01)
    mean_ns = only(changes, metric="endpoint_ns.gunicorn GET /remind")["before"]
    assert mean_ns == approx(latency["total_ns"] / latency["count"], rel=0.001)
    # These two have recordings of their own.
    assert served_ns == approx(latency["total_ns"], rel=0.01)
    stalled_ms = float(re.search(r"GET /remind in process \d+ took (\S+) ms", said)[1])
    assert min(abs(truth / MS - stalled_ms) for truth in truths) < 0.05 * stalled_ms
