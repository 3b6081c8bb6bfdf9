"""Some platforms' interrupts have no tracepoints. Here they are struck from the kernel's types."""

import os
import platform
from pathlib import Path

import pytest
from harness import ask, not_on_5_10, thorough_in, workload

pytestmark = [
    pytest.mark.everywhere,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere they are devices' too"),
]


@pytest.mark.parametrize(
    "missing, context",
    [
        (["local_timer"], "timer"),
        pytest.param(
            ["local_timer", "hrtimer_expire"],
            "interrupt",
            marks=not_on_5_10("Debian's BTF lacks the per-CPU variable that counts interrupts"),
        ),
    ],
)
@thorough_in("6.12")
def test_a_sleep_is_not_blamed_on_the_thread_that_the_timer_interrupts(spawn, missing, context):
    types = Path("/sys/kernel/btf/vmlinux").read_bytes()
    for name in missing:
        types = types.replace(f"btf_trace_{name}_".encode(), f"btf_trace_{name.upper()}_".encode())
    Path("kernel.btf").write_bytes(types)
    pinned = "taskset", "-c", max(os.sched_getaffinity(0))
    spawn(*pinned, workload("plant"), "spin", "sick", 60_000)
    sleeper = spawn(*pinned, workload("plant"), "doze", "healthy", 60_000)
    command = "sleep 0.3"
    answer = ask("report", "--btf", "kernel.btf", "-p", sleeper.pid, "--during", command)
    assert any("local_timer" in warning for warning in answer["warnings"])
    # A timer that fires in, or is run by, the timers' soft interrupt is always known as one.
    assert {context} <= {row["context"] for row in answer["wakers"]} <= {context, "timer"}
