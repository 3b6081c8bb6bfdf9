"""What `why` finds in Python programs."""

from pathlib import Path

import conda
import pytest
from diagnosis import kinds
from harness import ROOT, ask, hookline, only
from noise import undisturbed

TROUBLES = ROOT / "tests" / "workloads" / "python" / "troubles.py"
OTHER_VERSIONS = [pytest.param(name, marks=pytest.mark.thorough) for name in ("3.9", "3.15")]

pytestmark = pytest.mark.slow


@pytest.fixture(params=["debian", *OTHER_VERSIONS])
def python(request):
    if request.param == "debian":
        return "/usr/bin/python3"
    return conda.installed(f"python={request.param}") / "bin" / "python3"


def diagnose(*command):
    """The findings, and what the command printed."""
    argv = "record", "--sample", 999, "--", *command
    printed = undisturbed(lambda: hookline(*argv), every_event=False).stdout
    return ask("why", "trace.hlt")["findings"], printed


def test_a_threading_lock_has_its_waiter_and_its_holder(python):
    finding = only(diagnose(python, "-S", TROUBLES, "held")[0], kind="lock_contention")
    assert finding["evidence"]["lock"] == "Python threading lock"
    assert finding["code"]["function"] == "look_up"
    assert "held in rebuild_index" in finding["summary"]


def test_the_interpreter_lock_is_blamed_on_the_code_that_kept_it(python):
    finding = only(diagnose(python, "-S", TROUBLES, "interpreter")[0], kind="lock_contention")
    assert finding["evidence"]["lock"] == "Python interpreter lock"
    assert finding["code"]["function"] == "render_page"
    assert "held in render_page" in finding["summary"]


def test_queues_events_pools_and_joins_are_no_locks(python):
    assert "lock_contention" not in kinds(diagnose(python, "-S", TROUBLES, "workers")[0])


def test_collections_add_up_to_what_python_measures(python):
    findings, printed = diagnose(python, "-S", TROUBLES, "collector")
    finding = only(findings, kind="gc_pause")
    assert finding["code"]["function"] == "keep_orders"
    assert finding["cost_ns"] == pytest.approx(int(printed), rel=0.3)
    assert "gc_pause" not in kinds(diagnose(python, "-S", TROUBLES, "no_collector")[0])


def test_a_slow_start_is_put_down_to_its_imports(python):
    burn = "import time\nend = time.thread_time() + {}\nwhile time.thread_time() < end: pass\n"
    Path("shop").mkdir()
    Path("shop/__init__.py").write_text("from . import models")
    Path("shop/models.py").write_text(burn.format(0.3))
    Path("colours.py").write_text(burn.format(0.1))
    Path("cli.py").write_text("import colours, shop")
    finding = only(diagnose(python, "-S", "cli.py")[0], kind="cpu_bound")
    assert "importing" in finding["summary"]
    assert [row["name"] for row in finding["evidence"]["imports"][:2]] == ["shop", "colours"]
    assert (
        "importing" not in only(diagnose(python, "shop/models.py")[0], kind="cpu_bound")["summary"]
    )


LOOP = """
import asyncio, select, sys, time
def back_off():
    time.sleep(0.15) if sys.version_info < (3, 11) else select.select([], [], [], 0.15)
async def main():
    for _ in range(3):
        await asyncio.sleep(0.01)
        back_off()
asyncio.run(main())
"""


def test_a_select_of_nothing_is_a_sleep(python):
    """That is how time.sleep waits until 3.10."""
    finding = only(diagnose(python, "-Sc", LOOP)[0], kind="blocked_event_loop")
    assert finding["code"]["function"] == "back_off"
    rows = ask("offcputime", "-i", "trace.hlt")["stacks"]
    assert {row["reason"] for row in rows if "back_off" in row["user"]} == {"sleep"}
