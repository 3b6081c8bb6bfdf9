"""Real servers for the tests of requests, and a client that measures them from outside."""

import json
import math
import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from diagnosis import findings_of
from harness import BUILD, GUEST, ROOT, ask, free_port, hookline, run, wait_until
from noise import undisturbed

SERVICES = ROOT / "tests/workloads/services"
TOKIO_SERVER = ROOT / "tests/workloads/tokio_server"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log nginx.err;
events {{}}
http {{
    access_log off;
    client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
    uwsgi_temp_path tmp; scgi_temp_path tmp;
    upstream app {{ server 127.0.0.1:{upstream}; keepalive 16; }}
    server {{
        listen 127.0.0.1:{port};
        listen 127.0.0.1:{tls_port} ssl http2;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        proxy_http_version 1.1; proxy_set_header Connection "";
        location / {{ proxy_pass http://app; }}
    }}
}}
"""


@dataclass
class Server:
    pid: int
    port: int
    tls_port: int = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def tls_url(self):
        return f"https://127.0.0.1:{self.tls_port}"


def go_program(name, folder=SERVICES):
    program, source = BUILD / "tests" / "services" / name, folder / f"{name}.go"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        run("go", "build", "-o", program, source, timeout=300)
    return program


def cargo_program(crate, name):
    folder = BUILD / crate.name
    path = folder / "target/release" / name
    if not GUEST:
        shutil.copytree(crate, folder, dirs_exist_ok=True)
        run(
            *"env RUSTC=/usr/bin/rustc /usr/bin/cargo build --release --offline".split(),
            '--config=source.crates-io.replace-with="debian"',
            '--config=source.debian.directory="/usr/share/cargo/registry"',
            cwd=folder,
            timeout=900,
        )
    elif not path.exists():
        pytest.skip("a guest cannot build the server: run these tests on the build machine first")
    return path


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def started(process, port, tls_port=0):
    wait_until(lambda: listens(port) and (not tls_port or listens(tls_port)))
    return Server(process.pid, port, tls_port)


def make_certificate(folder):
    curve = "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1".split()
    files = "-keyout key.pem -out cert.pem".split()
    run("openssl", "req", "-x509", "-nodes", *curve, *files, "-subj", "/CN=localhost", cwd=folder)


@contextmanager
def postgres():
    """Its address is in the environment, where libpq's programs look for it."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    folder, port = Path(tempfile.mkdtemp()), free_port()
    shutil.chown(folder, "postgres")
    owner = {"user": "postgres", "cwd": folder}
    run(programs / "initdb", "-N", "-A", "trust", "-D", "data", **owner)
    # Zeroing a new file of the log would really hold up every commit, for some 20 ms.
    settings = "listen_addresses=127.0.0.1", "fsync=off", "autovacuum=off", "wal_init_zero=off"
    options = [word for setting in settings for word in ("-c", setting)]
    command = programs / "postgres", "-D", "data", "-k", folder, "-p", str(port), *options
    address = {"PGHOST": "127.0.0.1", "PGPORT": str(port), "PGUSER": "postgres"}
    with subprocess.Popen(command, **owner, **QUIET) as server:
        os.environ.update(address)
        try:
            wait_until(lambda: run("pg_isready", status=None).returncode == 0)
            yield Server(server.pid, port)
        finally:
            server.send_signal(signal.SIGQUIT)
            for name in address:
                del os.environ[name]
    shutil.rmtree(folder)


@contextmanager
def gunicorn(*options):
    port = free_port()
    command = "gunicorn", "-b", f"127.0.0.1:{port}", *map(str, options), "library:app"
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    with subprocess.Popen(
        command, cwd=SERVICES, env=environment, process_group=0, **QUIET
    ) as process:
        try:
            yield started(process, port)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def nginx(spawn, folder, upstream):
    port, tls_port = free_port(), free_port()
    make_certificate(folder)
    settings = NGINX.format(upstream=upstream.port, port=port, tls_port=tls_port)
    (folder / "nginx.conf").write_text(settings)
    process = spawn("nginx", "-p", folder, "-e", "nginx.err", "-c", "nginx.conf")
    return started(process, port, tls_port)


def prices(spawn, upstream_port=0):
    port, tls_port = free_port(), free_port()
    make_certificate(".")
    return started(
        spawn(go_program("prices"), port, tls_port, upstream_port, **QUIET), port, tls_port
    )


def tokens(spawn):
    port = free_port()
    return started(spawn("/usr/bin/python3", "-B", SERVICES / "tokens.py", port), port)


def load(url, *paths, seconds=1.5, options=()):
    """A command line for the client."""
    words = go_program("load"), "-seconds", seconds, *options, url, *paths
    return shlex.join(map(str, words)) + " > client.json"


def record_once(servers, command, *options):
    """Records the servers into trace.hlt during the command. Returns what the client saw."""
    pids = ",".join(str(server.pid) for server in servers)
    hookline("record", "--sample", 99, *options, "-p", pids, "--during", command)
    saw = Path("client.json")
    return json.loads(saw.read_text()) if saw.exists() else None


def record(servers, command, *options):
    return undisturbed(lambda: record_once(servers, command, *options), every_event=False)


def diagnose(servers, command, *options):
    """The findings, but for contention for a CPU, which the client and the servers really have."""
    record(servers, command, *options)
    return findings_of(ask("why", "trace.hlt"), math.inf)


def percentile(values, percent):
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
