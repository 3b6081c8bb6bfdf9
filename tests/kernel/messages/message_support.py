"""What the tests of requests' names share: a trace's exchanges, real servers, and a secret."""

import os
import signal
import socket
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from harness import ROOT, TIMEOUT_S, free_port, hookline, run, wait_until, workload
from timeline import start_attached, unpacked

SECRET = "hunter2zebra"  # the workloads in web/ have it too
WEB = ROOT / "tests/workloads/web"
PROTOCOLS = "unknown http1 http2 grpc postgres mysql redis memcached tls".split()
REPLY_END, ABANDONED, UNPARSED, IS_CLIENT, IS_DECRYPTED = 1 << 4, 1 << 6, 1 << 7, 1 << 8, 1 << 9


def exchanges(trace="trace.hlt"):
    """Counts them, as "served http1 GET /", "called ...", "abandoned" or "unparsed tls"."""
    names, counts = {}, Counter()
    for line in run(workload("list_messages"), trace).stdout.splitlines():
        *numbers, name = line.split(" ", 5)
        socket_id, exchange, protocol, flags, _ = map(int, numbers)
        if name:
            names[socket_id, exchange] = name
        if flags & UNPARSED:
            counts[f"unparsed {PROTOCOLS[protocol]}"] += 1
        elif flags & REPLY_END:
            side = "called" if flags & IS_CLIENT else "served"
            how = PROTOCOLS[protocol] + (" over tls" if flags & IS_DECRYPTED else "")
            counts[f"{side} {how} {names.pop((socket_id, exchange), '')}".strip()] += 1
        elif flags & ABANDONED:
            names.pop((socket_id, exchange), None)
            counts["abandoned"] += 1
    return dict(counts)


def assert_keeps_the_secret(name, trace="trace.hlt"):
    """The name shows that the search can find what a trace holds."""
    content = unpacked(trace)
    assert name.encode() in content
    assert SECRET.encode() not in content
    for command in ("view",), ("export", "--format", "chrome"), ("export", "--format", "perfetto"):
        assert SECRET.encode() not in hookline(*command, trace, "-o", "-", text=False).stdout


@contextmanager
def recording(spawn, *argv):
    """Records to trace.hlt while the block runs."""
    recorder = start_attached(spawn, "record", "--no-stacks", *argv)
    yield recorder
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(TIMEOUT_S) == 0


def wait_until_idle(pid):
    """A client can have its last reply before the server's write has returned."""

    def family(pid):
        tasks = list(Path(f"/proc/{pid}/task").iterdir())
        children = [child for task in tasks for child in (task / "children").read_text().split()]
        return tasks + [task for child in children for task in family(child)]

    def is_idle():
        try:
            return all((task / "stat").read_text().split(") ")[1][0] == "S" for task in family(pid))
        except OSError:  # one has just exited
            return False

    wait_until(is_idle)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def serve(spawn, *argv, **options):
    """Starts a server, with its port in place of PORT. Returns its pid and the port."""
    port = free_port()
    server = spawn(*(str(word).replace("PORT", str(port)) for word in argv), **options)
    wait_until(lambda: is_listening(port) or server.poll() is not None)
    assert server.poll() is None
    return server.pid, port


@contextmanager
def nginx(spawn, listen, location):
    """Runs nginx with a master and a worker. Gives the master's pid and the port."""
    port = free_port()
    kinds = "client_body proxy fastcgi uwsgi scgi".split()
    Path("nginx.conf").write_text(
        f"""daemon off; user root; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; {"".join(f"{kind}_temp_path temp;" for kind in kinds)}
          server {{ listen 127.0.0.1:{port} {listen}; {location} }} }}"""
    )
    master = spawn("/usr/sbin/nginx", "-p", os.getcwd(), "-e", "stderr", "-c", "nginx.conf")
    try:
        wait_until(lambda: Path(f"/proc/{master.pid}/task/{master.pid}/children").read_text())
        yield master.pid, port
    finally:
        master.terminate()  # killed, it would leave its worker behind
        master.wait(TIMEOUT_S)
