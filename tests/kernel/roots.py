"""Builds for a user, and file trees to install them in, so that this machine stays as it is."""

import re
import shutil
from pathlib import Path

from harness import ROOT, run

BUILD_S = 2400
KERNEL_FILES = "for d in proc sys dev; do mkdir -p root/$d; mount --rbind /$d root/$d; done"
PATH = "/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin"


def make(*argv, source=ROOT):
    done = run("make", "-C", source, *argv, timeout=BUILD_S, status=None)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr


def in_root(script, prepare=""):
    """Runs a script in ./root, with a mount namespace of its own."""
    outer = f'set -e; {prepare}\n{KERNEL_FILES}; exec chroot root /bin/sh -c "$0"'
    argv = ["unshare", "-m", "--propagation", "private", "sh", "-c", outer, script]
    return run(*argv, env={"PATH": PATH}, timeout=BUILD_S).stdout


def copy_demo():
    """Copies the demo to ./demo, so that it runs without the checkout. Returns its script."""
    shutil.copytree(ROOT / "examples/shop", "demo/examples/shop")
    Path("demo/tools").mkdir()
    return shutil.copy(ROOT / "tools/demo", "demo/tools")


def check_diagnosis(printed):
    """The demo has found both of the shop's bugs, each with its endpoint and its code."""
    findings = printed.split("\n== ")
    for kind, endpoint in ("lock_contention", "POST /checkout"), ("round_trips", "GET /popular"):
        pattern = rf"{kind}:.*\nEndpoints: {endpoint}.*\nCode: [^\n]*app\.py:\d"
        assert any(re.match(pattern, finding, re.S) for finding in findings), printed
