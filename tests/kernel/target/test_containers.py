"""Processes in other namespaces, from outside and from inside; and --container, in a guest."""

import json
import secrets
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from diagnosis import cgroup
from engines import PODMAN
from harness import HOOKLINE, ask, hookline, not_on_5_10, only, run, wait_until, workload
from scraping import groups, scrape
from timeline import report, start_attached, unpacked

ISOLATE = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--net"
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
CGROUPS = Path("/sys/fs/cgroup")
# Only the container has this file, and its own loopback.
SERVE = (
    f"mount -t tmpfs none /mnt && cp {workload('traffic')} /mnt/private && ip link set lo up"
    " && echo && read go && /mnt/private slow-tcp && read end"
)


def check_answers(printed, key):
    """The ends print their ids as the container has them; key is the field with those."""
    threads = report("trace.hlt")["threads"]
    connections = ask("tcplife", "-i", "trace.hlt")["connections"]
    ends = [json.loads(line) for line in printed.splitlines() if line]
    assert len(ends) == 2
    for end in ends:
        thread = only(threads, comm=end["side"], **{key: end["pid"]})
        assert only(connections, lport=end["lport"])["pid"] == thread["pid"]
    stacks = ask("offcputime", "-i", "trace.hlt")["stacks"]
    assert any({"slow_server", "main"} <= set(stack["user"]) for stack in stacks)


def test_from_the_host_with_both_ids_and_the_names_of_private_files(spawn):
    outer = spawn(*ISOLATE, "sh", "-c", SERVE, **PIPES)
    outer.stdout.readline()
    first = int(run("pgrep", "-P", outer.pid).stdout)
    recorder = start_attached(spawn, "record", "-p", first)
    print(file=outer.stdin, flush=True)
    printed = outer.stdout.readline() + outer.stdout.readline()
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    check_answers(printed, "inner_tid")
    assert only(report("trace.hlt")["contained"], inner_pid=1)["pid"] == first
    assert "INNER PID" in hookline("report", "trace.hlt").stdout


def test_from_inside_with_the_ids_of_the_container():
    printed = run(*ISOLATE, HOOKLINE, "record", "--", "sh", "-c", SERVE, input="\n\n").stdout
    check_answers(printed, "tid")
    assert {row["inner_tid"] for row in report("trace.hlt")["threads"]} == {None}


def test_a_container_is_a_target_like_the_others():
    assert "only one of" in hookline("report", "--container", "a", "-p", 1, status=2).stderr


def enter(cgroup, *argv):
    return "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, *argv


@pytest.fixture
def engine_folders():
    """The guest's files are read-only."""
    run("mount", "-t", "tmpfs", "none", "/var/lib")
    (CGROUPS / "cgroup.subtree_control").write_text("+cpu")
    yield
    run("umount", "-l", "/var/lib")


@pytest.mark.guest("6.1")
def test_a_named_container_with_a_child_cgroup_and_a_quota(spawn, engine_folders):
    identity = "c0ffee" + "0" * 58
    cgroup = CGROUPS / f"docker-{identity}.scope"
    (cgroup / "child").mkdir(parents=True)
    (cgroup / "cpu.max").write_text("20000 100000")
    state = Path("/var/lib/docker/containers", identity, "config.v2.json")
    state.parent.mkdir(parents=True)
    state.write_text(json.dumps({"ID": identity, "Name": "/web"}))
    spin = "echo; read go; while :; do :; done"
    outer = spawn(*enter(cgroup / "child", *ISOLATE, "sh", "-c", spin), **PIPES)
    spawn("sleep", 600)
    outer.stdout.readline()
    first = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    print(file=outer.stdin, flush=True)
    answer = report("--container", "web", "-d", "1s")
    assert {row["pid"] for row in answer["processes"]} == {outer.pid, first}
    row = only(answer["contained"], pid=first, inner_pid=1, cpu_quota=0.2)
    assert row["cgroup"] == f"/{cgroup.name}/child" and 0.05 < row["cpus_used"] < 0.35


@pytest.mark.guest("6.1")
def test_everything_as_seen_from_inside_is_the_container(spawn, engine_folders):
    cgroup = CGROUPS / "inside"
    cgroup.mkdir()
    (cgroup / "cpu.max").write_text("150000 100000")
    spawn("sh", "-c", "while :; do sleep 0.1; done")
    script = f"umount {CGROUPS} && mount -t cgroup2 none {CGROUPS} || exit; sleep 600 & "
    script += f"{HOOKLINE} report --json -a -d 0.5; exit"
    answer = json.loads(run(*enter(cgroup, *ISOLATE, "--cgroup", "sh", "-c", script)).stdout)
    rows = answer["contained"]
    assert sorted(row["comm"] for row in answer["threads"]) == ["sh", "sleep"]
    assert only(rows, pid=1, inner_pid=None, cgroup="/")["cpu_quota"] == 1.5


@pytest.fixture
def image(engine_folders):
    """A root with only busybox, and the mounts that engines take for granted."""
    Path("root/bin").mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), "root/bin/sleep")
    Path("/dev/shm").mkdir(exist_ok=True)
    run("mount", "-t", "tmpfs", "none", "/dev/shm")
    return Path("root").resolve()


def check_engine(name, pid):
    answer = report("--container", name, "-d", "0.2")
    assert [row["pid"] for row in answer["processes"]] == [pid]
    only(answer["contained"], pid=pid, inner_pid=1, comm="sleep", cpu_quota=0.5)


@pytest.mark.guest("6.1")
@pytest.mark.thorough
def test_podman_itself(image):
    run("tar", "-C", image, "-cf", "root.tar", ".")
    run(*PODMAN, "import", "root.tar", "sleeper")
    options = "--name=cache", "--network=none", "--cpus=0.5", "--pull=never"
    run(*PODMAN, "run", "-d", *options, "localhost/sleeper", "/bin/sleep", 600)
    check_engine("cache", int(run(*PODMAN, "inspect", "-f", "{{.State.Pid}}", "cache").stdout))
    run(*PODMAN, "stop", "-t", 0, "cache")
    assert "cache is not running" in hookline("report", "--container", "cache", status=1).stderr


@pytest.mark.guest("6.1")
@pytest.mark.thorough
@not_on_5_10("runc cannot start the container in this guest")
def test_containerd_itself(spawn, image):
    Path("config.toml").write_text('version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]')
    spawn("containerd", "-c", "config.toml", "--log-level", "error")
    wait_until(Path("/run/containerd/containerd.sock").exists)
    run(
        "ctr", "run", "-d", "--null-io", "--cpus=0.5", "--rootfs", image, "queue", "/bin/sleep", 600
    )
    check_engine("queue", int(run("ctr", "task", "list").stdout.split()[4]))
    run("ctr", "task", "delete", "--force", "queue")


@pytest.mark.guest("6.1")
@pytest.mark.thorough
def test_cgroups_that_are_gone_keep_their_names_in_a_report_and_leave_the_keyframes(spawn):
    names = [secrets.token_hex(120) for _ in range(150)]
    (CGROUPS / "cgroup.subtree_control").write_text("+cpu")
    target = spawn("sh", "-c", 'while read job; do sh -c "$job"; echo; done', **PIPES)
    whole = start_attached(spawn, "record", "--no-stacks", "-p", target.pid)
    flight = start_attached(
        spawn, "record", "--no-stacks", "--last", "1s", "-o", "last.hlt", "-p", target.pid
    )
    for name in names:
        with cgroup(name, {"cpu.max": "200000 100000"}) as members:
            print(f"echo $$ >{members}; sleep 0.3", file=target.stdin, flush=True)
            target.stdout.readline()
    time.sleep(12)  # for a keyframe
    target.stdin.close()
    assert whole.wait() == flight.wait() == 0
    named = {row["cgroup"] for row in report("trace.hlt")["contained"]}
    assert len(named & {f"/{name}" for name in names}) > 100  # one that is read too late has none
    stored = unpacked("last.hlt").decode("latin-1")
    assert 0 < sum(name in stored for name in names) <= 40  # those that wait for the next sweep


@pytest.mark.guest("6.1")
@pytest.mark.thorough
def test_a_full_node_of_cri_o_fits_the_default_groups(spawn):
    """110 pods of three containers, each with its monitor. The kubelet's links come late."""
    run("mount", "-t", "tmpfs", "none", "/var/log")
    links, folders = {}, []
    for number in range(110):
        pod = CGROUPS / f"kubepods/burstable/pod{number}"
        folders.append(pod / f"crio-{secrets.token_hex(32)}")  # the pause container
        for name in "app", "proxy", "log-shipper":
            identity = secrets.token_hex(32)
            folders += [pod / f"crio-{identity}", pod / f"crio-conmon-{identity}"]
            links[f"prod/shop-{number}/{name}"] = f"shop-{number}_prod_{name}-{identity}.log"
    for folder in folders:
        folder.mkdir(parents=True)
    server = start_attached(spawn, "serve", "-a", "--light", "--by", "container")
    start = 'for f; do (read never <&3) & echo $! >"$f/cgroup.procs"; done 3<&0; echo; wait'
    node = spawn("sh", "-c", start, "sh", *folders, **PIPES)
    node.stdout.readline()
    assert scrape()['hookline_threads{group="[unnamed]"}'] == len(folders)
    Path("/var/log/containers").mkdir()
    for link in links.values():
        Path("/var/log/containers", link).symlink_to("/var/log/pods/not-mounted")
    wait_until(lambda: time.sleep(1) or set(links) < groups(scrape()))
    page = scrape()
    labels = 'group="prod/shop-7/proxy",namespace="prod",pod="shop-7",container="proxy"'
    assert page[f"hookline_threads{{{labels}}}"] == 1
    assert page['hookline_threads{group="[unnamed]"}'] == len(folders) - len(links)
    assert page["hookline_free_groups"] > 100
    node.stdin.close()
    server.terminate()
    assert node.wait() == server.wait() == 0
    run("umount", "/var/log")


@pytest.mark.guest("6.1")
@pytest.mark.thorough
def test_cgroups_of_version_1_are_refused_unless_version_2_is_beside_them():
    def with_version_1(more, *argv, status):
        script = f"umount {CGROUPS} && mount -t tmpfs none {CGROUPS} && cd {CGROUPS} && "
        script += f'mkdir old unified && mount -t cgroup -o none,name=old none old && {more} "$@"'
        return run("unshare", "-m", "sh", "-c", script, "sh", HOOKLINE, *argv, status=status).stderr

    serve = "serve", "-a", "--light", "-d", "0.1", "--by", "container"
    for argv in ("report", "--container", "web"), ("report", "--cgroup", "/"), serve:
        assert "this machine has version 1" in with_version_1("", *argv, status=1)
    with_version_1("", "report", "--", "true", status=0)
    hybrid = "mount -t cgroup2 none unified &&"
    assert "both versions" in with_version_1(hybrid, *serve, status=0)
