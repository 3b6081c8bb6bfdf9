"""What can spoil a test's scene, measured without hookline."""

import ctypes
import os
import struct
import threading
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from harness import GUEST, MS, workload
from timeline import record

ATTEMPTS = 8


def stolen_ns():
    """The time so far that a hypervisor took, which the kernel leaves out of CPU time."""
    return int(Path("/proc/stat").read_text().split()[8]) * 10 * MS


def libbpf(name, *arguments, result=ctypes.c_int):
    function = ctypes.CDLL("libbpf.so.1", use_errno=True)[name]
    function.restype = result
    value = function(*arguments)
    assert value is not None and value >= 0, f"{name}: {os.strerror(ctypes.get_errno())}"
    return result(value)


@contextmanager
def witness():
    """Gives a function that reads the count of tests/workloads/witness.bpf.c."""

    def pointer(name, *arguments):
        return libbpf(name, *arguments, result=ctypes.c_void_p)

    def program(name):
        return pointer("bpf_object__find_program_by_name", loaded, name)

    def withheld():
        count = ctypes.create_string_buffer(8)
        fd = libbpf("bpf_object__find_map_fd_by_name", loaded, b"withheld")
        libbpf("bpf_map_lookup_elem", fd, bytes(4), count)
        return struct.unpack("Q", count.raw)[0]

    loaded = pointer("bpf_object__open", bytes(workload("witness.bpf.o")))
    libbpf("bpf_object__load", loaded)
    hooks = b"witness_birth", b"witness_waking", b"witness_switch"
    links = [pointer("bpf_program__attach", program(name)) for name in hooks]
    try:
        libbpf("bpf_prog_test_run_opts", libbpf("bpf_program__fd", program(b"follow_caller")), None)
        yield withheld
    finally:
        for link in links:
            libbpf("bpf_link__destroy", link)
        ctypes.CDLL("libbpf.so.1").bpf_object__close(loaded)


@contextmanager
def skips_of_programs():
    """For a guest only. Gives a function that reads how often the kernel has skipped the BPF
    programs that were loaded meanwhile. It holds them open, so that their counts outlive them."""
    library, fds, is_over = ctypes.CDLL("libbpf.so.1"), [], threading.Event()

    def hold():
        last_id = ctypes.c_uint32()
        while not is_over.wait(0.2):
            while library.bpf_prog_get_next_id(last_id, ctypes.byref(last_id)) == 0:
                if (fd := library.bpf_prog_get_fd_by_id(last_id)) >= 0:
                    fds.append(fd)

    def skips():
        infos = (Path(f"/proc/self/fdinfo/{fd}").read_text() for fd in fds)
        return sum(int(info.split("recursion_misses:")[1].split()[0]) for info in infos)

    holder = threading.Thread(target=hold)
    holder.start()
    try:
        yield skips
    finally:
        is_over.set()
        holder.join()
        for fd in fds:
            os.close(fd)


@contextmanager
def measured_noise():
    """Afterwards it holds the steal time, and the switches and wakeups that the kernel withheld
    about processes started meanwhile. The guests have neither, but Linux 7's skips hooks."""
    noise = SimpleNamespace(stolen_ns=0, withheld_events=0, skipped_hooks=0)
    if GUEST == "7":
        with skips_of_programs() as skips:
            yield noise
            noise.skipped_hooks = skips()
        return
    if GUEST:
        yield noise
        return
    with witness() as withheld:
        before_ns = stolen_ns()
        yield noise
        noise.stolen_ns, noise.withheld_events = stolen_ns() - before_ns, withheld()


def undisturbed(play, is_sound=lambda result: True, every_event=True):
    """Plays a scene again while the machine disturbs it, and returns what it last gave.

    is_sound judges by what the workload or a peer said, never by hookline's answer. A failure
    inside the scene is not repeated, and the last attempt is used however it went. An answer that
    must survive a few withheld events does not ask for every_event.
    """
    for attempt in range(1, ATTEMPTS + 1):
        began_ns = time.monotonic_ns()
        with measured_noise() as noise:
            result = play()
        # /proc/stat counts in steps of 10 ms, over all CPUs. Steal that goes on is put up with.
        is_calm = noise.stolen_ns <= 10 * MS + 0.04 * attempt * (time.monotonic_ns() - began_ns)
        is_whole = not (noise.withheld_events or noise.skipped_hooks)
        if is_calm and (is_whole or not every_event) and is_sound(result):
            return result
    warnings.warn(f"the scene was disturbed {ATTEMPTS} times, and last had {noise}")
    return result


def record_undisturbed(*command, options=()):
    return undisturbed(lambda: record(*command, options=options))
