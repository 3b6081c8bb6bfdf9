"""What the benchmarks share. Each module has measure(bench), and runs in a scratch folder."""

import json
import os
import re
import signal
import socket
import statistics
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Optional, Sequence

Argv = Sequence[object]
CPUS = sorted(os.sched_getaffinity(0))
TRACER_CPU, LOAD_CPU = CPUS[0], CPUS[-1]


@dataclass
class Sample:
    """One figure per round. Sides are compared round by round, so that drift cancels."""

    values: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __sub__(self, other: "Sample") -> "Sample":
        return Sample([mine - theirs for mine, theirs in zip(self.values, other.values)])

    def __truediv__(self, other: "Sample") -> "Sample":
        return Sample([mine / theirs for mine, theirs in zip(self.values, other.values)])

    def scaled(self, factor: float) -> "Sample":
        return Sample([value * factor for value in self.values])


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def show(
    name: str,
    figure: Sample | float,
    unit: str = "",
    at_most: Optional[float] = None,
    at_least: Optional[float] = None,
) -> None:
    """Prints the median, the middle half of the rounds, and whether a target is met."""
    sample = figure if isinstance(figure, Sample) else Sample([figure])
    line = f"{name:<58} {number(sample.median):>11} {unit:<9}"
    if len(sample.values) > 1:
        low, _, high = statistics.quantiles(sample.values, method="inclusive")
        line += f" ({number(low)} to {number(high)})"
    if at_most is not None:
        line += f"  target <= {at_most:.3g}: {'met' if sample.median <= at_most else 'MISSED'}"
    if at_least is not None:
        line += f"  target >= {at_least:.3g}: {'met' if sample.median >= at_least else 'MISSED'}"
    print(line.rstrip(), flush=True)


def words(argv: Argv) -> list[str]:
    return [str(word) for word in argv]


def on_cpu(cpu: int, argv: Argv) -> Argv:
    return ["taskset", "-c", cpu, *argv]


def output(argv: Argv) -> str:
    return subprocess.run(words(argv), check=True, capture_output=True, text=True).stdout


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    peak_mb: float


def timed(argv: Argv) -> Usage:
    """Runs a command to its end, with its output thrown away."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    # Linux would count this interpreter's memory in the peak of a child of its own.
    subprocess.run(
        words(["/usr/bin/time", "-o", "usage", "-f", "%U %S %M", *argv]),
        check=True,
        stdout=quiet,
        stderr=quiet,
    )
    wall_s = time.perf_counter() - start
    user_s, system_s, peak_kb = map(float, Path("usage").read_text().split())
    return Usage(wall_s, user_s + system_s, peak_kb / 1000)


def cpu_ns(pid: int) -> int:
    """The CPU time so far of a process's live threads."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def private_mb(pid: int) -> float:
    """Resident memory without the rings, which are the one large shared mapping."""
    resident_kb = 0
    for mapping in re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text()):
        if "bpf-map" not in mapping:
            resident_kb += int(re.findall(r"\nRss: +(\d+)", mapping)[0])
    return resident_kb / 1000


def wait_until_settled(process: "subprocess.Popen[bytes]") -> None:
    """Peers have no common sign of being attached, but each then stops using the CPU."""
    before = -(10**9)
    for _ in range(100):
        time.sleep(0.15)
        if process.poll() is not None:
            raise RuntimeError(f"{process.args!r} ended early: {Path('stderr').read_text()}")
        now = cpu_ns(process.pid)
        if now - before < 3_000_000:
            return
        before = now


@contextmanager
def running(argv: Optional[Argv]) -> Iterator[int]:
    """Keeps a tracer or server running and gives its pid. None runs nothing: the baseline."""
    if argv is None:
        yield 0
        return
    with open("stdout", "wb") as out, open("stderr", "wb") as errors:
        process = subprocess.Popen(words(argv), stdout=out, stderr=errors)
    try:
        wait_until_settled(process)
        yield process.pid
    finally:
        while process.poll() is None:  # bpftrace now and then misses the first
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def nginx_command(port: int) -> Argv:
    """One process that serves /index.html from the present folder."""
    folders = "".join(
        f"{kind}_temp_path temp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    Path("index.html").write_text("x" * 612)  # as long as nginx's own
    Path("nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
        http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port}; root .; }} }}"""
    )
    return ["nginx", "-p", os.getcwd(), "-e", "stderr", "-c", "nginx.conf"]


class Load:
    """bench/load.c, pinned to one CPU and waiting to be told what to do."""

    def __init__(self, program: Path) -> None:
        pipe = subprocess.PIPE
        argv = words(on_cpu(LOAD_CPU, [program]))
        self.process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, text=True)
        self.pid = self.process.pid

    def __enter__(self) -> "Load":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def time_ns(self, operation: str, count: int) -> float:
        """The mean time of one operation."""
        assert self.process.stdin and self.process.stdout
        print(operation, count, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())

    def time_under(self, tracer: Optional[Argv], operation: str, count: int) -> float:
        """The same after a warm-up, with a tracer running on another CPU."""
        with running(tracer and on_cpu(TRACER_CPU, tracer)):
            self.time_ns(operation, count // 10)
            return self.time_ns(operation, count)


@dataclass
class Bench:
    build: Path
    rounds: int
    peer: Optional[Path]  # an earlier hookline

    @property
    def hookline(self) -> Path:
        return self.build / "hookline"

    def load(self) -> Load:
        return Load(self.build / "bench" / "load")

    def ask(self, *argv: object) -> Any:
        """hookline's JSON answer."""
        return json.loads(output([self.hookline, argv[0], "--json", *argv[1:]]))

    def interleave(self, sides: Mapping[str, Callable[[], float]]) -> dict[str, Sample]:
        """Gives each side a turn in each round, in an order that rotates."""
        samples = {name: Sample([]) for name in sides}
        names = list(sides)
        for turn in range(self.rounds):
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                samples[name].values.append(sides[name]())
        return samples

    def added_ns(
        self, load: Load, tracers: Mapping[str, Argv], operation: str, count: int
    ) -> dict[str, Sample]:
        """The time that each tracer adds to one operation."""

        def side(tracer: Optional[Argv]) -> Callable[[], float]:
            return lambda: load.time_under(tracer, operation, count)

        sides = {"": side(None), **{name: side(argv) for name, argv in tracers.items()}}
        samples = self.interleave(sides)
        baseline = samples.pop("")
        show(f"{operation}, untraced", baseline, "ns")
        added = {name: sample - baseline for name, sample in samples.items()}
        for name, sample in added.items():
            show(f"added by {name}", sample, "ns")
        return added
