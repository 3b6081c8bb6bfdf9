"""The package and the image, each under the system that it is for.

A guest cannot build them. So each test here does that, and then runs a file of deployed/ in a guest
that has booted systemd."""

import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from conda import installed
from engines import IMAGE
from harness import BUILD, ROOT, run
from roots import BUILD_S, check_diagnosis, copy_demo, make

pytestmark = pytest.mark.thorough


def run_in_guest(name, **variables):
    variables.update(HOOKLINE_GUEST="6.12", HOOKLINE_BUILD=BUILD, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
    pytest_command = "/usr/bin/python3 -B -m pytest -q -p no:cacheprovider --any-kernel --tb=short"
    command = ["env", *(f"{key}={value}" for key, value in variables.items())]
    command += [*pytest_command.split(), str(ROOT / "tests/kernel/setup/deployed" / name)]
    guest = {"GUEST_INIT": ROOT / "tests/workloads/under-systemd.sh", "GUEST_TIMEOUT": "1500"}
    done = run(ROOT / "tools/guest", "6.12", shlex.join(command), env={**os.environ, **guest},
               timeout=BUILD_S, status=None)  # fmt: skip
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_unit_under_systemd(package):
    run_in_guest("unit.py", PACKAGE=shutil.copy(package, BUILD))  # that guest has its own /tmp


def test_the_image_under_podman():
    make("image", f"BUILD={BUILD}")
    run_in_guest("podman.py")


def test_the_binary_of_the_image_diagnoses_the_demo_at_full_speed():
    make("image", f"BUILD={BUILD}")
    run("tar", "-xf", IMAGE)
    run("tar", "-xf", json.loads(Path("manifest.json").read_text())[0]["Layers"][0])
    check_diagnosis(run(copy_demo(), Path("usr/bin/hookline").resolve()).stdout)


def test_the_daemonset_under_the_kubelet():
    kubelet = installed("kubernetes-node") / "bin/kubelet"
    make("image", f"BUILD={BUILD}")
    run_in_guest("kubelet.py", KUBELET=kubelet)
