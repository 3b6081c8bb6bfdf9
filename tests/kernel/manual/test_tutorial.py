"""The tutorial's commands and the demo give what the manual shows. The truth is the shop's code."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from harness import HOOKLINE, MS, ROOT, TIMEOUT_S, ask, free_port, only

SHOP = (ROOT / "examples/shop/app.py").read_text().splitlines()
# A block of commands, and the output that follows it if the page shows any.
STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.S | re.M)
# What is the same in every run: kinds of finding, lines of code, and the count of calls.
LANDMARK = re.compile(r"== \w+|app\.py:\d+|Endpoints: .*|\d+ times|PER REQUEST|latency p99")


def line_of(code):
    (number,) = [number for number, line in enumerate(SHOP, 1) if code in line]
    return number


def output_of(*argv, **options):
    """Runs a script, and ends the servers that it leaves."""
    with open("output", "w") as output:
        script = subprocess.Popen(
            argv, stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **options
        )
    try:
        assert script.wait(TIMEOUT_S) == 0, Path("output").read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(script.pid, signal.SIGKILL)
    return Path("output").read_text()


def check_shown(shown, output):
    for landmark in LANDMARK.findall(shown):
        assert landmark in output, output


@pytest.mark.slow
def test_the_tutorial_finds_both_bugs_and_fixes_them():
    page = (ROOT / "docs/tutorial.md").read_text().replace(":8000", f":{free_port()}")
    steps = STEP.findall(page)
    assert len(steps) == page.count("```sh")
    Path("build").mkdir()
    Path("examples").symlink_to(ROOT / "examples")
    script = 'sudo() { "$@"; }\n' + "echo NEXT STEP\n".join(commands for commands, _ in steps)
    environment = {**os.environ, "PATH": f"{HOOKLINE.parent}:/usr/bin:/bin"}
    outputs = output_of("bash", "-ec", script, env=environment).split("NEXT STEP\n")
    for (_, shown), output in zip(steps, outputs, strict=True):
        check_shown(shown, output)

    os.chdir("build/shop")
    findings = ask("why", "before.hlt")["findings"]
    for kind, endpoint, code in [
        ("lock_contention", "POST /checkout", "with stock_lock"),
        ("round_trips", "GET /popular", "store.get"),
    ]:
        finding = only(findings, kind=kind, endpoints=[endpoint])
        assert finding["code"]["line"] == line_of(code)
    tail = only(ask("why", "--tail", "before.hlt")["findings"], kind="lock_contention")
    assert "asleep in charge_card" in tail["summary"]
    changes = ask("compare", "before.hlt", "after.hlt")["changes"]
    checkout = only(changes, metric="endpoint_ns.gunicorn POST /checkout")
    assert checkout["before"] > 2 * checkout["after"] > 2 * 30 * MS
    assert only(changes, metric="finding_ns.round_trips")["after"] == 0


@pytest.mark.thorough
def test_the_demo_gives_what_the_readme_shows():
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    assert f"app.py:{line_of('with stock_lock')}" in shown
    Path("bin").mkdir()
    Path("bin/hookline").symlink_to(HOOKLINE)
    check_shown(shown, output_of(ROOT / "tools/demo", "bin/hookline", "demo.html"))
    assert Path("demo.html").read_text().lower().startswith("<!doctype html>")
    assert os.listdir("bin") == ["hookline"]
