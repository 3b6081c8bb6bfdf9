"""What needs an LSM, the whole machine or a changed setting: the example policy, list and top."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, HOOKLINE, ROOT, ask, hookline, not_on_5_10, only, run, thorough_in
from harness import workload
from prog_support import LOOP, PLANTED, line_number, programs_of, setting, start_loader, warns
from prog_support import needs_bpf_loop, terminal  # noqa: F401

POLICY = BUILD / "examples" / "policy.bpf.o"
FIXED = BUILD / "examples" / "policy-fixed.bpf.o"


@pytest.fixture
def file():
    Path("file").touch()
    return ["--op", "openat", "--path", "file"]


@pytest.mark.guest("6.1", "6.12")
@not_on_5_10("the BPF LSM is not active")
@thorough_in("6.12")
def test_the_policys_slow_loop_ranks_first_and_every_frame_is_named(file):
    answer = ask("prog profile", "--load", POLICY, *file, "-d", 1, "--save", "slow.prof")
    names = [name for row in answer["stacks"] for name in row["kernel"]]
    assert not [name for name in names if name.startswith(("[", "0x"))]
    path = " ".join(answer["stacks"][0]["kernel"])
    assert path.startswith("digest [bpf] check_slot [bpf] check_deny_list [bpf] bpf_trampoline_")
    assert "security_file_open" in path and "sys_openat" in path
    assert answer["functions"][0]["name"] == "digest"
    hot = ask("prog annotate", "-i", "slow.prof")["lines"][0]
    # The emulator takes interrupts only where a block begins, which may be either of its lines.
    assert hot["line"] - line_number("examples/policy.bpf.c", "for (int round") in (0, 1)


@pytest.mark.guest("6.12")
@not_on_5_10("the BPF LSM is not active")
def test_the_fixed_policy_is_cheaper(file):
    versions = ["--load", POLICY, "--load", FIXED]
    answer = ask("prog overhead", *versions, *file, "--rounds", 3, "-n", 600)
    assert only(answer["comparisons"], side=FIXED.name, against=POLICY.name)["added_p50_ns"] < 0
    assert answer["runs_per_operation"] == pytest.approx(1, abs=0.1)
    assert not warns(answer, "did not run")


@pytest.mark.guest("6.1")
@not_on_5_10("the BPF LSM is not active")
def test_a_denied_open_is_not_called_cheap(file):
    inode = " ".join(map(str, os.stat("file").st_ino.to_bytes(8, "little")))
    deny = f"bpftool map update id $HOOKLINE_MAP_denied key 0 0 0 0 value {inode}"
    answer = ask("prog overhead", "--load", FIXED, "--init", deny, *file, "--rounds", 1, "-n", 50)
    assert answer["failed_operations"] == 50 and warns(answer, "not permitted")
    assert answer["verdict"].startswith("No verdict")


@pytest.mark.guest("6.12")
@needs_bpf_loop
def test_a_hook_that_never_ran_is_not_called_cheap():
    unrelated = workload("planted-unrelated.bpf.o")
    answer = ask("prog overhead", "--load", unrelated, "--op", "getppid", "--rounds", 1)
    assert answer["runs_per_operation"] == 0 and "did not run" in answer["verdict"]


def kernel_counts(pid):
    """The runs and their time, of all that a process holds."""
    lines = [line.split() for fd in Path(f"/proc/{pid}/fdinfo").iterdir() for line in fd.open()]
    return [sum(int(line[1]) for line in lines if line[0] == key) for key in KERNEL_COUNTS]


KERNEL_COUNTS = "run_cnt:", "run_time_ns:"


@pytest.mark.guest("6.1")
@needs_bpf_loop
def test_list_agrees_with_the_kernel(spawn):
    loader = start_loader(spawn, 600_000)
    rows = ask("prog list", "-d", "700ms")["programs"]
    runs, run_ns = kernel_counts(loader.pid)
    entry, stage = only(rows, name="planted_entry"), only(rows, name="planted_second_stage")
    assert rows[0] is entry and [stage["id"], entry["id"]] == programs_of(loader.pid)
    assert entry["owner"] == f"getppid_loop({loader.pid})" and entry["type"] == "raw_tracepoint"
    assert entry["attach_points"] == ["raw_tp:sys_enter"]
    assert stage["attach_points"] == ["tail_call:stages"] and stage["runs"] is None
    # Statistics were on for a little longer than the window.
    assert runs / 2 < entry["runs"] <= runs and run_ns / 2 < entry["run_ns"] <= run_ns


@pytest.mark.guest("6.1")
@needs_bpf_loop
def test_programs_are_chosen_by_tag_and_by_pin(spawn):
    start_loader(spawn, 0, FIXED)
    os.mkdir("pins")
    run("mount", "-t", "bpf", "bpf", "pins")
    try:
        run("bpftool", "prog", "pin", "name", "check_open", "pins/policy")
        row = only(ask("prog list", "pins/policy", "-d", 0)["programs"])
        assert row["attach_points"] == ["lsm:file_open"] and row["pins"][0].endswith("/policy")
        row = only(ask("prog list", row["tag"], "-d", "50ms")["programs"])
        # Nothing opens a file meanwhile, and hookline's own search of /proc must not count.
        assert row["name"] == "check_open" and row["runs"] == 0
    finally:
        run("umount", "pins")


@pytest.mark.guest("6.1")
@needs_bpf_loop
def test_statistics_go_off_after_kill_9(spawn):
    loader = start_loader(spawn, 0)
    top = spawn(HOOKLINE, "prog", "top", "--format", "jsonl", stdout=subprocess.PIPE)
    assert only(json.loads(top.stdout.readline())["programs"], name="planted_entry")["runs"] > 0
    top.kill()
    top.wait()
    # Reading the counts makes syscalls, which run the program.
    assert kernel_counts(loader.pid) == kernel_counts(loader.pid)


@pytest.mark.guest("6.1", "6.12")
@thorough_in("6.12")
@pytest.mark.parametrize("cpu_ms", [0, pytest.param(600_000, marks=pytest.mark.thorough)])
@needs_bpf_loop
def test_the_top_screen(spawn, terminal, cpu_ms):  # noqa: F811
    if not os.path.ismount("/dev/pts"):
        os.makedirs("/dev/pts", exist_ok=True)
        run("mount", "-t", "devpts", "devpts", "/dev/pts")
    start_loader(spawn, cpu_ms)
    terminal.start("prog", "top", "--interval", "500ms")
    terminal.wait_for_cursor("planted_entry", "raw_tp:sys_enter", "getppid_loop")
    terminal.press("c")
    terminal.wait_for("sorted by cpu, reversed")
    terminal.wait_for_cursor("planted_second")
    terminal.press("Down", "Enter")
    terminal.wait_for("  scramble" if cpu_ms else "In BPF programs and their helpers")
    terminal.press("/", "scramble: ", "Enter")
    terminal.wait_for_cursor("scramble: ", "planted_second_stage")
    terminal.press("q", "q")
    terminal.wait_for("status 0")


@pytest.mark.guest("6.1")
def test_hidden_addresses_name_the_setting():
    with setting("/proc/sys/kernel/kptr_restrict", "2"):
        assert "kernel.kptr_restrict is 2" in hookline("prog", "profile", "-a", status=1).stderr


@pytest.mark.thorough
def test_lockdown_is_named_where_it_stops_a_profile():
    """It cannot be lifted, so this boots a guest of its own."""
    profile = f"{HOOKLINE} prog profile --op getppid -d 200ms --load"
    script = f"{profile} {PLANTED} && {profile} {workload('planted-kprobe.bpf.o')} 2>&1"
    environment = {**os.environ, "GUEST_ARGS": "lockdown=confidentiality"}
    said = run(ROOT / "tools/guest", "6.1", script, status=1, env=environment, timeout=300).stdout
    assert "kprobe/__task_pid_nr_ns: kernel lockdown" in said, said
    assert "boot with lockdown=integrity" in said


@pytest.mark.guest("6.1")
@needs_bpf_loop
def test_it_runs_hardened_with_a_cpu_offline_and_without_root():
    caps = "+bpf,+perfmon,+sys_admin,+syslog,+dac_read_search"
    user = ["setpriv", "--reuid=65534", f"--inh-caps={caps}", f"--ambient-caps={caps}"]
    work = ["--load", POLICY, "-d", "400ms", "--path", "/dev/null"]
    command = [HOOKLINE, "prog", "profile", "--json", *work]
    with setting("/proc/sys/net/core/bpf_jit_harden", "2"):
        with setting("/sys/devices/system/cpu/cpu1/online", "0"):
            answer = json.loads(run(*user, *command).stdout)
    # Only root can read the setting, so anyone else is told once it has hidden a name.
    has_unnamed = any(name[0] == "[" for row in answer["stacks"] for name in row["kernel"])
    assert warns(answer, "net.core.bpf_jit_harden") == has_unnamed
    assert answer["event"] == "cpu-clock"
    assert answer["functions"][0]["name"] == "digest"


@pytest.mark.guest("6.1")
@needs_bpf_loop
def test_root_is_told_of_hardening_before_it_matters():
    with setting("/proc/sys/net/core/bpf_jit_harden", "2"):
        answer = ask("prog annotate", "--load", PLANTED, "--", LOOP, 300)
    assert warns(answer, "net.core.bpf_jit_harden hides") and answer["lines"][0]["samples"]


@pytest.mark.thorough
@pytest.mark.guest("6.1", "6.12")
@pytest.mark.parametrize("enabled", ["none", "pids"])
@needs_bpf_loop
def test_a_kprobe_program_is_seen_in_a_cgroup(spawn, enabled):
    # Cgroups get the perf_event controller only once some controller has been enabled.
    if enabled != "none":
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text(f"+{enabled}")
    group = Path(f"/sys/fs/cgroup/profiled-{enabled}")
    group.mkdir()
    loader = start_loader(spawn, 600_000, workload("planted-kprobe.bpf.o"))
    (group / "cgroup.procs").write_text(str(loader.pid))
    spawn(LOOP, 600_000, stdout=subprocess.DEVNULL)
    row = only(ask("prog list", "planted_entry", "-d", 0)["programs"])
    assert row["attach_points"] == ["kprobe:__task_pid_nr_ns"]
    answer = ask("prog profile", "planted_entry", "--cgroup", group, "-d", 1)
    assert only(answer["processes"])["pid"] == loader.pid
    assert enabled == "none" or not warns(answer, "controller")
    assert answer["functions"][0]["name"] == "scramble"


@pytest.mark.guest("5.10", "6.1")
@thorough_in("5.10")
def test_doctor_says_whether_the_bpf_lsm_is_active():
    check = only(ask("doctor", status=None)["checks"], name="BPF LSM")
    os.mkdir("security")
    script = "mount -t securityfs none security && cat security/lsm"
    modules = run("unshare", "-m", "sh", "-c", script).stdout
    assert check["ok"] == ("bpf" in modules.split(","))
    assert check["ok"] or f"lsm={modules},bpf" in check["fix"]
