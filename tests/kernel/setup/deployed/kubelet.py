"""The DaemonSet's pod, run by a real kubelet and containerd. test_deployment.py runs this.

With no API server there is no DaemonSet, so its template is given as a static pod."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from engines import IMAGE, PODMAN, import_busybox, mount_stores
from harness import ROOT, ask, run, starter, wait_until
from scraping import check_log, fetch, is_served, scrape

PODS = Path("/etc/kubernetes/manifests")
CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
disable_apparmor = true
cni = {{bin_dir = "/usr/lib/cni"}}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{SystemdCgroup = true}}
"""
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "staticPodPath": str(PODS),
    "cgroupDriver": "systemd",
    "enableServer": False,
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
}
# Each pod gets the next address, on a link inside the guest.
NETWORK = {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.9.0.0/24"}}
HOOKLINE_ADDRESS, SHOP_ADDRESS = "10.9.0.2", "10.9.0.3"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def start_pod(name, namespace, spec, is_up):
    metadata = {"name": name, "namespace": namespace}
    write(PODS / name, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    deadline = time.monotonic() + 400
    while not is_up():
        logs = "tail -n 25 /run/kubelet.log /var/log/containers/*"
        assert time.monotonic() < deadline, run("sh", "-c", logs, status=None).stdout
        time.sleep(1)


@pytest.fixture(scope="module", autouse=True)
def node():
    """hookline's pod, and one that starts after it."""
    mount_stores()
    busybox = import_busybox()
    run(*PODMAN, "save", "-o", "/run/busybox.tar", busybox)
    Path("/run/containerd.toml").write_text(CONTAINERD.format(pause=busybox))
    write(Path("/run/kubelet.json"), KUBELET)
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": [NETWORK]}
    write(Path("/etc/cni/net.d/10-pods.conflist"), network)
    PODS.mkdir(parents=True)
    run("sh", "-c", "ip link add name node type dummy && ip address add 10.8.0.1/24 dev node")
    run("ip", "link", "set", "dev", "node", "up")
    with starter() as spawn, open("/run/kubelet.log", "w") as log:
        output = {"stdout": log, "stderr": subprocess.STDOUT}
        spawn("containerd", "-c", "/run/containerd.toml", "--log-level", "error", **output)
        wait_until(Path("/run/containerd/containerd.sock").exists)
        for archive in IMAGE, "/run/busybox.tar":
            run("ctr", "-n", "k8s.io", "image", "import", archive)
        options = "--config=/run/kubelet.json", "--hostname-override=node", "--node-ip=10.8.0.1"
        spawn(os.environ["KUBELET"], *options, **output)
        shipped = yaml.safe_load((ROOT / "packaging/kubernetes/daemonset.yaml").read_text())
        spec = shipped["spec"]["template"]["spec"]
        start_pod("hookline", "monitoring", spec, lambda: is_served(host=HOOKLINE_ADDRESS))
        web = {"name": "web", "image": busybox, "command": ["httpd", "-f", "-p", "80", "-h", "/"]}
        web["imagePullPolicy"] = "Never"
        start_pod("shop", "prod", {"containers": [web]}, shop_is_up)
        yield


def shop_is_up():
    return is_served("/index.html", 80, SHOP_ADDRESS)


def test_metrics_have_the_names_of_kubernetes():
    labels = 'group="prod/shop-node/web",namespace="prod",pod="shop-node",container="web"'
    wait_until(lambda: f"hookline_threads{{{labels}}}" in scrape(host=HOOKLINE_ADDRESS))
    before = scrape(host=HOOKLINE_ADDRESS)
    for _ in range(5):
        fetch("/index.html", 80, SHOP_ADDRESS)
    endpoint = 'namespace="prod",container="web",service="httpd",endpoint="GET /index.html"'
    page = scrape(host=HOOKLINE_ADDRESS)
    for name in [
        f"hookline_request_seconds_count{{{labels}}}",
        f"hookline_endpoint_seconds_count{{{endpoint}}}",
    ]:
        assert page[name] - before.get(name, 0) == 5, name
    assert page['hookline_threads{group="[unnamed]"}'] == 2  # the pods' pause containers
    assert page['hookline_threads{group="/system.slice/job.service"}'] > 0


def test_the_pod_has_three_capabilities_and_nothing_to_warn_of():
    status = Path(f"/proc/{run('pgrep', '-x', 'hookline').stdout.strip()}/status").read_text()
    fields = dict(re.findall(r"^(\w+):\s*(\S+)", status, re.M))
    assert int(fields["CapBnd"], 16).bit_count() == 3 and fields["Seccomp"] == "2"
    [log] = Path("/var/log/containers").glob("hookline-node_*")
    check_log(log.read_text())


@pytest.mark.parametrize(
    "name, programs", [("prod/shop-node/web", ["httpd"]), ("prod/shop-node", ["httpd", "sleep"])]
)
def test_those_names_are_targets(name, programs):
    processes = ask("report", "--container", name, "-d", "0.2")["processes"]
    assert sorted(row["comm"] for row in processes) == programs
