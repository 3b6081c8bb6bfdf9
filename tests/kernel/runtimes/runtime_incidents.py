"""Ordinary incidents in Python, Java, Node, Go and Tokio, each with its healthy twin."""

import os

from harness import ROOT, run
from incidents import PYTHON, Scene, peer, serve
from services import go_program, load, cargo_program

PROGRAMS = ROOT / "tests/workloads/runtime_incidents"


def under_load(server, name, *paths, options=(), warm_seconds=0.5):
    """The same load warms the server first, as one that has been up for a while is warm."""
    run("sh", "-c", load(server.url, *paths, seconds=warm_seconds, options=options))
    return Scene([server], load(server.url, *paths, seconds=3, options=options), [name])


def model_server(spawn, fault):
    library = cargo_program(PROGRAMS / "frontend", "libfrontend.so")
    return serve(spawn, *PYTHON, PROGRAMS / "model_server.py", "PORT", library, fault)


def reports(spawn, is_healthy, places=0):
    environment = {**os.environ, "PLACES": str(places), **({"MENDED": "1"} if is_healthy else {})}
    command = *PYTHON, "-m", "gunicorn", "-b", "127.0.0.1:PORT", "--threads", 16, "reports:app"
    app = serve(spawn, *command, cwd=PROGRAMS, env=environment)
    run("curl", "-s", app.url)  # it listens before its worker has loaded
    return app


def travel(spawn, is_healthy):
    run("javac", "-d", ".", PROGRAMS / "Travel.java")
    return serve(spawn, "java", "-cp", ".", "Travel", "PORT", is_healthy)


def catalogue(spawn, entries=0, events_per_flush=1, **settings):
    command = go_program("catalogue", PROGRAMS), "PORT", entries, events_per_flush
    return serve(spawn, *command, env={**os.environ, **settings})


def tokio_mutex_across_await(spawn, is_healthy):
    server = model_server(spawn, "none" if is_healthy else "mutex")
    return under_load(server, "append_block", "/generate=20")


def tokio_behind_the_gil(spawn, is_healthy):
    server = model_server(spawn, "none" if is_healthy else "gil")
    return under_load(server, "summarise_step_times", "/generate=20")


def python_cached_method_leak(spawn, is_healthy):
    return under_load(reports(spawn, is_healthy), "render_pdf", "/invoice=60")


def python_full_collections(spawn, is_healthy):
    app = reports(spawn, is_healthy, places=300_000)
    return under_load(app, "tidy_after_export", "/place=40", "/export=2")


def asyncio_token_lock(spawn, is_healthy):
    auth, token_seconds = peer(spawn, 25), 3600 if is_healthy else 0
    app = serve(spawn, *PYTHON, PROGRAMS / "gateway.py", "PORT", auth.port, token_seconds)
    return under_load(app, "access_token", "/profile=45")


def java_slow_compute(spawn, is_healthy):
    return under_load(travel(spawn, is_healthy), "quoteFare", "/fare=50", warm_seconds=1.5)


def java_shared_executor(spawn, is_healthy):
    return under_load(travel(spawn, is_healthy), "issueTicket", "/ticket=50", warm_seconds=1.5)


def go_memory_limit(spawn, is_healthy):
    """Each request makes garbage, and the limit leaves no room for it beside the live heap."""
    settings = {} if is_healthy else {"GOMEMLIMIT": "48MiB", "COPY_PAGES": "1"}
    return under_load(catalogue(spawn, 1_000_000, **settings), "rankMatches", "/search=100")


def go_full_channel(spawn, is_healthy):
    app = catalogue(spawn, events_per_flush=100 if is_healthy else 1)
    return under_load(app, "publishEvent", "/order=60")


def node_backtracking(spawn, is_healthy):
    app = serve(spawn, "node", PROGRAMS / "signup.cjs", "PORT", str(is_healthy).lower())
    return under_load(app, "validateDisplayName", "/ping=60", "/signup=2", warm_seconds=1)
