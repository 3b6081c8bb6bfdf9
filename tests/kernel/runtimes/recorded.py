"""The stacks in a recording, frame by frame."""

from harness import run, workload

WAIT, SAMPLE = "1", "4"


def stacks(cause=None):
    """The user stacks of trace.hlt, as lists of (object, function, file, line)."""
    lines = run(workload("list_stacks"), "trace.hlt").stdout.splitlines()
    rows = [line.split("\t") for line in lines]
    return [[text.split("|") for text in row[1:]] for row in rows if cause in (None, row[0])]
