"""Chooses the tests for the kernel at hand, and gives each a scratch folder to work in.

An unmarked test runs on the build machine's kernel only, and traces only what it started.
"""

import os
from pathlib import Path

import pytest
from harness import GUEST, MS, run, starter

os.environ.pop("DEBUGINFOD_URLS", None)  # with it, a stripped binary adds a warning

OLDEST_AND_NEWEST = "5.10", "7"  # they get every guest test
# Linux 5.10 also gets the tests of record, why and the tools that are not marked for guests.
CORE = "execsnoop faults funclatency io record stacks strace time why".split()
# These files judge no time and count no BPF programs, so they can share the machine with a guest.
UNTIMED = """cli command_line containers debug_files execsnoop export files install limits messages
    privileges query run_as script_cases script_language script_random script_run script_stacks
    script_targets secrets stack_names strace tls unwinding user_probes view windows""".split()

SCHEDULER = Path("/sys/kernel/debug/sched")


def pytest_addoption(parser):
    parser.addoption("--any-kernel", action="store_true", help="whatever kernel a test is for")


def kernel_marker(item):
    return item.get_closest_marker("guest") or item.get_closest_marker("everywhere")


def belongs_here(item):
    marker = kernel_marker(item)
    if not GUEST:
        return not marker or marker.name == "everywhere"
    if GUEST == "arm64":  # it has few of the programs that tests use
        return bool(marker) and GUEST in marker.args
    if not marker:
        is_core = item.path.stem.removeprefix("test_") in CORE
        return GUEST == "5.10" and is_core and not item.get_closest_marker("thorough")
    if marker.args in [(only,) for only in ("arm64", "7") if only != GUEST]:
        return False
    return not marker.args or GUEST in (*OLDEST_AND_NEWEST, *marker.args)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--any-kernel"):
        return
    items[:] = filter(belongs_here, items)
    for item in items:
        if item.path.stem.removeprefix("test_") in UNTIMED:
            item.add_marker("untimed")
        # make test has time only for those that name 5.10.
        named = getattr(kernel_marker(item), "args", ())
        if GUEST == "7" or (GUEST == "5.10" and GUEST not in named):
            item.add_marker("thorough")


@pytest.fixture(autouse=True, scope="session")
def whole_turns():
    """Linux 7 skips a hook while another thread is preempted inside it. Emulation makes that
    common, so threads there are left to finish. test_preemption.py forces it instead."""
    if GUEST == "7":
        run("mount", "-t", "debugfs", "none", "/sys/kernel/debug")
        (SCHEDULER / "features").write_text("NO_WAKEUP_PREEMPTION")
        (SCHEDULER / "base_slice_ns").write_text(str(100 * MS))
        # Only with this does the slice outlast a test that takes a CPU offline.
        (SCHEDULER / "tunable_scaling").write_text("0")


@pytest.fixture
def short_turns():
    """Undoes whole_turns' long slices, for a scene whose threads must take many turns."""
    if GUEST != "7":
        yield
        return
    setting = SCHEDULER / "base_slice_ns"
    long_ns = setting.read_text()
    setting.write_text(str(2 * MS))
    yield
    setting.write_text(long_ns)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def spawn():
    """Starts processes as Popen does, and ends them when the test is over."""
    with starter() as start:
        yield start
