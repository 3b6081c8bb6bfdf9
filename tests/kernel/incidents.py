"""Ordinary incidents in real software. Each plays as it went wrong, or as its healthy twin."""

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from harness import free_port, run
from services import QUIET, SERVICES, TOKIO_SERVER, cargo_program, load, started

PYTHON = "/usr/bin/python3", "-B"
HAPROXY = """
defaults
    mode http
    timeout connect 5s
    timeout client 30s
    timeout server 30s
listen site
    bind 127.0.0.1:{port}
    balance roundrobin
"""


@dataclass
class Scene:
    traced: list
    command: str
    names: list = field(default_factory=list)  # what the first finding has to say


def serve(spawn, *argv, **options):
    """Starts a server on a free port, which takes the place of PORT in its arguments."""
    port = free_port()
    words = [str(word).replace("PORT", str(port)) for word in argv]
    return started(spawn(*words, **QUIET, **options), port)


def peer(spawn, delay_ms):
    return serve(spawn, "node", SERVICES / "peer.cjs", "PORT", delay_ms)


def redis(spawn):
    options = "--bind 127.0.0.1 --port PORT --enable-debug-command yes --save".split()
    return serve(spawn, "redis-server", *options, "")


def sql(database, statements):
    return "mariadb", "--no-defaults", "-h127.0.0.1", f"-P{database.port}", "-e", statements


def mariadb(spawn):
    Path("data").mkdir()
    options = f"""--no-defaults --user=root --datadir={Path.cwd()}/data --socket=socket --port=PORT
        --bind-address=127.0.0.1 --skip-grant-tables --innodb-log-file-size=8M
        --innodb-flush-log-at-trx-commit=0"""
    database = serve(spawn, "mariadbd", *options.split())
    tables = """CREATE DATABASE store; USE store; CREATE TABLE archive (id INT);
        CREATE TABLE stock (id INT PRIMARY KEY, units INT, label TEXT)
        SELECT seq AS id, 1000 AS units, CONCAT('label ', seq) AS label FROM seq_1_to_150000"""
    run(*sql(database, tables))
    return database


def store(spawn, backend, pool=16):
    environment = {**os.environ, "BACKEND": str(backend.port), "POOL": str(pool)}
    command = *PYTHON, "-m", "gunicorn", "-b", "127.0.0.1:PORT", "--threads", 16, "store:app"
    app = serve(spawn, *command, cwd=SERVICES, env=environment)
    run("curl", "-s", app.url)  # it listens before its worker has loaded
    return app


def haproxy(spawn, backends, maxconn):
    port = free_port()
    servers = [f"    server s{b.port} 127.0.0.1:{b.port} maxconn {maxconn}\n" for b in backends]
    Path("haproxy.cfg").write_text(HAPROXY.format(port=port) + "".join(servers))
    return started(spawn("haproxy", "-db", "-f", "haproxy.cfg", **QUIET), port)


def beside(job, command):
    return f"{shlex.join(map(str, job))} > /dev/null & {command}; wait"


def mariadb_row_lock(spawn, is_healthy):
    database = mariadb(spawn)
    app = store(spawn, database)
    update = f"UPDATE store.stock SET units = units + 1 WHERE id = {8 if is_healthy else 7}"
    batch = f"BEGIN; {update};\nsystem sleep 0.25\nCOMMIT;\nsystem sleep 0.1\n" * 4
    command = beside(sql(database, batch), load(app.url, "/reserve/7=30"))
    return Scene([app, database], command, ["UPDATE stock"])


def mariadb_table_lock(spawn, is_healthy):
    database = mariadb(spawn)
    app = store(spawn, database)
    lock = f"LOCK TABLES store.{'archive' if is_healthy else 'stock'} WRITE"
    dump = f"{lock};\nsystem sleep 0.25\nUNLOCK TABLES;\nsystem sleep 0.1\n" * 4
    command = beside(sql(database, dump), load(app.url, "/stock/7=30"))
    return Scene([app, database], command, ["SELECT units FROM stock", "after LOCK TABLES"])


def mariadb_scan(spawn, is_healthy):
    database = mariadb(spawn)
    app = store(spawn, database)
    command = load(app.url, "/stock/77=10" if is_healthy else "/by_label=10")
    return Scene([app, database], command, ["WHERE label = ?"])


def small_pool(spawn, is_healthy):
    app = store(spawn, mariadb(spawn), pool=16 if is_healthy else 1)
    return Scene(
        [app], load(app.url, "/report=1", options=["-clients", 8]), ["in borrow", "SELECT SLEEP"]
    )


def memcached_each_key(spawn, is_healthy):
    cache = serve(spawn, "memcached", "-u", "root", "-l", "127.0.0.1", "-p", "PORT")
    app = store(spawn, cache)
    return Scene([app, cache], load(app.url, "/feed_at_once=15" if is_healthy else "/feed=15"))


def redis_keys(spawn, is_healthy):
    sessions = redis(spawn)
    client = "redis-cli", "-p", sessions.port
    run(*client, "DEBUG", "POPULATE", 600_000)
    app = store(spawn, sessions)
    search = ("SCAN", 0, "MATCH", "cart:*") if is_healthy else ("KEYS", "cart:*")
    command = beside([*client, "-r", 4, "-i", 0.25, *search], load(app.url, "/session=60"))
    return Scene([app, sessions], command, ["KEYS"])


def untraced_peer(spawn, is_healthy):
    rates = peer(spawn, 1 if is_healthy else 80)
    app = store(spawn, rates)
    return Scene([app], load(app.url, "/quote=20"), ["GET /rates", str(rates.port)])


def haproxy_maxconn(spawn, is_healthy):
    proxy = haproxy(spawn, [peer(spawn, 3)], maxconn=100 if is_healthy else 1)
    return Scene([proxy], load(proxy.url, "/page=1", options=["-clients", 12]), ["free connection"])


def haproxy_slow_backend(spawn, is_healthy):
    backends = [peer(spawn, delay_ms) for delay_ms in (1, 1, 1 if is_healthy else 100)]
    proxy = haproxy(spawn, backends, maxconn=100)
    return Scene([proxy], load(proxy.url, "/page=60"), [str(backends[-1].port)])


def grpc_scene(spawn, workers, dependency, calls_at_once, names):
    program = *PYTHON, SERVICES / "stock_grpc.py"
    service = serve(spawn, *program, "serve", "PORT", workers, dependency.port)
    client = *program, "call", service.port, calls_at_once, 12
    return Scene([service], shlex.join(map(str, client)), names)


def grpc_few_workers(spawn, is_healthy):
    return grpc_scene(spawn, 16 if is_healthy else 1, peer(spawn, 3), 3 if is_healthy else 16, [])


def grpc_slow_dependency(spawn, is_healthy):
    rates = peer(spawn, 1 if is_healthy else 80)
    return grpc_scene(spawn, 16, rates, 2, ["GET /rates", str(rates.port)])


def redis_each_key(spawn, is_healthy):
    carts = redis(spawn)
    app = serve(spawn, "node", SERVICES / "accounts.cjs", "PORT", carts.port)
    command = load(app.url, "/cart_at_once=10" if is_healthy else "/cart=10")
    return Scene([app, carts], command, ["HGET"])


def node_sync_hash(spawn, is_healthy):
    app = serve(spawn, "node", SERVICES / "accounts.cjs", "PORT", 0)
    login = "/login_by_token=2" if is_healthy else "/login=2"
    return Scene([app], load(app.url, "/ping=60", login), ["GET /login"])


def tokio_blocked_stream(spawn, is_healthy):
    server = serve(spawn, cargo_program(TOKIO_SERVER, "tokens"), "PORT")
    adapter = "/adapter_in_background=3" if is_healthy else "/adapter=3"
    return Scene(
        [server], load(server.url, "/generate=10", adapter), ["load_adapter", "GET /adapter"]
    )
