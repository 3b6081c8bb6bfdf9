"""The build on Debian's testing suite, whose compilers and libraries are years newer than ours."""

import json
import shutil
from pathlib import Path

import pytest
from harness import BUILD, ROOT, only, run
from roots import BUILD_S, in_root

pytestmark = pytest.mark.thorough


@pytest.fixture(autouse=True)
def root(scratch):
    """Makes ./root a system that has only apt and make, and the sources in /hookline.

    It is kept for later runs, with the packages that they install."""
    kept = BUILD / "debian-testing"
    if not kept.exists():
        mirror = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").stdout
        Path("apt.conf").write_text(run("apt-config", "dump", "Acquire").stdout)  # such as a proxy
        options = (
            "--variant=apt",
            "--include=make",
            "--aptopt=apt.conf",
            "--dpkgopt=force-unsafe-io",
        )
        run("mmdebstrap", *options, "forky", "root", mirror.split()[0], timeout=BUILD_S)
        shutil.move("root", kept)
    Path("root").symlink_to(kept)
    for name in ["hosts", "resolv.conf"]:
        shutil.copy(f"/etc/{name}", kept / "etc")
    shutil.rmtree(kept / "hookline", ignore_errors=True)
    copy = 'git ls-files -z | tar -c --null -T - | tar -x --one-top-level="$0"'
    run("bash", "-o", "pipefail", "-c", copy, kept / "hookline", cwd=ROOT)


@pytest.mark.parametrize(
    "target, binary",
    [("install", "/usr/local/bin/hookline"), ("static", "/hookline/build/hookline-static")],
)
def test_it_builds_without_a_warning_and_records(target, binary):
    in_root(f"make -C /hookline {target} MESON_OPTIONS=-Dwerror=true >&2")
    in_root(f"{binary} record -o /tmp/trace.hlt -- sleep 0.2")
    report = json.loads(in_root(f"{binary} report --json /tmp/trace.hlt"))
    assert only(report["threads"], comm="sleep")["blocked_ns"]["sleep"] >= 190_000_000
    assert "nanosleep" in in_root(f"{binary} offcputime --format folded -i /tmp/trace.hlt")
    # These load a library by its name, which a new release can change.
    assert "\n42\n" in in_root(f"{binary} query --format csv /tmp/trace.hlt 'SELECT 6*7'")
    in_root(f"{binary} serve --listen 0 -- true")
