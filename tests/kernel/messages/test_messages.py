"""The names and bounds of requests in plain text, against what the clients did."""

import http.client
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from harness import GUEST, ask, hookline, run, wait_until, workload
from message_support import SECRET, assert_keeps_the_secret, exchanges, nginx, recording, serve
from message_support import wait_until_idle
from timeline import calls_by_name, unpacked

WAYS = "write send writev sendmsg sendfile splice".split()
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def redis(spawn):
    return serve(spawn, "redis-server", "--bind", "127.0.0.1", "--port", "PORT", **QUIET)


def command(*words):
    return (
        f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
    ).encode()


def pipeline(connection, count, *words):
    """Sends a command this many times at once. It must be one whose reply is one line."""
    connection.sendall(command(*words) * count)
    while count:
        count -= connection.recv(1 << 16).count(b"\n")


@pytest.mark.everywhere("5.10", "6.1", "6.12")
@pytest.mark.parametrize(
    "program",
    ["exchanges", pytest.param("exchanges32", marks=[pytest.mark.thorough] * bool(GUEST))],
)
def test_every_way_of_moving_bytes(program):
    if not workload(program).exists():
        pytest.skip("it is built only for x86-64")
    hookline("record", "--no-stacks", "--", workload(program))
    assert exchanges() == {
        f"{side} http1 GET /{way}": 2 for side in ("served", "called") for way in WAYS
    }


def test_names_can_be_turned_off_and_leave_the_syscalls_as_they_are():
    def calls(*options):
        hookline("record", *options, "--", workload("exchanges"))
        return {name: row["latency"]["count"] for name, row in calls_by_name().items()}

    with_names, without = calls(), calls("--no-request-names")
    assert exchanges() == {}
    assert b"GET /write" not in unpacked("trace.hlt")
    for name in "write", "writev", "sendto", "sendmsg":
        assert with_names[name] == without[name]


def test_redis_with_pipelines_and_a_connection_from_before(spawn, redis):
    pid, port = redis
    with socket.create_connection(("127.0.0.1", port)) as old:
        pipeline(old, 1, "PING")
        wait_until_idle(pid)
        with recording(spawn, "-p", pid):
            pipeline(old, 3, "SET", SECRET, SECRET)
            pipeline(old, 500, "HSET", SECRET, "field", SECRET)
            pipeline(old, 1, "APPEND", SECRET, SECRET * 20_000)
            with socket.create_connection(("127.0.0.1", port)) as new:
                for _ in range(100):
                    pipeline(new, 1, "INCR", "counter")
            wait_until_idle(pid)
    counts = {"SET": 3, "HSET": 500, "APPEND": 1, "INCR": 100}
    assert exchanges() == {f"served redis {name}": count for name, count in counts.items()}
    assert_keeps_the_secret("APPEND")


def test_a_loss_costs_only_the_requests_in_it(spawn, redis):
    pid, port = redis
    with socket.create_connection(("127.0.0.1", port)) as client:
        with recording(spawn, "-p", pid, "--ring-size", "64K") as recorder:
            recorder.send_signal(signal.SIGSTOP)
            for _ in range(3000):
                pipeline(client, 1, "INCR", "counter")
            recorder.send_signal(signal.SIGCONT)

            def is_back():
                pipeline(client, 1, "PING")
                return "PING" in run(workload("list_messages"), "trace.hlt", status=None).stdout

            wait_until(is_back)
            for _ in range(5):
                pipeline(client, 1, "DECR", "counter")
            wait_until_idle(pid)
    assert ask("report", "trace.hlt")["lost_events"] > 0
    counts = exchanges()
    assert 0 < counts["served redis INCR"] < 3000
    assert counts["served redis DECR"] == 5


def test_a_flight_recording_has_the_names_from_before_its_start(spawn, redis):
    pid, port = redis
    with socket.create_connection(("127.0.0.1", port)) as client:
        with recording(spawn, "-p", pid, "--last", "200ms"):
            pipeline(client, 1, "DECR", "counter")
            until = time.monotonic() + 1.5  # there is a keyframe each second
            while time.monotonic() < until:
                pipeline(client, 1, "INCR", "counter")
            wait_until_idle(pid)
    (dump,) = Path().glob("*.hlt")
    assert set(exchanges(dump)) - {"served redis"} == {"served redis INCR"}


def test_nginx_serves_files_and_calls_a_server_that_is_not_traced(spawn):
    Path("large").write_text(SECRET * 100_000)
    server = "python3", "-m", "http.server", "-b", "127.0.0.1", "PORT"
    _, upstream = serve(spawn, *server, **QUIET)
    locations = f"""root .; location /copied {{ alias large; }}
        location /sent {{ alias large; sendfile on; }}
        location /orders {{ proxy_pass http://127.0.0.1:{upstream}; }}"""
    with nginx(spawn, "", locations) as (pid, port), recording(spawn, "-p", pid):
        client = http.client.HTTPConnection("127.0.0.1", port)
        for number in range(10):
            for path in "/copied", "/sent", f"/orders/{1000 + number}":
                client.request("GET", f"{path}?key={SECRET}", SECRET, {"Cookie": SECRET})
                client.getresponse().read()
        wait_until_idle(pid)
    assert exchanges() == {
        "served http1 GET /copied": 10,
        "served http1 GET /sent": 10,
        "served http1 GET /orders/{id}": 10,
        "called http1 GET /orders/{id}": 10,
    }
    assert_keeps_the_secret("GET /orders/{id}")


@pytest.fixture
def postgres(spawn):
    """Its pid and port. It refuses to run as root, and pytest's folders are closed to others."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "nobody")
        user = {"user": "nobody", "cwd": folder}
        run(programs / "initdb", "-N", "-A", "trust", "-U", "shop", "-D", folder, **user)
        options = "-D", folder, "-k", folder, "-h", "127.0.0.1", "-p", "PORT", "-F"
        pid, port = serve(spawn, programs / "postgres", *options, **user, **QUIET)
        address = "-h", "127.0.0.1", "-p", port, "-U", "shop"
        wait_until(lambda: run(programs / "pg_isready", *address, status=None).returncode == 0)
        yield pid, [programs / "pgbench", *address, "postgres"]
        os.kill(pid, signal.SIGQUIT)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


@pytest.mark.slow
def test_postgres_keeps_its_literals_to_itself(spawn, postgres):
    pid, pgbench = postgres
    Path("script").write_text(f"SELECT length('{SECRET}') FROM generate_series(1, 2000);\n")
    with recording(spawn, "-p", pid):
        for mode in "simple", "extended":
            run(*pgbench, "-n", "-M", mode, "-c", 2, "-t", 20, "-f", "script")
    name = "SELECT length(?) FROM generate_series(?, ?)"
    assert exchanges() == {f"served postgres {name}": 80}
    assert_keeps_the_secret(name)


def test_another_protocol_is_given_up_on():
    chatter = """
import socket
left, right = socket.socketpair()
for _ in range(200):
    left, right = right, left
    left.send(bytes([255, 254, 253] * 9))
    right.recv(100)
"""
    hookline("record", "--", "python3", "-c", chatter)
    assert exchanges() == {"unparsed unknown": 2}
