"""Starting and stopping a recording, and what becomes of its file."""

import json
import os
import pty
import random
import resource
import shutil
import signal
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import pytest
from harness import GUEST, HOOKLINE, MS, ROOT, ask, hookline, not_on_5_10, only, run, wait_until
from harness import warnings_of
from noise import undisturbed
from timeline import KNOWN, calls_by_name, is_alive, record, report, start_attached

TRACE = Path("trace.hlt")
STEADY = ["sh", "-c", "while :; do sleep 0.01; done"]


def readable_ns(path=TRACE):
    done = hookline("report", "--json", path, status=None)
    return json.loads(done.stdout)["window_ns"] if done.returncode == 0 else 0


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -9 $$", 137)])
def test_the_status_is_the_commands_own(script, status):
    hookline("record", "--", "sh", "-c", script, status=status)
    assert TRACE.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, "-d"])
def test_stopping_gives_the_result_and_ends_the_commands_family(spawn, how):
    limit = ["-d", "1"] if how == "-d" else []
    script = "sleep 600 & echo $! >started; mv started child; wait"
    tracer = start_attached(spawn, "record", *limit, "--", "sh", "-c", script)
    wait_until(Path("child").exists)
    if not limit:
        tracer.send_signal(how)
    assert tracer.wait() == 0
    assert not is_alive(int(Path("child").read_text()))
    assert not [warning for warning in report(TRACE)["warnings"] if "truncated" in warning]


def test_several_processes_are_followed_until_the_last_exits(spawn):
    targets = [spawn("cat", stdin=subprocess.PIPE) for _ in range(2)]
    tracer = start_attached(spawn, "record", "-p", f"{targets[0].pid},{targets[1].pid}")
    targets[0].communicate()
    time.sleep(0.2)
    assert tracer.poll() is None
    targets[1].communicate()
    assert tracer.wait() == 0
    first, second = (only(report(TRACE)["threads"], pid=target.pid) for target in targets)
    assert second["lifetime_ns"] > first["lifetime_ns"] + 100 * MS


def test_during_is_untraced_and_delay_skips_the_warm_up(spawn):
    target = spawn("sleep", 600)
    during = f"{KNOWN} calls 5; sleep 0.3; exit 3"
    answer = ask("record", "-p", target.pid, "--during", during)
    assert answer["window_ns"] >= 300 * MS
    assert warnings_of(report(TRACE)) == ["the --during command failed with status 3"]
    assert "getppid" not in calls_by_name()
    script = f"{KNOWN} calls 5; sleep 2; {KNOWN} calls 9"
    calls = undisturbed(lambda: calls_by_name("--delay", "1", "--", "sh", "-c", script))
    assert calls["getppid"]["latency"]["count"] == 9


def test_a_commands_output_makes_way_for_json():
    done = hookline("report", "--json", "--", "echo", "hello")
    assert json.loads(done.stdout)["tool"] == "report" and "hello" in done.stderr
    assert hookline("report", "--", "echo", "hello").stdout.startswith("hello\n")


def test_an_older_trace_survives():
    TRACE.write_text("precious")
    Path("not-a-program").write_text("")
    for target, status in [
        (["--", "no-such-command"], 125),
        (["--", "./not-a-program"], 125),
        (["-p", 2**22 + 1], 1),
        ([], 2),
    ]:
        hookline("record", *target, status=status)
        assert sorted(os.listdir()) == ["not-a-program", "trace.hlt"]
        assert TRACE.read_text() == "precious"
    record("true")
    assert Path("trace.hlt.old").read_text() == "precious" and readable_ns()


def test_a_trace_goes_through_a_pipe():
    script = (
        f"{HOOKLINE} record -o - -- {KNOWN} compute 1 | tee copy.hlt | {HOOKLINE} report --json -"
    )
    assert json.loads(run("bash", "-o", "pipefail", "-c", script).stdout) == report("copy.hlt")


@pytest.mark.guest("6.12")
def test_after_kill_9_what_was_written_opens(spawn):
    """Emulation is too slow to say how soon it is written."""

    def readable_ns():
        done = subprocess.run([HOOKLINE, "report", TRACE, "--json"], capture_output=True)
        return json.loads(done.stdout)["window_ns"] if done.returncode == 0 else 0

    target = spawn(*STEADY)
    tracer = start_attached(spawn, "record", "-p", target.pid)
    wait_until(lambda: readable_ns() > 1200 * MS)
    tracer.kill()
    tracer.wait()
    answer = report(TRACE)
    assert answer["window_ns"] > 1200 * MS
    assert "truncated" in answer["warnings"][0] and target.poll() is None


def test_after_kill_9_all_but_the_last_second_opens(spawn):
    target = spawn(*STEADY)
    # Linux 5.10's symbols are read from /proc at the start, which takes seconds under emulation.
    length_ns = (10_000 if GUEST else 1700) * MS

    def scene():
        """Returns how long it recorded, and the longest stall of the machine near the end."""
        tracer = start_attached(spawn, "record", "-p", target.pid)
        ticks_ns = [time.monotonic_ns()]
        while ticks_ns[-1] < ticks_ns[0] + length_ns:
            time.sleep(0.02)
            ticks_ns.append(time.monotonic_ns())
        tracer.kill()
        tracer.wait()
        return ticks_ns[-1] - ticks_ns[0], max(b - a for a, b in pairwise(ticks_ns[-85:]))

    elapsed_ns, _ = undisturbed(scene, lambda times: times[1] < 200 * MS)
    answer = report(TRACE)
    assert answer["window_ns"] > elapsed_ns - 1000 * MS
    assert "truncated" in answer["warnings"][0] and target.poll() is None


def test_a_full_disk_is_an_error_and_what_was_written_opens(spawn):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    target = spawn(KNOWN, "flood")
    done = hookline("record", "-p", target.pid, status=1, preexec_fn=limit_files)
    assert "cannot write trace.hlt: File too large" in done.stderr and target.poll() is None
    answer = report(TRACE)
    assert answer["events"] > 100_000 and "truncated" in answer["warnings"][0]


def test_damage_costs_only_the_stretch_to_the_next_keyframe():
    record(KNOWN, "calls", 1_000_000)
    whole = report(TRACE)
    data = bytearray(TRACE.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 50] = random.Random(1).randbytes(50)
    TRACE.write_bytes(data)
    answer = report(TRACE)
    assert "damaged" in answer["warnings"][0] and answer["window_ns"] == whole["window_ns"]
    assert 0 < answer["lost_events"] - whole["lost_events"] < 600_000
    assert answer["threads"][0]["time_ns"]["unknown"] > 0
    assert answer["threads"][0]["lifetime_ns"] == whole["threads"][0]["lifetime_ns"]


@pytest.mark.parametrize(
    "content, says",
    [
        (b"", "is empty"),
        (b"PERFILE2" + bytes(100), "is not a hookline trace"),
        (b"\x89HLT\r\n\x1a\n\x63" + bytes(100), "is from a newer hookline"),
    ],
)
def test_a_file_that_is_no_trace_is_named_for_what_it_is(content, says):
    TRACE.write_bytes(content)
    assert f"trace.hlt {says}" in hookline("report", TRACE, status=1).stderr


@pytest.mark.everywhere("6.12")
def test_losses_are_counted_printed_and_stored_and_their_time_is_unknown():
    done = hookline("record", "--json", "--ring-size", "4K", "--", KNOWN, "calls", 50_000)
    lost = json.loads(done.stdout)["lost_events"]
    answer = report(TRACE)
    assert f"{lost:,} lost" in done.stderr and answer["lost_events"] == lost > 0
    assert any("--ring-size" in warning for warning in answer["warnings"])
    thread = answer["threads"][0]
    assert thread["time_ns"]["unknown"] > 0
    assert thread["syscalls"] + lost / 2 >= 55_000 > thread["syscalls"]


def test_sleepers_are_found_again_after_a_loss(spawn):
    script = f"sleep 600 & {KNOWN} calls 20000; wait"
    tracer = start_attached(spawn, "record", "--ring-size", "4K", "--", "sh", "-c", script)

    def asleep_ns():
        done = hookline("report", "--json", "--comm", "sleep", TRACE, status=None)
        return json.loads(done.stdout)["total"]["blocked_ns"]["sleep"] if done.stdout else 0

    try:
        wait_until(lambda: asleep_ns() > 300 * MS)
    finally:
        tracer.terminate()
    assert tracer.wait() == 0
    answer = report(TRACE)
    assert answer["lost_events"] and only(answer["threads"], comm="sleep")["time_ns"]["unknown"]


def test_the_flight_recorder_writes_the_recent_past_when_asked_and_at_the_end(spawn):
    target = spawn(*STEADY)
    tracer = start_attached(spawn, "record", "-p", target.pid, "--last", "500ms")
    time.sleep(1.3)
    assert not TRACE.exists()
    tracer.send_signal(signal.SIGUSR1)
    wait_until(TRACE.exists)
    first = report(TRACE)
    assert first["window_ns"] == 500 * MS and not warnings_of(first)
    assert only(first["threads"], pid=target.pid)["lifetime_ns"] == 500 * MS
    tracer.terminate()
    assert tracer.wait() == 0
    assert report("trace.hlt.1") == first != report(TRACE)


def test_the_flight_recorder_stays_within_its_size():
    options = ["--last", "1h", "--last-size", "1M"]
    # Where the clock is coarse and the calls are regular, one takes under half a byte.
    done = hookline("record", *options, "--", KNOWN, "calls", 10_000_000)
    assert TRACE.stat().st_size < 1.1 * 2**20 and "--last-size" in done.stderr
    assert report(TRACE)["threads"][0]["syscalls"] > 0


@not_on_5_10("the guest has no terminals")
def test_a_terminal_gets_a_status_line():
    leader, follower = pty.openpty()
    subprocess.run([HOOKLINE, "record", "--", "sleep", "0.5"], stderr=follower, check=True)
    shown = os.read(leader, 10_000).decode()
    assert " events, " in shown and " lost (Ctrl-C ends)\x1b[K\r" in shown
    assert "\r" not in hookline("record", "--", "sleep", "0.3", text=False).stderr.decode()


def test_under_sudo_files_belong_to_the_user():
    environment = {**os.environ, "SUDO_UID": "1234", "SUDO_GID": "567"}
    hookline("record", "--", "true", env=environment)
    hookline("report", TRACE, "-o", "report.txt", env=environment)
    for path in [TRACE, Path("report.txt")]:
        assert (path.stat().st_uid, path.stat().st_gid) == (1234, 567)


def test_without_privileges_it_says_what_to_do_and_still_reads_traces():
    drop = ["setpriv", "--bounding-set", "-all", "--inh-caps", "-all", HOOKLINE]
    refusal = run(*drop, "record", "--", "touch", "ran", status=125).stderr
    assert "missing CAP_BPF and CAP_PERFMON" in refusal and "sudo" in refusal
    assert not os.listdir()
    checks = json.loads(run(*drop, "doctor", "--json", status=1).stdout)["checks"]
    assert "sudo" in only(checks, name="privileges", ok=False)["fix"]
    shutil.copy(ROOT / "tests/data/format-1.hlt", TRACE)
    assert "Threads" in run(*drop, "report", TRACE).stdout


@pytest.mark.everywhere
def test_doctor_finds_this_kernel_ready():
    answer = ask("doctor")
    assert answer["ready"] and only(answer["checks"], name="sched_switch")["ok"]


def test_doctor_names_missing_btf():
    script = f"mount -t tmpfs none /sys/kernel/btf && exec {HOOKLINE} doctor"
    assert "CONFIG_DEBUG_INFO_BTF" in run("unshare", "-m", "sh", "-c", script, status=1).stdout


def test_a_stranger_that_takes_a_traced_processs_id_is_not_followed():
    """Otherwise its files would be named in the trace, and held open."""
    as_500 = "echo 499 >/proc/sys/kernel/ns_last_pid; "
    traced = as_500 + f"./ours {3 if GUEST else 0.1}; : >gone; read line <never"
    during = (
        f"until [ -e gone ]; do :; done; {as_500} ./theirs 0.3 & echo $!; wait; ls -l /proc/1/fd"
    )
    os.mkfifo("never")
    for name in ["ours", "theirs"]:
        shutil.copy(shutil.which("sleep"), name)
    alone = ["unshare", "--pid", "--fork", "--mount-proc"]
    held = run(*alone, HOOKLINE, "record", "--during", during, "--", "sh", "-c", traced).stdout
    assert only(ask("report", "trace.hlt")["threads"], comm="ours")["pid"] == 500
    assert held.startswith("500\n") and "/ours" in held and "/theirs" not in held
