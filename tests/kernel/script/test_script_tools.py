"""The tools of Debian's bpftrace package, read from where it installs them and run unchanged."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import GUEST, HOOKLINE, ROOT, TIMEOUT_S, free_port, hookline, not_on_5_10, run
from harness import wait_until, workload

FOLDER = Path("/usr/sbin")
LOCAL = r"127\.0\.0\.1"
# What each must print about tool_load.py, and how often. Groups are what both tracers must share.
FACTS = {
    "bashreadline": (r"(\d+) +HISTFILE= : typed$", 1),
    "bitesize": (r"@\[tool_load\]: ?\n(?:.*\n)*?\[64K, 128K\) +(3) \|", 1),
    "capable": (r"0 +(\d+) +tool_load +23 +CAP_SYS_NICE +(\d)", 1),
    "dcsnoop": (r"(\d+) +tool_load +R no/such/tool-file$", 1),
    "execsnoop": (r"(\d+) +\S+/scripted hammer 2 2500$", 1),
    "gethostlatency": (r"(\d+) +tool_load +\d+ 127\.0\.0\.77$", 1),
    "killsnoop": (r"(\d+) +tool_load +18 +\1 +0$", 1),
    "naptime": (r"(\d+) +\S+ +(\d+) +tool_load +0\.012$", 1),
    "opensnoop": (r"^(\d+) +tool_load +-1 +2 /no/such/tool-file$", 1),
    "runqlat": (r"^@usecs: ?\n\[", 1),
    "setuids": (r"(\d+) +tool_load +0 +setresuid ruid=0 euid=0 suid=0 \(0\)$", 1),
    "statsnoop": (r"^(\d+) +tool_load +2 /no/such/tool-mount$", 1),
    "syncsnoop": (r"(\d+) +tool_load +tracepoint:syscalls:sys_enter_fdatasync$", 1),
    # A tracer that starts early also counts the few calls that later ones make as they start.
    "syscount": (r"^@syscall\[110\]: (500)\d$", 1),
    "tcpaccept": (rf"(\d+) +tool_load +{LOCAL} +(\d+) +{LOCAL} +PORT +0/7$", 1),
    "tcpconnect": (rf"(\d+) +tool_load +{LOCAL} +(\d+) +{LOCAL} +PORT *$", 1),
    "tcplife": (rf"^(\d+) +tool_load +{LOCAL} +(\d+) +{LOCAL} +(\d+) +(5 +0|0 +5) \d+$", 2),
    "tcpsynbl": (r"^@backlog\[7\]: ?\n\[0\] +(1) \|", 1),
    "threadsnoop": (r"(\d+) +scripted +hammer$", 2),
    "undump": (r"tool_load +(\d+) +5 +ping\\x01$", 1),
    "vfscount": (r"^@\[vfs_symlink\]: (5)$", 1),
}
# Debian's bpftrace cannot start these: one needs kernel headers, and one looks in libpthread.
BEYOND_BPFTRACE = {"runqlat", "threadsnoop"}
EPOLL_WAIT = "232"

pytestmark = pytest.mark.guest("6.1")


def is_waiting_for_events(process):
    assert process.poll() is None, f"{process.args} ended early"
    return Path(f"/proc/{process.pid}/syscall").read_text().split()[0] == EPOLL_WAIT


def wait_for_bpftrace(process):
    """Debian's bpftrace misses a SIGINT that comes between two of its calls of epoll_wait."""
    try:
        return process.wait(20)
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGINT)
        return process.wait(TIMEOUT_S)


def observe(spawn, tools, tracers):
    """Runs the workload once under all of these, and returns what each saw of it."""
    running = {}
    for tool in tools:
        for tracer in tracers:
            name = f"{tool}.{tracer}"
            argv = [HOOKLINE, "--ready-file", f"{name}.ready"] if tracer == "hookline" else [tracer]
            with open(name, "w") as output:
                process = spawn(
                    *argv, FOLDER / f"{tool}.bt", stdout=output, stderr=subprocess.STDOUT
                )
            running[tool, tracer] = process
    for (tool, tracer), process in running.items():
        if tracer == "hookline":
            wait_until(lambda: Path(f"{tool}.{tracer}.ready").exists() or process.poll())
        else:
            wait_until(lambda: is_waiting_for_events(process))
    port = free_port()
    run(sys.executable, ROOT / "tests/workloads/tool_load.py", workload("scripted"), port)
    for process in running.values():
        process.send_signal(signal.SIGINT)
    seen = {}
    for (tool, tracer), process in running.items():
        status = process.wait(TIMEOUT_S) if tracer == "hookline" else wait_for_bpftrace(process)
        output = Path(f"{tool}.{tracer}").read_text(errors="replace")
        assert status == 0, output
        seen[tool, tracer] = re.findall(FACTS[tool][0].replace("PORT", str(port)), output, re.M)
    return seen


@pytest.mark.parametrize(
    "tools",
    [
        ["opensnoop", "runqlat", "tcplife"],
        pytest.param(list(FACTS), marks=pytest.mark.thorough, id="all"),
    ],
    ids=" ".join,
)
def test_tools_see_a_known_workload(spawn, tools):
    seen = observe(spawn, tools, ["hookline"])
    assert [len(seen[tool, "hookline"]) for tool in tools] == [FACTS[tool][1] for tool in tools]


@pytest.mark.thorough
@pytest.mark.parametrize("part", range(5))
@not_on_5_10("Debian 12's bpftrace cannot read the kernel's types")
def test_tools_give_bpftraces_results(spawn, part):
    if not Path("/sys/kernel/tracing/events").exists():
        run("mount", "-t", "tracefs", "none", "/sys/kernel/tracing")
    tools = sorted(FACTS.keys() - BEYOND_BPFTRACE)[part::5]
    seen = observe(spawn, tools, ["hookline", "bpftrace"])
    for tool in tools:
        assert len(seen[tool, "hookline"]) == FACTS[tool][1], tool
        assert sorted(seen[tool, "hookline"]) == sorted(seen[tool, "bpftrace"]), tool


@pytest.mark.thorough
@pytest.mark.skipif(GUEST != "6.1", reason="some tools read fields that only Linux 6.1 has")
def test_every_tool_starts():
    run("modprobe", "-a", "md_mod", "xfs")
    tools = sorted(FOLDER.glob("*.bt"))
    outcomes = {tool.stem: hookline("--dry-run", tool, status=None) for tool in tools}
    assert len(tools) == 38
    assert {name: done.stderr for name, done in outcomes.items() if done.returncode} == {}
