"""serve, and what is shipped with it."""

import contextlib
import json
import re
import shlex
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.parse
from pathlib import Path

import pytest
import yaml
from harness import GUEST, HOOKLINE, ROOT, hookline, run, thorough_in, wait_until, workload
from networks import own_network
from scraping import PORT, fetch, groups, scrape
from timeline import start_attached

SERVICE = workload("service")
PACKAGING = ROOT / "packaging"
ALERTS = PACKAGING / "prometheus/alerts.yml"
# Runs each line that it is given, and answers with an empty one.
SHELL = ["sh", "-c", 'while read -r line; do eval "$line"; echo; done']


@pytest.fixture(autouse=True)
def network():
    with own_network():
        yield


class Served:
    """A shell that serve watches."""

    def __init__(self, spawn, *options):
        self.shell = spawn(*SHELL, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.server = start_attached(spawn, "serve", "-p", self.shell.pid, *options)

    def run(self, line):
        print(line, file=self.shell.stdin, flush=True)
        self.shell.stdout.readline()


def test_the_metrics_count_what_the_target_did(spawn):
    served = Served(spawn)
    with socket.create_server(("127.0.0.1", 7003), backlog=100):
        served.run(f"{SERVICE} requests=50 nap_us=3000 port=7003")
    served.run("cd /no/such/folder 2>&-")
    page = scrape()
    group = '{group="service"'
    for name, value in {
        f"hookline_request_seconds_count{group}}}": 50,
        f'hookline_request_seconds_bucket{group},le="0.0025"}}': 0,
        f'hookline_request_seconds_bucket{group},le="+Inf"}}': 50,
        f"hookline_execs_total{group}}}": 1,
        f"hookline_threads{group}}}": 0,
        f'hookline_socket_bytes_total{group},direction="sent"}}': 250,
        'hookline_syscall_seconds_count{syscall="clock_nanosleep"}': 50,
        'hookline_syscall_errors_total{syscall="chdir"}': 1,
        'hookline_lost_events_total{cause="full_ring"}': 0,
    }.items():
        assert page[name] == value, name
    assert page[f'hookline_blocked_seconds_total{group},reason="sleep"}}'] >= 0.14
    assert wait_until(lambda: scrape()[f"hookline_tcp_connection_seconds_count{group}}}"] == 50)
    # A sleeper's time grows while it sleeps.
    waiting = 'hookline_blocked_seconds_total{group="sh",reason="pipe"}'
    assert scrape()[waiting] > page[waiting]
    served.shell.stdin.close()
    assert served.server.wait() == 0


def test_promtool_accepts_them_and_the_manual_has_each(spawn):
    served = Served(spawn)
    served.run(r"""(printf 'a"\\\n\377\033{' >/proc/self/comm; cd /)""")
    assert r"a\"\\\\x0a\\xff\\x1b{" in groups(scrape())
    text = fetch("/metrics")
    run("promtool", "check", "metrics", input=text)
    exported = set(re.findall(r"^# TYPE (\S+)", text, re.MULTILINE))
    exported.add("hookline_estimated_kernel_seconds_total")  # only with --light
    manual = (ROOT / "docs/serve.md").read_text()
    assert exported == set(re.findall(r"^\| `((?:hookline|process)_\w+)`", manual, re.MULTILINE))
    for shipped in [ALERTS, PACKAGING / "grafana/dashboard.json"]:
        used = re.findall(r"(hookline_\w+?)(?:_count|_sum|_bucket)?\b", shipped.read_text())
        assert used and set(used) <= exported


def test_light_has_requests_and_no_series_that_it_cannot_know(spawn):
    served = Served(spawn, "--light")
    served.run(f"redis-server --bind 127.0.0.1 --port {PORT + 1} --save '' >/dev/null &")
    served.run(f"until redis-cli -p {PORT + 1} ping >/dev/null 2>&1; do sleep 0.01; done")
    served.run(f"redis-cli -p {PORT + 1} -r 50 get a >/dev/null; kill $!; wait")
    page = scrape()
    labels = '{service="redis-server",endpoint="GET"}'
    assert page["hookline_endpoint_seconds_count" + labels] == 50
    assert page["hookline_endpoint_followed_total" + labels] == 50
    running_s = page['hookline_thread_seconds_total{group="redis-server",state="running"}']
    assert running_s >= page['hookline_estimated_kernel_seconds_total{group="redis-server"}']
    unknown = 'state="user"', 'state="syscall"', "syscall_", "syscalls_", "faults_", "socket_bytes"
    assert not [name for name in page for part in unknown if part in name]


def test_labels_are_bounded_and_expire(spawn):
    served = Served(spawn, "--max-groups", 4, "--forget", "1s", "--collect", "sched")
    rename = "(printf {} >/proc/self/comm; cd /)"
    served.run("; ".join(rename.format(f"name{number}") for number in range(20)))
    page = scrape()
    assert len(groups(page)) <= 5 and "name19" not in groups(page)
    assert page['hookline_thread_seconds_total{group="[other]",state="running"}'] > 0
    assert not [name for name in page if "syscall_seconds" in name or "tcp_" in name]
    wait_until(lambda: groups(scrape()) == {"sh", "[other]"})
    served.run("(printf late >/proc/self/comm; while :; do sleep 1; done) & late=$!")
    try:
        wait_until(lambda: "late" in groups(scrape()))
    finally:
        served.run("kill $late")


def test_lost_events_are_counted(spawn):
    served = Served(spawn, "--ring-size", "128K")
    served.server.send_signal(signal.SIGSTOP)
    served.run(f"{SERVICE} requests=100 writes=1000 steps=0")
    served.server.send_signal(signal.SIGCONT)
    served.run("true")
    lost = 'hookline_lost_events_total{cause="full_ring"}'
    wait_until(lambda: scrape()[lost] > 150_000)


def test_more_idle_clients_than_it_holds_do_not_keep_a_scrape_out(spawn):
    Served(spawn)
    with contextlib.ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(("127.0.0.1", PORT))) for _ in range(400)
        ]
        idle[-1].send(b"GET /healthz HTTP/1.0\r\n")
        assert "sh" in groups(scrape())
        # The scrape did not wait for a timeout: that would have closed this one too.
        idle[-1].send(b"\r\n")
        assert idle[-1].makefile().read().endswith("ok\n") and idle[0].recv(1) == b""


def test_it_listens_on_loopback_only_and_idle_clients_hold_nobody_up(spawn):
    Served(spawn, "--by", "thread")
    assert run("ss", "-Hltn").stdout.split()[3::5] == [f"127.0.0.1:{PORT}"]
    with socket.create_connection(("127.0.0.1", PORT)) as unfinished:
        unfinished.send(b"GET /metr")
        assert fetch("/healthz") == "ok\n" and "sh" in groups(scrape())
    for path, options, status in [("/other", {}, 404), ("/metrics", {"data": b"x"}, 405)]:
        with pytest.raises(urllib.error.HTTPError, match=str(status)):
            fetch(path, **options)
    assert "in use" in hookline("serve", "--", "true", status=125).stderr
    assert "http://[::1]:" in hookline("serve", "--listen", "[::1]:0", "--", "true").stderr


def test_every_address_means_ipv4_and_ipv6_whatever_the_machine_prefers(spawn):
    run("sysctl", "net.ipv6.bindv6only=1")  # of this test's own network
    Served(spawn, "--listen", f"[::]:{PORT}")
    assert fetch("/healthz") == fetch("/healthz", host="[::1]") == "ok\n"


def test_waiting_for_an_idle_cpu_is_no_contention(spawn):
    """A thread that naps waits only for its CPU to wake. Two that spin wait for each other."""

    def queued_and_contended(page, group):
        queued = page[f'hookline_thread_seconds_total{{group="{group}",state="runqueue"}}']
        return queued, page[f'hookline_contended_seconds_total{{group="{group}"}}']

    served = Served(spawn, "--light")
    served.run(f"{SERVICE} requests=2000 steps=0 nap_us=50 >/dev/null")
    spin = "taskset -c 0 timeout 0.3 sha1sum /dev/zero"
    served.run(f"{spin} & {spin}; wait")
    page = scrape()
    queued, contended = queued_and_contended(page, "service")
    assert contended < queued / 2
    queued, contended = queued_and_contended(page, "sha1sum")
    assert 0.2 < 0.95 * queued < contended <= queued


@pytest.mark.parametrize(
    "argv, says",
    [
        (["--listen", "70000"], "needs a port"),
        (["--listen", ":9743"], "0.0.0.0:9743 for everyone"),
        (["--listen", "::1"], "[::1]:9743"),
        (["--collect", "tcp,sys"], "cannot collect 'sys'"),
        (["--by", "pod"], "process, thread, cgroup or container"),
        (["--max-groups", "100000"], "at most"),
    ],
)
def test_wrong_usage_is_explained(argv, says):
    assert says in hookline("serve", *argv, "--", "true", status=2).stderr


def test_other_commands_do_not_load_the_http_library():
    assert "microhttpd" not in run("ldd", HOOKLINE).stdout


def query(expression):
    try:
        path = "/api/v1/query?" + urllib.parse.urlencode({"query": expression})
        return json.loads(fetch(path, 9090))["data"]["result"]
    except urllib.error.HTTPError as error:
        assert error.code == 503, error.read()
    except urllib.error.URLError:
        pass
    return []


def query_values(expression):
    return [float(row["value"][1]) for row in query(expression)]


@pytest.mark.slow
def test_prometheus_scrapes_two_and_alerts_on_the_one_that_stalls(spawn):
    targets = [f"127.0.0.1:{port}" for port in (PORT, PORT + 1)]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "500ms"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "hookline", "static_configs": [{"targets": targets}]}],
    }
    Path("config.yml").write_text(json.dumps(config))
    spawn("prometheus", "--config.file=config.yml", "--web.listen-address=127.0.0.1:9090",
          "--storage.tsdb.path=data", "--log.level=error")  # fmt: skip
    healthy, stalling = [Served(spawn, "--listen", target) for target in targets]
    healthy.run(f"{SERVICE} requests=100")
    stalling.run(f"{SERVICE} requests=200")
    requests = 'sum(hookline_request_seconds_count{group="service"})'
    wait_until(lambda: time.sleep(0.2) or query_values(requests) == [300])
    time.sleep(0.6)  # the rules' next step sees the state before the stall
    firing = 'ALERTS{alertname="HooklineRequestStall", alertstate="firing"}'
    assert not query(firing)
    healthy.run(f"{SERVICE} requests=10")
    stalling.run(f"{SERVICE} requests=10 stall_every=10 stall_ms=600")
    wait_until(lambda: time.sleep(0.2) or query_values(requests) == [320] and query(firing))
    assert [(row["metric"]["instance"], row["metric"]["group"]) for row in query(firing)] == [
        (targets[1], "service")
    ]
    for panel in json.loads((PACKAGING / "grafana/dashboard.json").read_text())["panels"]:
        expression = panel["targets"][0]["expr"].replace("$__rate_interval", "1m")
        rows = query(re.sub(r"\$(instance|namespace|group|service)", ".*", expression))
        assert rows or panel["title"].startswith("Disk"), panel["title"]


def unit_command():
    """The unit's command, with the privileges that systemd would give it."""
    unit = dict(
        re.findall(
            r"^(\w+)=(.*)$", (PACKAGING / "systemd/hookline-serve.service").read_text(), re.M
        )
    )
    options = shlex.split(unit["Environment"])[0].removeprefix("OPTIONS=")
    caps = ",".join("+" + cap[4:].lower() for cap in unit["AmbientCapabilities"].split())
    copy = shutil.copy(HOOKLINE, "/run/hookline-serve")
    user = ["--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs"]
    words = unit["ExecStart"].replace("$OPTIONS", options).split()[1:]
    memory = "prlimit", f"--memlock={unit['LimitMEMLOCK'].replace('infinity', 'unlimited')}"
    return [*memory, "setpriv", *user, f"--inh-caps={caps}", f"--ambient-caps={caps}", copy, *words]


def daemonset_command():
    pod = yaml.safe_load((PACKAGING / "kubernetes/daemonset.yaml").read_text())["spec"]["template"]
    assert pod["metadata"]["annotations"]["prometheus.io/port"] == str(PORT)
    return [HOOKLINE, *pod["spec"]["containers"][0]["args"]]


@thorough_in("6.1")
@pytest.mark.guest("6.1", "6.12")
@pytest.mark.parametrize(
    "command, label",
    [(unit_command, "dd"), pytest.param(daemonset_command, "/pod", marks=pytest.mark.thorough)],
)
def test_the_shipped_commands_watch_the_whole_machine(spawn, command, label):
    server = spawn(*command(), stderr=subprocess.PIPE)
    assert "serving" in server.stderr.readline()
    Path("/sys/fs/cgroup/pod").mkdir(exist_ok=True)
    reader = "dd if=/dev/vda of=/dev/null bs=4k count=20 iflag=direct"
    run("sh", "-c", f"echo $$ >/sys/fs/cgroup/pod/cgroup.procs; sleep 0.5; {reader}")
    page = scrape()
    assert page['hookline_disk_request_seconds_count{disk="vda",operation="read"}'] == 20
    assert page[f'hookline_execs_total{{group="{label}"}}'] >= 1 and "[kernel]" in groups(page)
    assert page['hookline_collecting{collector="requests"}'] == (GUEST != "5.10")
    assert fetch("/healthz") == "ok\n"
    server.terminate()
    assert server.wait() == 0
