"""What sampling costs a program that answers each line once it has done so many rounds of work.

A machine's speed drifts by more than 1% from one second to the next. So one run of hookline is
switched on and off every 40 ms, by stopping it and its timers, and neighbouring turns are compared.
"""

import ctypes
import fcntl
import math
import os
import signal
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from rig import CPUS, LOAD_CPU, TRACER_CPU, Argv, Bench, on_cpu, running, show, timed, words

TURN_S = 0.04
PAIRS_PER_ROUND = 25
SECONDS = 10
SYS_PIDFD_GETFD = 438
PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 0x2400, 0x2401


@contextmanager
def worker(argv: Argv) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    pinned = words(on_cpu(LOAD_CPU, argv))
    with subprocess.Popen(pinned, stdin=pipe, stdout=pipe, text=True) as program:
        try:
            yield program
        finally:
            program.kill()


def work_s(program: "subprocess.Popen[str]", rounds: int) -> float:
    """By the clock, since a kernel may leave interrupts out of a thread's CPU time."""
    assert program.stdin and program.stdout
    start = time.perf_counter()
    print(rounds, file=program.stdin, flush=True)
    program.stdout.readline()
    return time.perf_counter() - start


def rounds_in_turn(program: "subprocess.Popen[str]") -> int:
    """It takes long enough for a JIT to compile the work."""
    rounds = 10
    for _ in range(25):
        rounds = max(10, round(rounds * TURN_S / work_s(program, rounds)))
    return rounds


@contextmanager
def switch_of(pid: int) -> Iterator[Callable[[bool], None]]:
    """Gives a function that starts and stops a tracer together with its perf events."""
    handle = os.pidfd_open(pid)
    events = [
        ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, handle, int(link.name), 0)
        for link in Path(f"/proc/{pid}/fd").iterdir()
        if link.is_symlink() and "perf_event" in os.readlink(link)
    ]
    assert events and min(events) >= 0

    def switch(is_on: bool) -> None:
        os.kill(pid, signal.SIGCONT if is_on else signal.SIGSTOP)
        for event in events:
            fcntl.ioctl(event, PERF_EVENT_IOC_ENABLE if is_on else PERF_EVENT_IOC_DISABLE, 0)

    try:
        yield switch
    finally:
        switch(True)
        for descriptor in [handle, *events]:
            os.close(descriptor)


def measure_slowdown(bench: Bench, program: "subprocess.Popen[str]", language: str) -> None:
    rounds = rounds_in_turn(program)
    profile = on_cpu(TRACER_CPU, [bench.hookline, "profile", "-p", program.pid])
    percents = []
    os.sched_setaffinity(0, [TRACER_CPU])
    with running(profile) as tracer, switch_of(tracer) as switch:
        work_s(program, 10 * rounds)
        for pair in range(bench.rounds * PAIRS_PER_ROUND):
            times = {}
            for is_on in (True, False) if pair % 2 else (False, True):
                switch(is_on)
                times[is_on] = work_s(program, rounds)
            percents.append(100 * (times[True] / times[False] - 1))
    os.sched_setaffinity(0, CPUS)
    percents.sort()
    reach = math.ceil(math.sqrt(len(percents)))  # the median's 95% confidence interval, in ranks
    middle = len(percents) // 2
    show(f"{language} slowed by hookline profile", statistics.median(percents), "%", at_most=1)
    show("  with 95% confidence, at least", percents[middle - reach], "%")
    show("  and at most", percents[middle + reach], "%", at_most=1)


def measure_cpu(bench: Bench, program: "subprocess.Popen[str]") -> float:
    """hookline's CPU seconds. It leaves the program at work for good."""
    print(10**9, file=program.stdin, flush=True)
    own_s = sampler_cpu_s(program, [bench.hookline, "profile"])
    show(f"CPU time of hookline profile in {SECONDS} s", own_s * 1e3, "ms")
    return own_s


def sampler_cpu_s(program: "subprocess.Popen[str]", sampler: Argv) -> float:
    return timed(on_cpu(TRACER_CPU, [*sampler, "-p", program.pid, "-d", SECONDS])).cpu_s
