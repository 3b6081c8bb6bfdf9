"""What old kernels get: the fallbacks, types from a file, and a refusal where too much is missing.

Types from a file turn on every fallback, so this kernel can test them without emulation.
"""

import json
import shutil
import socket
import sys
from pathlib import Path

import pytest
import test_execsnoop
import test_funclatency
import test_record
import test_strace
import test_time
import test_why
from harness import GUEST, HOOKLINE, MS, ask, hookline, only, run, thorough_in, wait_until
from timeline import KNOWN, calls_by_name, dump_map, report, start_attached

OWN_TYPES = Path("/sys/kernel/btf/vmlinux")
FALLBACKS = {
    "fetching atomics",
    "task storage",
    "symbol formatting",
    "typed threads",
    "probe cookies",
}

FAST_SCENES = "file_lock", "ping_pong", "tiny_writes"  # too fast for the guest with Linux 5.10


def without_own_types(*argv, **options):
    script = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'
    return run("unshare", "-m", "sh", "-c", script, "sh", HOOKLINE, *argv, **options)


@pytest.mark.parametrize(
    "check",
    [
        test_time.test_syscall_counts_equal_straces,
        test_time.test_waits_land_under_their_reason_with_their_waker,
        test_record.test_losses_are_counted_printed_and_stored_and_their_time_is_unknown,
        test_strace.test_every_decoded_call_reads_as_in_strace,
        test_execsnoop.test_failures_and_strings_that_are_not_resident_are_shown,
        test_funclatency.test_a_glob_times_each_function_as_the_program_itself_does,
    ],
)
def test_the_fallbacks_give_the_same_answers(check, monkeypatch):
    monkeypatch.setenv("HOOKLINE_BTF", str(OWN_TYPES))
    check()


@pytest.mark.slow
@pytest.mark.parametrize(
    "scene",
    ["mutex", *(pytest.param(scene, marks=pytest.mark.thorough) for scene in FAST_SCENES)],
)
def test_why_finds_a_planted_cause_through_the_fallbacks(scene, monkeypatch):
    monkeypatch.setenv("HOOKLINE_BTF", str(OWN_TYPES))
    test_why.test_the_planted_cause_ranks_first_and_its_twin_is_spared(scene, runs=1)


@pytest.mark.everywhere("5.10")
def test_what_was_there_before_the_start_is_found(spawn):
    """Every hook is loaded, and threads and sockets are listed without the kernel's iterators."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        script = f"exec 300<>/dev/tcp/127.0.0.1/{port}; sleep 60 300>&- & echo $! >&300; wait"
        target = spawn("bash", "-c", script)
        with server.accept()[0] as connection:
            sleeper = int(connection.recv(100))
            options = [] if GUEST else ["--btf", OWN_TYPES]
            try:
                hookline("capture", *options, "-o", "out", "-p", target.pid, "-d", "300ms")
            finally:
                run("kill", sleeper)
    answer = report("out/trace.hlt")
    assert {row["tid"] for row in answer["threads"]} == {target.pid, sleeper}
    assert only(answer["threads"], tid=target.pid)["blocked_ns"]["child"] == 300 * MS
    row = only(ask("tcplife", "-i", "out/trace.hlt")["connections"], pid=target.pid)
    assert row["rport"] == port


def test_every_thread_of_a_crowd_is_found(spawn):
    script = """
import threading, time
for _ in range(300): threading.Thread(target=time.sleep, args=[60]).start()
print(flush=True)"""
    target = spawn(sys.executable, "-c", script, stdout=-1)
    target.stdout.readline()
    threads = report("--btf", OWN_TYPES, "-p", target.pid, "-d", "50ms")["threads"]
    tids = {int(path.name) for path in Path(f"/proc/{target.pid}/task").iterdir()}
    assert {row["tid"] for row in threads} == tids and len(tids) == 301


def test_the_hash_forgets_threads_that_have_ended(spawn):
    script = "read; for i in $(seq 50); do /bin/true; done; echo; read"
    target = spawn("bash", "-c", script, stdin=-1, stdout=-1)
    tracer = start_attached(spawn, "record", "--btf", OWN_TYPES, "-p", target.pid)
    print(file=target.stdin, flush=True)
    target.stdout.readline()
    wait_until(lambda: len(dump_map(tracer.pid, "task_states")) == 1)


@pytest.mark.everywhere("5.10")
@thorough_in("5.10")
def test_a_kernel_without_types_takes_them_from_a_file():
    shutil.copy(OWN_TYPES, "kernel.btf")
    assert "--btf FILE" in without_own_types("record", "--", "true", status=125).stderr
    without_own_types("record", "--btf", "kernel.btf", "--", KNOWN, "calls", 200)
    assert calls_by_name()["getppid"]["latency"]["count"] == 200
    script = 'BEGIN { printf("%d\\n", curtask->tgid == pid); exit(); }'
    assert without_own_types("run", "--btf", "kernel.btf", "-qe", script).stdout.split() == ["1"]
    assert "can record" in without_own_types("doctor", "--btf", "kernel.btf").stdout


@pytest.mark.parametrize(
    "content, complaint",
    [
        (None, "cannot read the BTF file 'kernel.btf': No such file"),
        (b"", "does not hold a kernel's types"),
        (b"\xfd7zXZ\0" + bytes(100), "uncompressed"),
        (OWN_TYPES.read_bytes()[:5000], "does not hold a kernel's types"),
    ],
    ids=["absent", "empty", "compressed", "cut"],
)
def test_a_file_that_is_not_types_is_refused(content, complaint):
    if content is not None:
        Path("kernel.btf").write_bytes(content)
    done = hookline("record", "--btf", "kernel.btf", "--", "touch", "ran", status=125)
    assert complaint in done.stderr and not Path("ran").exists()


def test_the_types_of_another_kernel_are_refused():
    first, second = b"\0thread_pid\0", b"\0io_context\0"
    parts = OWN_TYPES.read_bytes().split(first)
    Path("moved.btf").write_bytes(second.join(part.replace(second, first) for part in parts))
    done = hookline("record", "--btf", "moved.btf", "--", "true", status=125)
    assert "not those of the running kernel" in done.stderr


def test_a_kernel_that_lacks_too_much_is_refused():
    """A kernel answers EINVAL to the kinds of map and program that it does not know."""
    old = [
        "strace",
        "-o",
        "/dev/null",
        "-e",
        "trace=bpf",
        "-e",
        "inject=bpf:error=EINVAL",
        HOOKLINE,
    ]
    refusal = run(*old, "record", "--", "touch", "ran", status=125).stderr
    assert "too old" in refusal and "Linux 5.10" in refusal and not Path("ran").exists()
    checks = json.loads(run(*old, "doctor", "--json", status=1).stdout)["checks"]
    assert only(checks, name="ring buffers")["status"] == "FAILED"


@pytest.mark.everywhere("5.10")
def test_doctor_names_the_fallbacks_in_use():
    answer = ask("doctor")
    missing = {row["name"] for row in answer["checks"] if not row["ok"]} & FALLBACKS
    assert answer["ready"] and missing == (FALLBACKS if GUEST == "5.10" else set())
