"""hookline stops whatever it is stuck in, and its own trouble does not end the traced command."""

import fcntl
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from harness import HOOKLINE, TIMEOUT_S, free_port, hookline, wait_until
from obedient import start_target
from timeline import is_alive, start_attached

TICKS = 'interval:ms:1 { print("tick"); } rawtracepoint:sys_enter { @ = 1; }'
# Busy until its input ends, and then leaves a file.
WORKER = """import os, select
while not select.select([0], [], [], 0.001)[0]: os.getppid()
open("finished", "w")"""
# Takes SIGTERM as a request to shut down, which lasts until its input ends.
DATABASE = """import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print(os.getpid(), flush=True)
signal.sigwait([signal.SIGTERM])
os.read(0, 1)
open("finished", "w")"""


def python(program):
    Path("program.py").write_text(program)
    return [sys.executable, "-S", "program.py"]


def starting(argv, command):
    return [*argv, "-c", " ".join(command)] if argv[0] == "run" else [*argv, "--", *command]


def holds(tracer, kind):
    links = []
    for fd in Path(f"/proc/{tracer.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            links.append(os.readlink(fd).replace("_", "-"))
    return f"anon-inode:bpf-{kind}" in links


@pytest.fixture
def full_pipe():
    """The writing end of a pipe that has no room, and whose reader does not read."""
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))
    yield writer
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(
    "argv", [["strace"], ["record", "-o", "-"], ["run", "-e", TICKS]], ids=lambda argv: argv[0]
)
def test_a_closed_pipe_spares_the_command(spawn, argv):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    tracer = start_attached(spawn, *starting(argv, python(WORKER)), **pipes)
    tracer.stdout.close()
    assert "Broken pipe" in next(line for line in tracer.stderr if "cannot write" in line)
    assert next(line for line in tracer.stderr if "tracing has stopped" in line)
    assert not holds(tracer, "link")
    tracer.stdin.close()
    assert tracer.wait(TIMEOUT_S) == (1 if argv[0] == "run" else 125)
    assert Path("finished").exists()


@pytest.mark.parametrize("how", ["-d", signal.SIGTERM])
def test_after_a_full_disk_the_command_still_ends_when_it_would_have(spawn, how):
    argv = ["-o", "/dev/full", *(["-d", 2] if how == "-d" else []), "--", *python(WORKER)]
    tracer = start_attached(spawn, "strace", *argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    assert "No space left" in tracer.stderr.readline()
    if how != "-d":
        assert "tracing has stopped" in tracer.stderr.readline()
        tracer.send_signal(how)
    assert tracer.wait(TIMEOUT_S) == 125 and not Path("finished").exists()


def stop_database(spawn, *argv):
    """Returns once hookline says that it is waiting for the shutdown."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    tracer = start_attached(spawn, *starting(argv, python(DATABASE)), **pipes)
    pid = int(tracer.stdout.readline())
    tracer.send_signal(signal.SIGINT)
    assert next(line for line in tracer.stderr if "waiting up to 30 s" in line)
    return tracer, pid


def test_a_command_is_given_time_to_shut_down(spawn):
    tracer, _ = stop_database(spawn, "record")
    with pytest.raises(subprocess.TimeoutExpired):
        tracer.wait(1.5)
    tracer.stdin.close()
    assert tracer.wait(TIMEOUT_S) == 0 and Path("finished").exists()


def test_a_second_ctrl_c_kills_the_command_and_keeps_the_result(spawn):
    tracer, pid = stop_database(spawn, "run", "-qe", "END { @end = 1; }")
    tracer.send_signal(signal.SIGINT)
    assert tracer.wait(20) == 0 and not is_alive(pid)
    assert "@end: 1" in tracer.stdout.read() and "was killed" in tracer.stderr.read()


@pytest.mark.thorough
def test_a_command_that_never_shuts_down_is_killed_after_30_s(spawn):
    tracer, pid = stop_database(spawn, "record")
    with pytest.raises(subprocess.TimeoutExpired):
        tracer.wait(20)
    assert tracer.wait(TIMEOUT_S) == 0 and not is_alive(pid)


def test_a_reader_that_does_not_read_keeps_nothing_attached_or_alive(spawn, full_pipe):
    """They are all stuck at once, since each takes seconds."""
    target = start_target(spawn)
    small_pipe = {"stdout": subprocess.PIPE, "pipesize": 4096}
    recorder = start_attached(spawn, "record", "-o", "-", "-p", target.pid, **small_pipe)
    target.order("steps", 100_000)
    recorder.terminate()
    target.tell("stroll", 1000)
    blocked = {"stdout": full_pipe, "stderr": full_pipe}
    commands = [
        ["strace", "-d", "200ms"],
        ["serve", "--listen", f"127.0.0.1:{free_port()}", "-d", "200ms"],
        ["run", "-qe", TICKS, "-d", "200ms"],
        ["run", "-qe", TICKS + " interval:ms:200 { exit(); }"],
    ]
    tracers = [start_attached(spawn, *argv, "-p", target.pid, **blocked) for argv in commands]
    for tracer in tracers:
        wait_until(lambda: not holds(tracer, "link"))
        assert tracer.poll() is None
        tracer.terminate()
    assert {tracer.wait(TIMEOUT_S) for tracer in [recorder, *tracers]} == {-signal.SIGTERM}


def test_a_script_that_is_stuck_before_it_starts_is_detached_and_can_be_ended(spawn, full_pipe):
    def start(begin, *options, **streams):
        program = f"BEGIN {{ {begin} }} rawtracepoint:sys_enter {{ @ = 1; }} END {{ @end = 1; }}"
        return spawn(HOOKLINE, "--unsafe", *options, "-p", target.pid, "-e", program, **streams)

    target = start_target(spawn)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    interrupted = start("print(1);", stdout=full_pipe)
    writing = start("print(1);", "-d", "100ms", stdout=full_pipe)
    wait_until(lambda: holds(writing, "link"))
    overdue = start('system("sleep 600");', "-d", "100ms", **pipes)
    terminated = start('system("touch begun; sleep 600");', **pipes)
    wait_until(lambda: Path("begun").exists() and holds(interrupted, "link"))
    terminated.terminate()
    interrupted.send_signal(signal.SIGINT)
    for tracer in interrupted, writing:
        wait_until(lambda: not holds(tracer, "link"))
        assert tracer.poll() is None
    for tracer in terminated, overdue:
        output, warnings = tracer.communicate(timeout=TIMEOUT_S)
        assert output.split()[-2:] == ["@end:", "1"] and tracer.returncode == 0
        assert ("-d ran out during BEGIN" in warnings) == (tracer is overdue)


def test_ctrl_c_detaches_and_ends_the_command_but_waits_for_a_pager(spawn, full_pipe):
    command = ["sh", "-c", "echo $$ >started; mv started pid; exec sleep 600"]
    tracer = start_attached(spawn, "strace", "--", *command, stdout=full_pipe)
    wait_until(Path("pid").exists)
    assert holds(tracer, "link")
    tracer.send_signal(signal.SIGINT)
    wait_until(lambda: not holds(tracer, "link") and not is_alive(int(Path("pid").read_text())))
    assert tracer.poll() is None
    # The two could be taken for one if the first was taken late.
    wait_until(lambda: tracer.send_signal(signal.SIGINT) or tracer.poll() is not None)
    assert tracer.returncode == -signal.SIGINT


@pytest.mark.guest("6.1")
def test_prog_top_stops_counting_though_nobody_reads(spawn, full_pipe):
    tracer = spawn(HOOKLINE, "prog", "top", "--interval", "100ms", "-d", 1, stdout=full_pipe)
    wait_until(lambda: holds(tracer, "stats"))
    wait_until(lambda: not holds(tracer, "stats"))
    assert tracer.poll() is None


@pytest.mark.parametrize("how", ["-d", signal.SIGTERM])
def test_a_backlog_of_system_calls_does_not_hold_up_the_end(spawn, how):
    program = """interval:ms:1 { system("touch begun; sleep 600"); }
        END { system("echo bye"); }"""
    argv = ["--unsafe", "-qe", program, *(["-d", "300ms"] if how == "-d" else [])]
    tracer = start_attached(spawn, "run", *argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    if how != "-d":
        wait_until(Path("begun").exists)
        tracer.send_signal(how)
    assert tracer.communicate(timeout=TIMEOUT_S)[0].strip() == "bye" and tracer.returncode == 0


def test_system_calls_that_are_skipped_are_counted():
    program = 'interval:ms:1 /!@done/ { @done = 1; unroll(4) { system("sleep 600"); } }'
    done = hookline("--unsafe", "-d", "500ms", "-qe", program)
    assert "3 calls of system() were still waiting" in done.stderr


@pytest.mark.parametrize(
    "command, said", [("sh -c 'kill -SEGV $$'", "killed by signal 11"), ("sh -c 'exit 139'", "")]
)
def test_a_script_says_that_its_command_died_of_a_signal(command, said):
    errors = hookline("-c", command, "-qe", "END { }").stderr
    assert said in errors and bool(errors) == bool(said)
