"""Reads serve's metrics as Prometheus does."""

import re
import socket
import time
import urllib.request
from http import HTTPStatus
from urllib.error import HTTPError

from harness import GUEST, wait_until

PORT = 9743


def fetch(path, port=PORT, host="127.0.0.1", **options):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(f"http://{host}:{port}{path}", **options)
    with opener.open(request, timeout=30) as answer:
        return answer.read().decode()


def is_served(path="/healthz", port=PORT, host="127.0.0.1"):
    with socket.socket(socket.AF_INET6 if "[" in host else socket.AF_INET) as probe:
        probe.settimeout(5)
        return probe.connect_ex((host.strip("[]"), port)) == 0 and fetch(path, port, host)


def is_reading(port, host):
    try:
        return fetch("/metrics", port, host)
    except HTTPError as refusal:
        with refusal:
            assert refusal.code == HTTPStatus.SERVICE_UNAVAILABLE
        return False


def scrape(port=PORT, host="127.0.0.1"):
    """The metrics, once they have caught up with all that has happened before the call."""
    asked_s = time.monotonic()
    if GUEST:  # under emulation, a burst of events can outlast the patience of one scrape
        wait_until(lambda: is_reading(port, host))
    while True:
        waited_s = time.monotonic() - asked_s
        lines = [line for line in fetch("/metrics", port, host).split("\n") if line[:1].isalpha()]
        page = {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines}
        assert len(page) == len(lines)
        if page["hookline_lag_seconds"] < waited_s:
            return page


def groups(page):
    found = (re.match(r'hookline_threads\{group="((?:[^"\\]|\\.)*)"', name) for name in page)
    return {match[1] for match in found if match}


def check_log(text):
    """Of serve --light: it has warned only that some of its figures are estimates."""
    [warning] = re.findall("warning: (.*)", text)
    assert warning.startswith("with --light, user and syscall time are estimates")
