"""view and compare --format html. The tests in a browser are tests/viewer/*.test.js."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import HOOKLINE, ROOT, free_port, hookline, run, starter, wait_until, workload
from noise import undisturbed


def record_bakery(path, name):
    argv = "record", "--sample", 999, "-o", path, "--", workload("bakery"), 120, name
    undisturbed(lambda: hookline(*argv))


@pytest.fixture(scope="module")
def bakery(tmp_path_factory):
    path = tmp_path_factory.mktemp("view") / "bakery.hlt"
    record_bakery(path, "</script><b>")
    return path


def record_servers(spawn):
    """Redis alone under load, and then behind an asyncio server."""
    port, front_port, closed_port = free_port(), free_port(), free_port()
    options = ["--bind", "127.0.0.1", "--port", port, "--save", ""]
    redis = spawn("redis-server", *options, stdout=subprocess.DEVNULL)
    wait_until(lambda: run("redis-cli", "-p", port, "ping", status=None).stdout == "PONG\n")
    script = ROOT / "tests" / "workloads" / "services" / "storefront.py"
    front = spawn(sys.executable, script, front_port, port, closed_port, stdout=subprocess.PIPE)
    assert front.stdout.readline()
    # A short nap can fall between two samples of the tasks.
    paths = ["ok"] * 200 + ["nap?long"] * 4 + ["cart"] * 3 + ["refused"]
    # Tasks are first sampled once the interpreter's symbols have been read.
    load = "sleep 1; curl -s " + " ".join(f"127.0.0.1:{front_port}/{path}" for path in paths)
    pids = f"{front.pid},{redis.pid}"
    argv = "record", "-p", pids, "--during", load, "-o", "shop.hlt"
    undisturbed(lambda: hookline(*argv), every_event=False)
    load = f"redis-benchmark -p {port} -t get -c 8 -n 100000 -q"
    load += f"; redis-cli -p {port} eval 'for i = 1, 2e7 do end' 0"
    hookline("capture", "-p", redis.pid, "--during", load, "-o", "redis")


@pytest.fixture(scope="module")
def traces(bakery):
    """The folder in which the browser's tests run."""
    with pytest.MonkeyPatch.context() as patch, starter() as spawn:
        patch.chdir(bakery.parent)
        record_bakery("slow.hlt", "slow")
        record_servers(spawn)
        flood = "kill -STOP $PPID; dd if=/dev/zero of=/dev/null bs=1 count=50000; kill -CONT $PPID"
        hookline("record", "--ring-size", "256K", "-o", "lossy.hlt", "--", "sh", "-c", flood)
        work = "--load", workload("planted.bpf.o"), "--op", "getppid", "-n", 50_000, "-F", 2999
        hookline("prog", "profile", *work, "--save", "planted.prof")
    return bakery.parent


@pytest.mark.slow
@pytest.mark.parametrize(
    "browser", ["chromium", pytest.param("firefox", marks=pytest.mark.thorough)]
)
def test_the_pages_in(browser, traces):
    assert (ROOT / "node_modules").is_dir(), "run tools/install-node-packages first"
    done = run(
        *("node", "--test-reporter=spec", ROOT / "tests" / "viewer" / "all.js"),
        cwd=traces,
        env={**os.environ, "HOOKLINE": str(HOOKLINE), "VIEWER_BROWSER": browser},
        timeout=600,
        status=None,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0 and "pass 0" not in done.stdout


def test_a_pipe_gives_the_page_of_its_file(bakery):
    """A file is read by several threads, a pipe by one. Only why and why --tail name the input."""
    with open(bakery, "rb") as trace:
        piped = hookline("view", "-", "-o", "-", input=trace.read(), text=False).stdout
    direct = hookline("view", bakery, "-o", "-", text=False).stdout
    pairs = list(zip(piped.split(b"<!--"), direct.split(b"<!--"), strict=True))
    assert len(pairs) > 20 and sum(left != right for left, right in pairs) <= 2


def test_a_live_command_keeps_its_output_out_of_the_page():
    done = hookline("view", "-o", "-", "--", "sh", "-c", "echo chatter; exit 7", status=7)
    assert done.stdout.startswith("<!doctype html>") and done.stdout.endswith("</html>\n")
    assert "chatter" in done.stderr and "chatter" not in done.stdout


@pytest.mark.parametrize(
    "words, status, complaint",
    [
        ([], 2, "give a trace file"),
        (["bakery.hlt", "-o", "./bakery.hlt"], 2, "is the input"),
        (["bakery.hlt", "--max-size", "100K"], 2, "at least 1"),
        (["bakery.hlt", "--around", "soon"], 2, "not 'soon'"),
        (["bakery.hlt", "-o", "/dev/full"], 1, "No space left"),
        (["absent.hlt"], 1, "absent.hlt"),
        (["trace.html", "-o", "other.html"], 1, "trace.html"),
    ],
)
def test_a_refusal_names_its_cause_and_loses_nothing(bakery, words, status, complaint):
    shutil.copy(bakery, ".")
    Path("trace.html").write_text("an earlier page")
    assert complaint in hookline("view", *words, status=status).stderr
    assert sorted(os.listdir()) == ["bakery.hlt", "trace.html"]
    assert Path("trace.html").read_text() == "an earlier page"
    assert Path("bakery.hlt").read_bytes() == bakery.read_bytes()
