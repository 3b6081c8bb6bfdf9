"""Peak memory where things have ended: short threads, names of requests, intervals."""

from rig import Argv, Bench, output, show, timed

LIMIT_MB = 150


def crowd(bench: Bench, kind: str, count: int) -> Argv:
    """It starts at once, and ends when it is done."""
    return ["--", "sh", "-c", f"{bench.build / 'bench' / 'crowd'} {kind} {count} </dev/null"]


def measure(bench: Bench) -> None:
    def peak(name: str, *argv: object) -> None:
        show(name, timed([bench.hookline, *argv]).peak_mb, "MB", at_most=LIMIT_MB)

    threads = crowd(bench, "short-threads", 100_000)
    peak("100,000 short threads: live why, rings included", "why", *threads)
    output([bench.hookline, "record", *threads])
    peak("100,000 short threads: view", "view", "trace.hlt")
    peak("100,000 short threads: report --json", "report", "--json", "trace.hlt")
    peak("the same in intervals of 1 ms", "report", "--json", "--interval", "1ms", "trace.hlt")
    output([bench.hookline, "record", *crowd(bench, "request-names", 200_000)])
    peak("200,000 request names: path", "path", "trace.hlt")
    peak("200,000 request names: path --slowest 5", "path", "--slowest", 5, "trace.hlt")
