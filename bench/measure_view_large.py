"""A trace ten times too large for a page must still open."""

from measure_view import record, show_page
from rig import Bench, show, timed


def measure(bench: Bench) -> None:
    usage = timed([bench.hookline, "view", record(bench, 100_000_000, 300_000)])
    show("writing the page", usage.wall_s, "s")
    show("memory of view", usage.peak_mb, "MB")
    show_page(1, first_picture_s=None, frame_ms=None)
