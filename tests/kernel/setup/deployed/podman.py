"""The image, run by Podman as docs/containers.md says. test_deployment.py runs this."""

import json
import re
from pathlib import Path

import pytest
from engines import IMAGE, PODMAN, import_busybox, mount_stores
from harness import ROOT, only, run
from roots import copy_demo

MANUAL = (ROOT / "docs/containers.md").read_text().replace("\\\n", "")
[COMMAND] = re.findall(r"sudo podman (run .*localhost/hookline:\S+)", MANUAL)


@pytest.fixture(scope="module", autouse=True)
def loaded():
    mount_stores()
    run(*PODMAN, "load", "-i", IMAGE)


@pytest.fixture
def hookline():
    script = Path("hookline").resolve()
    script.write_text(f'#!/bin/sh\nexec {" ".join(PODMAN)} {COMMAND} "$@"\n')
    script.chmod(0o755)
    return script


def test_it_records_a_neighbouring_container(hookline):
    naps = "sh", "-c", "while sleep 0.2; do :; done"
    started = run(*PODMAN, "run", "-d", "--network=none", "--entrypoint=", import_busybox(), *naps)
    identity = started.stdout.strip()
    pid = int(run(*PODMAN, "inspect", "-f", "{{.State.Pid}}", identity).stdout)
    run(hookline, "record", "--container", identity[:12], "-d", 3)
    run(*PODMAN, "kill", identity)
    answer = json.loads(run(hookline, "report", "--json", "trace.hlt").stdout)
    assert {row["comm"] for row in answer["processes"]} == {"sh", "sleep"}
    cgroup = only(answer["contained"], pid=pid, inner_pid=1)["cgroup"]
    assert cgroup == f"/libpod_parent/libpod-{identity}"
    assert answer["total"]["blocked_ns"]["sleep"] > 0


def test_it_finds_the_endpoints_and_the_code_of_the_demo(hookline):
    """Under emulation the shop is short of CPU, and that outweighs its bugs."""
    printed = run(copy_demo(), hookline, timeout=600).stdout
    assert "GET /items/{id}" in printed and "== cpu_contention" in printed, printed
    assert re.search(r"^Code: .*/demo/examples/shop/app\.py:\d", printed, re.M), printed
