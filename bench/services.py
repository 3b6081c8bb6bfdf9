"""Real servers in C, Python, Java, Node and Go, which call one another, and their clients."""

import os
from pathlib import Path

from rig import Argv, free_port, nginx_command, output

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "tests/workloads"


def servers_and_clients(duration_s: float) -> tuple[dict[str, Argv], list[Argv]]:
    """Builds them in the present folder, and gives their commands."""
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    for name in "load", "prices":
        output(["go", "build", WORKLOADS / "services" / f"{name}.go"])
    output(["javac", "-d", ".", WORKLOADS / "runtime_incidents/Travel.java"])
    key = "-newkey rsa:2048 -keyout key.pem -out cert.pem -subj /CN=localhost".split()
    output(["openssl", "req", "-x509", "-nodes", *key])
    nginx, flask, aiohttp, java, node, go = (free_port() for _ in range(6))
    shop = ["--pythonpath", ROOT / "examples/shop", "app:app"]
    servers: dict[str, Argv] = {
        "redis": ["redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", ""],
        "nginx": nginx_command(nginx),
        "flask": ["gunicorn", "--threads", 4, "--bind", f"127.0.0.1:{flask}", *shop],
        "aiohttp": ["/usr/bin/python3", WORKLOADS / "services/tokens.py", aiohttp],
        "java": ["java", "-cp", ".", "Travel", java, True],
        "node": ["node", WORKLOADS / "services/peer.cjs", node, 5],
        "go": ["./prices", go, free_port(), node],
    }
    rates = {
        nginx: ["/index.html=50", "/missing=1"],
        flask: ["/items/7=5"],
        aiohttp: ["/chat=1", "/ping=5"],
        java: ["/fare=5", "/ticket=5"],
        go: ["/ping=20", "/narrow=5"],
    }
    clients: list[Argv] = [
        ["./load", "-seconds", duration_s, f"http://127.0.0.1:{port}", *paths]
        for port, paths in rates.items()
    ]
    return servers, clients
