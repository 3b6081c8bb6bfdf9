"""capture: one recording, and a folder with every answer."""

import json
import os
import re
import socket
import sys
from pathlib import Path

import pytest
from harness import ask, hookline, only, wait_until, workload
from networks import own_network
from timeline import start_attached

SERVICE = workload("service")
HOARDER = """
import sys
kept = [open("/dev/null") for _ in range(50)] + [b"x" * (64 << 20)]
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def network():
    with own_network():
        yield


def read(*parts):
    return json.loads(Path(*parts).read_text())


def test_the_folder_holds_what_each_tool_says_of_its_trace():
    done = hookline("capture", "--label", "a b", "--", SERVICE, "requests=300", "nap_us=50")
    folder = Path(done.stdout.strip())
    assert re.fullmatch(r"artifacts/obs_\d{8}_\d{6}", str(folder))
    summary = read(folder, "capture.json")
    assert summary["label"] == "a b" and summary["machine"]["kernel"] == os.uname().release
    assert summary["machine"]["cpus"] == os.cpu_count() and not summary["warnings"]
    wanted = {"why", "path", "report", "profile", "offcputime", "runqlat", "tcplife", "tcpretrans"}
    assert wanted < set(summary["tools"])
    for tool in summary["tools"]:
        assert read(folder, "bpf", tool + ".json") == ask(tool, "-i", folder / "trace.hlt"), tool
        assert (folder / "bpf" / (tool + ".txt")).read_text().startswith(tool)
    assert read(folder, "findings.json") == read(folder, "bpf/why.json")
    assert only(read(folder, "bpf/report.json")["syscalls"], name="clock_nanosleep")["count"] == 300


def test_it_keeps_the_loads_output_and_what_the_target_holds(spawn):
    target = spawn(sys.executable, "-c", HOARDER, stdin=-1, stdout=-1)
    target.stdout.readline()
    during = "echo to out; echo to err >&2; sleep 0.2"
    done = hookline("capture", "--json", "-o", "a/b/", "-p", target.pid, "--during", during)
    assert Path("a/b/during.log").read_text() == "to out\nto err\n"
    assert "to out\nto err\n" in done.stderr
    summary = json.loads(done.stdout)
    assert summary == read("a/b/capture.json") and summary["during"] == during
    process = only(summary["processes"], pid=target.pid)
    resident_kib = Path(f"/proc/{target.pid}/status").read_text().split("VmRSS:")[1].split()[0]
    assert process["rss_bytes"]["last"] == pytest.approx(int(resident_kib) * 1024, rel=0.02)
    assert process["fds"]["max"] == len(os.listdir(f"/proc/{target.pid}/fd")) >= 53


def test_it_takes_the_connections_of_the_targets_neighbours(spawn):
    target = spawn("sleep", 600)
    tracer = start_attached(spawn, "capture", "-o", "out", "-p", target.pid)
    with socket.create_server(("127.0.0.1", 7001)) as listener:
        with socket.create_connection(("127.0.0.1", 7001)) as client, listener.accept()[0] as peer:
            client.send(b"12345")
            peer.recv(5)
    target.kill()
    assert tracer.wait() == 0
    assert only(read("out/bpf/tcplife.json")["connections"], rport=7001)["tx_bytes"] == 5
    changes = ask("compare", "out", "out")["changes"]
    assert not [change for change in changes if change["metric"].startswith("connections.")]


def test_it_overwrites_nothing_and_leaves_nothing_when_it_cannot_start():
    Path("used").mkdir()
    Path("used/notes").write_text("mine")
    assert (
        "not an empty folder" in hookline("capture", "-o", "used", "--", "true", status=125).stderr
    )
    hookline("capture", "-o", "new", "--label", "x", "--", "no-such-program", status=125)
    assert "one line" in hookline("capture", "--label", "a\nb", "--", "true", status=2).stderr
    assert [str(path) for path in sorted(Path().rglob("*"))] == ["used", "used/notes"]
    hookline("capture", "-o", "failed", "--", "sh", "-c", "exit 7", status=7)
    assert Path("failed/capture.txt").exists()


@pytest.mark.thorough
@pytest.mark.guest("6.12")
def test_it_keeps_the_figures_of_the_targets_cgroup(spawn):
    group = Path("/sys/fs/cgroup/captured")
    (group.parent / "cgroup.subtree_control").write_text("+cpu")
    group.mkdir()
    (group / "cpu.max").write_text("10000 100000")
    spawn("sh", "-c", f"echo $$ >{group}/cgroup.procs; while :; do :; done")
    wait_until((group / "cgroup.procs").read_text)
    figures = ask("capture", "--cgroup", group, "-d", 3)["cgroups"]
    throttled = only(figures, cgroup="/captured", figure="cpu.stat.nr_throttled")
    since = int((group / "cpu.stat").read_text().split("nr_throttled")[1].split()[0])
    assert only(figures, figure="cpu.max.quota_usec")["last"] == 10000
    assert 0 < throttled["change"] <= throttled["last"] <= since
