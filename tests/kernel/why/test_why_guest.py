"""Causes that need a disk or a cgroup's limit. One recording holds them all, one after another."""

import json
from pathlib import Path

import pytest
from diagnosis import PLANT, RUNS, cgroup, kinds
from harness import MS, ask, hookline, only, run
from timeline import until_first

pytestmark = pytest.mark.guest("6.1")

SCRIPT = """
redis() {{
    redis-server --port 0 --unixsocket "$PWD/redis" --dir disk --save '' --appendonly yes \
        --appendfsync "$2" >/dev/null &
    until [ -S redis ]; do sleep 0.1; done
    /bin/true begin "$1"
    redis-benchmark -s redis -q -t set -c 1 -n 200 >/dev/null
    /bin/true end "$1"
    kill -9 $!; wait; rm redis
}}
scene() {{
    /bin/true begin "$1.$2"
    (echo 0 >"$4"; exec {plant} "$1" "$2" 600 "$3" >"$1.$2.json")
    /bin/true end "$1.$2"
}}
scene quota sick - {small_quota}
scene quota healthy - {large_quota}
scene commits sick disk/log {large_quota}
scene commits healthy disk/log {large_quota}
rm -f disk/data # pages that an earlier round cached do not count against the limit
scene working_set sick disk/data {small_memory}
cat disk/data >/dev/null # or the twin would start cold
scene working_set healthy disk/data {large_quota}
redis redis.sick always
redis redis.healthy no
"""


@pytest.fixture
def disk():
    run("modprobe", "ext4")
    run("modprobe", "crc32c_generic", status=None)  # newer kernels have it built in
    run("mkfs.ext4", "-qF", "-E", "nodiscard", "/dev/vda", "32M")
    Path("disk").mkdir()
    run("mount", "/dev/vda", "disk")
    yield
    run("umount", "disk")


def record():
    """Returns what the kernel says that the small quota cost."""
    with (
        cgroup("small_quota", {"cpu.max": "10000 100000"}) as small_quota,
        cgroup("large_quota", {"cpu.max": "200000 100000"}) as large_quota,
        cgroup("small_memory", {"memory.max": "6M"}) as small_memory,
    ):
        hookline("record", "--", "sh", "-c", SCRIPT.format(plant=PLANT, **locals()))
        words = small_quota.with_name("cpu.stat").read_text().split()
    return int(words[words.index("throttled_usec") + 1]) * 1000


def time_of(execs, edge, name):
    return f"{only(execs, argv=['/bin/true', edge, name])['time_ns']}ns"


def findings_in(execs, name):
    window = "--from", time_of(execs, "begin", name), "--to", time_of(execs, "end", name)
    comm = "redis-server" if name.startswith("redis") else "plant"
    findings = ask("why", "trace.hlt", "--comm", comm, *window)["findings"]
    print(name, json.dumps([[row["kind"], row["cost_ns"], row["summary"]] for row in findings]))
    return findings


@pytest.mark.parametrize("runs", RUNS)
def test_a_quota_a_disk_and_a_memory_limit(disk, runs):
    planted = {
        "quota": "cpu_throttling",
        "commits": "disk_wait",
        "working_set": "memory_pressure",
        "redis": "disk_wait",
    }
    for _ in range(runs):
        throttled_ns = record()
        execs = ask("execsnoop", "-i", "trace.hlt")["execs"]
        sick = {name: findings_in(execs, f"{name}.sick") for name in planted}
        healthy = {name: findings_in(execs, f"{name}.healthy") for name in planted}
        for name, kind in planted.items():
            assert kinds(sick[name])[:1] == [kind]
            assert kind not in kinds(healthy[name])
        quota = sick["quota"][0]
        # The kernel also counts the start-up, before the scene has its name.
        assert quota["cost_ns"] >= throttled_ns / 3
        # A wait lasts until the thread runs again, so its own run-queue time is the upper limit.
        scope = "--comm", "plant", "--from", time_of(execs, "begin", "quota.sick")
        played = ask("why", "trace.hlt", *until_first("getdents64", *scope))["findings"]
        queued_ns = json.loads(Path("quota.sick.json").read_text())["queued_ns"]
        assert only(played, kind="cpu_throttling")["cost_ns"] <= queued_ns + 20 * MS
        assert "cpu_contention" not in kinds(sick["quota"])
        assert sick["redis"][0]["evidence"]["syscalls"][0]["name"] == "fdatasync"
        parts = sick["working_set"][0]["evidence"]["parts"]
        assert only(parts, name="reclaim at a cgroup's limit")["total_ns"] > 0
