"""Requests as OpenTelemetry spans, set against what the client and the services' code did."""

import socket
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
import services
from harness import BUILD, HOOKLINE, MS, ROOT, hookline, run, starter
from protobuf_text import decode

pytestmark = pytest.mark.slow

BOOKS = "create table books as select n id, 'title' title from generate_series(1, 3) n"
PATHS = "/shelves/0", "/shelves/0", "/remind", "/broken"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """nginx in front of gunicorn, in front of PostgreSQL."""
    folder = tmp_path_factory.mktemp("otlp")
    with services.postgres() as database, services.gunicorn() as app, starter() as spawn:
        run("psql", "-qc", BOOKS)
        front = services.nginx(spawn, folder, app)
        curl = "curl -s --noproxy '*' "
        run("sh", "-c", curl + front.url + PATHS[0])  # the application connects to the database
        began_ns = time.time_ns()
        pids = ",".join(str(server.pid) for server in (front, app, database))
        client = curl + " ".join(front.url + path for path in PATHS)
        hookline("record", "-p", pids, "--during", client, "--stack-min", "1ms", cwd=folder)
    return SimpleNamespace(
        trace=folder / "trace.hlt", began_ns=began_ns, ended_ns=time.time_ns(), nginx=front.pid
    )


@pytest.fixture(params=["own", pytest.param("upstream", marks=pytest.mark.thorough)])
def protocol(request):
    """OpenTelemetry's own files come from Debian's testing suite."""
    if request.param == "own":
        return "otlp.TracesData", ROOT / "src/export", "otlp.proto"
    include = BUILD / "opentelemetry-proto/usr/include"
    if not include.exists():
        run(ROOT / "tools/unpack-debian", include.parents[1], "forky", "amd64",
            "opentelemetry-proto", timeout=600)  # fmt: skip
    message = "opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest"
    return message, include, "opentelemetry/proto/collector/trace/v1/trace_service.proto"


def attributes_of(message):
    pairs = {
        pair["key"][0]: next(iter(pair["value"][0].values()))[0] for pair in message["attributes"]
    }
    assert len(pairs) == len(message["attributes"])
    return pairs


def read_spans(protocol):
    """The spans of spans.otlp, each with its children."""
    spans = []
    for part in decode("spans.otlp", *protocol)["resource_spans"]:
        for span in (span for scope in part["scope_spans"] for span in scope["spans"]):
            fields = {key: values[0] for key, values in span.items()}
            fields["attributes"] = attributes_of(part["resource"][0]) | attributes_of(span)
            spans.append(SimpleNamespace(**{"parent_span_id": None, "status": None, **fields}))
    for span in spans:
        ids = [text.encode(errors="surrogateescape") for text in (span.trace_id, span.span_id)]
        assert list(map(len, ids)) == [16, 8]
        span.children = [other for other in spans if other.parent_span_id == span.span_id]
        assert all(child.trace_id == span.trace_id for child in span.children)
    roots = [span for span in spans if not span.parent_span_id]
    assert len({span.span_id for span in spans}) == len(spans)
    assert len(roots) + sum(len(span.children) for span in spans) == len(spans), "an orphan"
    assert len({root.trace_id for root in roots}) == len(roots)
    return spans, sorted(roots, key=lambda root: root.start_time_unix_nano)


def export(scene, protocol, *options):
    hookline("export", scene.trace, "-o", "spans.otlp", *options)
    return read_spans(protocol)


def outline(span):
    kind = span.kind.removeprefix("SPAN_KIND_").lower()
    own = f"{span.attributes['service.name']} {kind} {span.name}"
    return Counter([own]) + Counter(
        f"  {line}" for child in span.children for line in outline(child).elements()
    )


def test_each_request_of_the_client_is_one_tree_through_three_tiers(scene, protocol):
    _, roots = export(scene, protocol)
    assert [root.name for root in roots] == [f"GET {p.replace('0', '{id}')}" for p in PATHS]
    listing = "select id from books where id > ? order by id limit ?"
    title = "select title from books where id = ?"
    for root in roots[:2]:
        assert outline(root) == {
            "nginx server GET /shelves/{id}": 1,
            "  nginx client GET /shelves/{id}": 1,
            "    gunicorn server GET /shelves/{id}": 1,
            f"      gunicorn client {listing}": 1,
            f"        postgres server {listing}": 1,
            f"      gunicorn client {title}": 3,
            f"        postgres server {title}": 3,
        }


def test_spans_have_the_time_of_day_their_causes_and_the_usual_attributes(scene, protocol):
    spans, [_, _, slept, broken] = export(scene, protocol)
    for span in spans:
        start, end = span.start_time_unix_nano, span.end_time_unix_nano
        assert scene.began_ns < start <= end < scene.ended_ns
        causes = [ns for key, ns in span.attributes.items() if key.startswith("hookline.time.")]
        assert sum(causes) == (end - start if span.kind == "SPAN_KIND_SERVER" else 0)
    source = (services.SERVICES / "library.py").read_text().splitlines()
    expected = {
        "host.name": socket.gethostname(),
        "process.pid": scene.nginx,
        "http.request.method": "GET",
        "http.route": "/remind",
        "http.response.status_code": 200,
        "hookline.cause": "sleep",
        "hookline.cause_text": "asleep in gunicorn",
        "code.function.name": "remind",
        "code.line.number": source.index("    time.sleep(0.02)") + 1,
    }
    assert {key: slept.attributes.get(key) for key in expected} == expected
    assert slept.attributes["hookline.time.sleep_ns"] >= 19 * MS and not slept.status
    assert broken.status["code"] == ["STATUS_CODE_ERROR"]
    assert broken.attributes["http.response.status_code"] == 503
    statements = [span for span in spans if span.attributes["service.name"] == "postgres"]
    assert {span.attributes["db.system.name"] for span in statements} == {"postgresql"}


def test_a_filter_leaves_no_orphan_and_a_pipe_gives_the_same_ids(scene, protocol):
    _, roots = export(scene, protocol, "--service", "postgres")
    assert len(roots) == 8 and not any(root.children for root in roots)
    export(scene, protocol)
    piped = 'cat "$1" | "$0" export - --format otlp >piped'
    run("sh", "-c", piped, HOOKLINE, scene.trace)
    assert Path("piped").read_bytes() == Path("spans.otlp").read_bytes()


def test_a_trace_without_requests_says_so():
    assert "no spans" in hookline("export", "-o", "spans.otlp", "--", "true").stderr
