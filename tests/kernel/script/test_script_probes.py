"""The probes and functions that need more than a script and its output."""

import json
import os
import re
import signal
import struct
import subprocess
import sys
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest
from harness import GUEST, HOOKLINE, TIMEOUT_S, hookline, not_on_5_10, run, wait_until, workload

PROGRAM = """#include <pthread.h>
volatile long total; int fork(void), wait(int *);
static inline __attribute__((always_inline)) void add(long amount)
{
    total += amount; /* line 5 */
}
static void *work(void *unused) { add(1); return unused; }
int main(void)
{
    pthread_t thread;
    for (int i = 0; i < 3; i++) {
        add(10); /* line 12 */
        add(100);
    }
    if (!fork())
        return total = 0; /* no probe on the command sees its child */
    wait(0);
    pthread_create(&thread, 0, work, 0);
    return pthread_join(thread, 0);
}
"""


def maps_of(*argv):
    rows = map(json.loads, hookline("-q", "--json", *argv).stdout.splitlines())
    return {name: value for row in rows for name, value in row["data"].items()}


@pytest.fixture
def program():
    Path("sums.c").write_text(PROGRAM)
    run("cc", "-g", "-no-pie", "-pthread", "sums.c", "-o", "sums")


def test_a_line_is_probed_once_in_each_inlined_copy(program):
    Path("debug").mkdir()
    run("objcopy", "--only-keep-debug", "sums", "debug/sums.debug")
    run("strip", "sums")
    script = "uprobe:./sums@sums.c:5 { @[func] = count(); }"
    assert "no debug information" in hookline("-e", script, status=1).stderr
    found = maps_of("--debuginfo", "debug", "-c", "./sums", "-e", script)
    assert found == {"@": {"main": 6, "work": 1}}
    refusal = hookline("--debuginfo=debug", "-e", "uprobe:./sums@sums.c:2 { }", status=1).stderr
    assert "no statement begins at ./sums@sums.c:2" in refusal


def test_a_watchpoint_sees_each_write_of_each_thread(program):
    address = re.search(r"(\w+) B total", run("nm", "sums").stdout)[1]
    script = f"""watchpoint:0x{address}:8:w /usermode/ {{
        @writes[tid == pid ? "main" : "other"] = count(); @last = *(int64 *)0x{address}; }}"""
    assert maps_of("-c", "./sums", "-e", script) == {
        "@writes": {"main": 6, "other": 1},
        "@last": 331,
    }


def test_path_names_what_is_in_no_folder_and_loses_the_front_of_a_long_one():
    Path("fds.py").write_text(
        """import os, select, socket
held = socket.socket(), select.epoll()
for fd in (os.pipe()[0], *(one.fileno() for one in held), os.open("/dev/null", 0)):
    print(os.readlink(f"/proc/self/fd/{fd}"), file=open("truth", "a"))
    os.fstatvfs(fd)"""
    )
    script = """tracepoint:syscalls:sys_enter_fstatfs /pid == cpid/ {
        $file = curtask->files->fdt->fd[args.fd]; print(path($file->f_path)); }
        tracepoint:syscalls:sys_enter_fstatfs /pid == cpid/ {
        @end = path(curtask->files->fdt->fd[args.fd]->f_path, 7); }"""
    shown = hookline("-qc", f"{sys.executable} -S fds.py", "-e", script).stdout.split()
    assert shown == [*Path("truth").read_text().split(), "@end:", "v/null"]


def test_sigusr1_runs_the_self_probe(spawn):
    script = "self:signal:SIGUSR1 { print(++@n); } END { clear(@n); }"
    tracer = spawn(HOOKLINE, "-q", "--ready-file", "ready", "-e", script, stdout=subprocess.PIPE)
    wait_until(Path("ready").exists)
    for wanted in ("1\n", "2\n"):
        tracer.send_signal(signal.SIGUSR1)
        assert tracer.stdout.readline() == wanted
    tracer.terminate()
    assert tracer.wait(TIMEOUT_S) == 0


def test_a_series_keeps_its_last_intervals():
    script = """interval:ms:1 { @ = tseries(nsecs(sw_tai) / 1e6 % 1000, 1e7, 3, "min");
        if (elapsed > 1e8) { exit(); } }"""
    before = time.time()
    series = maps_of("-e", script)["@"]
    starts = [
        datetime.fromisoformat(row["interval_start"][:26]).replace(tzinfo=timezone.utc).timestamp()
        for row in series
    ]
    assert 1 <= len(series) <= 3 and starts == sorted(set(starts))
    assert before + 0.05 < starts[0] and starts[-1] - starts[0] < 0.025 and starts[-1] < time.time()
    # The value is read just before the clock that chooses its interval, so it may be from earlier.
    for start, row in zip(starts, series):
        assert (row["value"] - round(start * 1000) + 500) % 1000 - 500 < 10


@pytest.mark.guest("6.12")
def test_probes_and_functions_of_the_whole_kernel():
    """In one test, as each start costs seconds here."""
    folder = Path("/sys/fs/cgroup/scripted/inner")
    folder.mkdir(parents=True)
    tracing = Path("tracing")
    tracing.mkdir()
    run("mount", "-t", "tracefs", "none", tracing)
    # The kernel does this by itself, but only a moment after the first debugf() is loaded.
    (tracing / "events/bpf_trace/enable").write_text("1")
    files = [open("/dev/zero") for _ in range(500)]
    script = f"""config = {{ perf_rb_pages = 1 }}
        iter:task_file /ctx->task->tgid == {os.getpid()}/ {{
            $path = path(ctx->file->f_path);
            if ($path == "/dev/zero") {{ printf("%d %s\\n", args.fd, $path); }} }}
        iter:task /ctx->task->pid == 1/ {{ print((comm({os.getpid()}), comm(1 << 30))); }}
        END {{ print(cgroup_path({folder.stat().st_ino})); debugf("left %s %d", "mark", 7); }}"""
    if GUEST in ("5.10", "6.1"):
        assert "before Linux 6.2" in hookline("-e", script, status=1).stderr
        script = re.sub(r"iter:task /.*", "", script)
    done = hookline("-qe", script)
    own = [f"({Path('/proc/self/comm').read_text().strip()}, N/A)"] * ("comm(" in script)
    wanted = [*(f"{file.fileno()} /dev/zero" for file in files), *own, "unified:/scripted/inner"]
    assert (done.stdout.strip().splitlines(), done.stderr) == (wanted, "")
    assert "left mark 7" in (tracing / "trace").read_text()
    for file in files:
        file.close()
    run("umount", tracing)
    folder.rmdir()
    folder.parent.rmdir()


@pytest.mark.guest
@pytest.mark.thorough
@not_on_5_10("a socket's cookie came to tracing programs in 5.12")
def test_packets_and_socket_cookies():
    Path("send.py").write_text(
        """import socket, struct
sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
sender.sendto(b"greetings", ("127.0.0.1", 9))
(cookie,) = struct.unpack("Q", sender.getsockopt(socket.SOL_SOCKET, 57, 8))  # SO_COOKIE
open("cookie", "w").write(str(cookie))"""
    )
    script = """fentry:udp_sendmsg /pid == cpid/ { @cookie = socket_cookie(args.sk); }
        rawtracepoint:net_dev_queue /pid == cpid/ {
            @sent = skboutput("out.pcap", args.skb, args.skb->len, 14); }
        rawtracepoint:tcp_probe { $unused = socket_cookie(args.sk); }"""
    found = maps_of("-c", f"{sys.executable} -S send.py", "-e", script)
    assert found == {"@cookie": int(Path("cookie").read_text()), "@sent": 0}
    capture = Path("out.pcap").read_bytes()
    seconds, _, kept, whole = struct.unpack_from("4I", capture, 24)
    assert abs(seconds - time.time()) < TIMEOUT_S and kept == whole == 20 + 8 + len("greetings")
    assert capture[40] == 0x45 and capture[40 : 40 + kept].endswith(b"greetings")


@pytest.mark.guest
@pytest.mark.thorough
def test_a_kprobe_is_in_its_own_module_or_at_its_address():
    run("modprobe", "dummy", "numdummies=0")
    for module, complaint in [("no_such", "no_such is not loaded"), ("dummy", "no probe matches")]:
        assert complaint in hookline("-e", f"kprobe:{module}:vfs_write {{ }}", status=1).stderr
    address = re.search(r"^(\w+) T vfs_symlink$", Path("/proc/kallsyms").read_text(), re.M)[1]
    script = f"kprobe:0x{address} /pid == cpid/ {{ @[func] = count(); }}"
    assert maps_of("--unsafe", "-c", "ln -s a b", "-e", script) == {"@": {"vfs_symlink": 1}}


@pytest.mark.guest
@pytest.mark.thorough
@not_on_5_10("its BTF lacks the per-CPU variables")
def test_per_cpu_variables_kfuncs_and_writing_to_a_program():
    Path("scripted").symlink_to(workload("scripted"))
    script = """BEGIN {
            @own = ((struct rq *)percpu_kaddr("runqueues"))->cpu - cpu;
            @second = ((struct rq *)percpu_kaddr("runqueues", 1))->cpu;
            @none = percpu_kaddr("runqueues", 1000000);
            @known = (kfunc_exist("vfs_read"), kfunc_allowed("vfs_read"), kfunc_exist("no_such")); }
        uprobe:./scripted:place {
            @wrote = (write_user(arg0 + 4, "pot", 4), write_user(0, "x", 1)); }
        usdt:./scripted:shop:sale { @name = str(arg0); }"""
    assert maps_of("--unsafe", "-c", "./scripted", "-e", script) == {
        **{"@own": 0, "@second": 1, "@none": 0, "@known": [True, False, False]},
        **{"@wrote": [True, False], "@name": "pot"},
    }
