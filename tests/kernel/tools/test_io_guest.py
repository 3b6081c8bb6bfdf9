"""Disks and packet loss, with the whole guest traced, beside libbpf-tools on the same run."""

import mmap
import os
import re
import signal
import socket
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import GUEST, MS, ask, not_on_5_10, only, run, starter, wait_until, workload
from networks import connected_pair, move, own_network, port_of, tcp_counter
from pytest import approx
from timeline import skipped_hooks, start_attached
from twins import buckets_in, start_twin, stop_twin

pytestmark = [pytest.mark.guest("6.1", "6.12"), *[pytest.mark.thorough] * (GUEST == "6.12")]
BLOCK = 4096
SLOW_DISK_NS = 3 * MS
CAN_POLL = GUEST != "5.10"  # its null disks have no polling queues
DISK_TWINS = [["biolatency", "-d", "vda"]] * (GUEST != "5.10")


def disk_figures(disk):
    """The requests and bytes that the kernel has counted."""
    words = [int(word) for word in Path(f"/sys/block/{disk}/stat").read_text().split()]
    return {
        "read": (words[0], words[2] * 512),
        "write": (words[4], words[6] * 512),
        "flush": (words[15], 0),
        "merges": (words[1], 0),
    }


def write_blocks(disk, count, size_bytes, flags=0):
    fd = os.open(f"/dev/{disk}", os.O_WRONLY | os.O_DIRECT | flags)
    with mmap.mmap(-1, size_bytes) as block:
        for _ in range(count):
            os.write(fd, block)
    os.close(fd)


def use_disks():
    """nullb0 takes a known time, and requeues what exceeds its bandwidth."""
    write_blocks("vda", 20, 2 * BLOCK)
    write_blocks("vda", 5, BLOCK, os.O_DSYNC)
    run(workload("rings"), "read", "/dev/vda")
    write_blocks("nullb0", 20, 8 * BLOCK)
    if CAN_POLL:
        run(workload("rings"), "iopoll", "/dev/nullb1")


def send_through_loss():
    """Returns the client's port."""
    client, server = connected_pair()
    run(*"tc qdisc add dev lo root netem delay 2ms loss 8%".split())
    while tcp_counter("RetransSegs") < 10:
        move(client, server, 30_000)
    run(*"tc qdisc del dev lo root".split())
    move(client, server, 1)
    move(server, client, 1)
    with client, server:
        return port_of(client)


def connect_through_full_queue():
    """A listener whose queue is full ignores a SYN, and the client's timer repeats it."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        with socket.create_connection(listener.getsockname()), socket.socket() as late:
            before = tcp_counter("RetransSegs")
            late.setblocking(False)
            late.connect_ex(listener.getsockname())
            wait_until(lambda: tcp_counter("RetransSegs") > before)
            return port_of(late)


def add_null_disks():
    run("modprobe", "-a", "sch_netem", "configfs")
    run("modprobe", "null_blk", "nr_devices=0")
    run("mount", "-t", "configfs", "none", "/sys/kernel/config", status=None)
    for name, settings in {
        "nullb0": {"irqmode": 2, "completion_nsec": SLOW_DISK_NS, "mbps": 2},
        "nullb1": {"poll_queues": 1} if CAN_POLL else {},
    }.items():
        folder = Path("/sys/kernel/config/nullb", name)
        folder.mkdir()
        for setting, value in {**settings, "power": 1}.items():
            (folder / setting).write_text(str(value))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("seen"))
    trace = Path("trace.hlt").resolve()
    add_null_disks()
    with starter() as spawn, own_network():
        tcplife = start_twin(spawn, "tcplife")
        disk_twins = [start_twin(spawn, *argv) for argv in DISK_TWINS]
        recorder = start_attached(spawn, "record", "-a")
        disk_twins += [start_twin(spawn, *argv) for argv in DISK_TWINS]
        before = {disk: disk_figures(disk) for disk in ("vda", "nullb0")}
        use_disks()
        disks = {
            (disk, operation): (count - figures[operation][0], size - figures[operation][1])
            for disk, figures in before.items()
            for operation, (count, size) in disk_figures(disk).items()
        }
        ports = send_through_loss(), connect_through_full_queue()
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
        return SimpleNamespace(
            ask=cache(lambda *argv: ask(*argv, "-i", trace)),
            disks=disks,
            lossy_port=ports[0],
            late_port=ports[1],
            retransmitted=tcp_counter("RetransSegs"),
            tcplife=stop_twin(tcplife),
            biolatency=[stop_twin(twin) for twin in disk_twins],
        )


def disk_row(seen, disk, operation):
    return only(seen.ask("biolatency")["disks"], disk=disk, operation=operation)


def test_requests_and_bytes_are_those_that_the_disk_counts_when_some_are_merged(seen):
    assert seen.disks["vda", "merges"][0] > 0
    for operation in "read", "flush":
        row = disk_row(seen, "vda", operation)
        assert (row["latency"]["count"], row["bytes"]) == seen.disks["vda", operation]
    # The disk's own count of writes includes each request for a flush.
    writes = disk_row(seen, "vda", "write")
    assert (writes["latency"]["count"], writes["bytes"]) == (25, seen.disks["vda", "write"][1])
    # With a whole machine traced, an interrupt may fire some other hook inside itself.
    assert skipped_hooks(seen.ask("biolatency")) < seen.ask("biolatency")["events"] / 100


def test_a_requeued_request_counts_once_from_its_last_issue(seen):
    row = disk_row(seen, "nullb0", "write")
    assert (row["latency"]["count"], row["bytes"]) == seen.disks["nullb0", "write"]
    # Later kernels' driver turns a request away before it counts as issued.
    assert (row["requeued"] > 0) == (GUEST in ("5.10", "6.1"))
    # It is held back for up to 20 ms at a time, which is queueing and not the disk's latency.
    assert SLOW_DISK_NS <= row["latency"]["min_ns"] < 2 * SLOW_DISK_NS
    assert row["queued"]["max_ns"] > SLOW_DISK_NS


@not_on_5_10("the twin does not start")
def test_biolatency_agrees_with_its_twin(seen):
    """A tracepoint runs its programs in the order of their attaching, and the emulator can stop a
    CPU between two of them for as long as the other CPU's turn lasts. So one twin runs before
    hookline and one after, and a stop that hookline measures is measured by one of them too."""
    theirs = [buckets_in(text) for text in seen.biolatency]
    ours = [row["latency"] for row in seen.ask("biolatency")["disks"] if row["disk"] == "vda"]
    assert {sum(twin.values()) for twin in theirs} == {sum(latency["count"] for latency in ours)}
    least_ns = [sum(low_us * 1000 * count for low_us, count in twin.items()) for twin in theirs]
    total_ns = sum(latency["total_ns"] for latency in ours)
    assert 0.8 * min(least_ns) <= total_ns <= 2.2 * max(least_ns)


@not_on_5_10("io_uring is not recorded")
def test_polled_and_plain_reads_through_io_uring_all_count(seen):
    answer = seen.ask("uring-latency")
    assert only(answer["operations"], name="read", errors=0)["latency"]["count"] == 2 * 128
    assert [row["latency"]["count"] for row in answer["processes"]] == [128, 128]


def test_retransmits_under_packet_loss_are_those_that_the_kernel_counts(seen):
    rows = seen.ask("tcpretrans")["retransmits"]
    assert sum(row["segments"] for row in rows) == seen.retransmitted
    assert {row["pid"] for row in rows} == {os.getpid()}
    assert {row["state"] for row in rows if row["lport"] == seen.lossy_port} == {"ESTABLISHED"}
    late = {(row["state"], row["cause"]) for row in rows if row["lport"] == seen.late_port}
    assert late == {("SYN_SENT", "timeout")}


def test_the_round_trip_time_holds_the_planted_delay(seen):
    assert only(seen.ask("transport-latency")["sockets"], lport=seen.lossy_port)["rtt_ns"] > 2 * MS


def test_tcplife_agrees_with_its_twin(seen):
    pattern = rf"^(\d+) +\S+ +\S+ +{seen.lossy_port} +\S+ +(\d+) +([\d.]+) +([\d.]+) +([\d.]+)"
    pid, rport, tx_kb, rx_kb, ms = map(float, re.search(pattern, seen.tcplife, re.M).groups())
    row = only(seen.ask("tcplife")["connections"], lport=seen.lossy_port, rport=rport, pid=pid)
    assert (row["tx_bytes"] / 1024, row["rx_bytes"] / 1024) == approx((tx_kb, rx_kb), abs=0.01)
    assert row["duration_ns"] / MS == approx(ms, rel=0.05)
