"""The installed package's service, under systemd. test_deployment.py runs this."""

import os
import re
from pathlib import Path

import pytest
from harness import run, wait_until
from scraping import PORT, check_log, fetch, groups, is_served, scrape

UNIT = "hookline-serve"
CAP_PERFMON, CAP_BPF = 38, 39


def show(name):
    return run("systemctl", "show", "--value", "-p", name, UNIT).stdout.strip()


def log():
    return run("journalctl", "-o", "cat", "-u", UNIT).stdout


def wait_for_metrics(**address):
    wait_until(lambda: is_served(**address) or show("SubState") != "running")
    assert show("SubState") == "running", log()


@pytest.fixture(scope="module", autouse=True)
def installed():
    run("dpkg", "-i", os.environ["PACKAGE"], timeout=600)
    assert (show("UnitFileState"), show("ActiveState")) == ("disabled", "inactive")
    run("systemctl", "enable", "--now", UNIT)
    wait_for_metrics()


def test_it_runs_as_nobody_in_particular_with_two_capabilities():
    status = Path(f"/proc/{show('MainPID')}/status").read_text()
    fields = dict(re.findall(r"^(\w+):\s*(\S+)", status, re.M))
    assert fields["Uid"] != "0" and fields["Seccomp"] == "2"
    assert int(fields["CapPrm"], 16) == 1 << CAP_PERFMON | 1 << CAP_BPF


def test_systemd_finds_it_little_exposed():
    done = run("systemd-analyze", "security", "--threshold=25", UNIT, status=None)
    assert done.returncode == 0, done.stdout


def test_it_sees_the_requests_and_the_disk_of_other_services():
    run("systemd-run", "-u", "cache", "redis-server", "--bind", "127.0.0.1", "--save", "")
    wait_until(lambda: run("redis-cli", "ping", status=None).returncode == 0)
    run("redis-cli", "-r", 20, "get", "a")
    run("dd", "if=/dev/vda", "of=/dev/null", "bs=4k", "count=20", "iflag=direct")
    page = scrape()
    assert page['hookline_endpoint_seconds_count{service="redis-server",endpoint="GET"}'] == 20
    assert page['hookline_disk_request_seconds_count{disk="vda",operation="read"}'] == 20
    assert {"systemd", "[kernel]"} < groups(page)
    check_log(log())


def test_its_options_come_from_the_file_and_it_stops_cleanly():
    options = Path("/etc/default/hookline-serve")
    options.write_text(f'OPTIONS="--by container --collect syscalls --listen [::]:{PORT}"\n')
    run("systemctl", "restart", UNIT)
    wait_for_metrics(host="[::1]")
    assert "/system.slice/job.service" in groups(scrape()) and fetch("/healthz") == "ok\n"
    run("systemctl", "stop", UNIT)
    assert show("Result") == "success" and log().count("stopped after") == 2
    options.write_text("OPTIONS=--no-such-option\n")
    run("systemctl", "start", UNIT)
    wait_until(lambda: show("ActiveState") == "failed")
    assert show("NRestarts") == "0"
