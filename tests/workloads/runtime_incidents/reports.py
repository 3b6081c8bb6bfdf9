"""A Flask service. MENDED in the environment mends both of its faults."""

import functools
import gc
import os

from flask import Flask

app = Flask(__name__)
IS_MENDED = "MENDED" in os.environ


class Invoice:
    # The cache is keyed by self, so without a bound it keeps every invoice.
    @functools.lru_cache(maxsize=4 if IS_MENDED else None)
    def render_pdf(self):
        return b"%PDF" * 64_000


@app.get("/invoice")
def invoice():
    return {"bytes": len(Invoice().render_pdf())}


class Place:
    def __init__(self, number):
        self.names = [number]


def tidy_after_export():
    """A full collection walks the whole gazetteer, unless that was frozen."""
    gc.collect()


@app.get("/export")
def export():
    rows = [place.names for place in gazetteer[:100]]
    tidy_after_export()
    return rows


@app.get("/place")
def place():
    return gazetteer[7].names


gazetteer = [Place(number) for number in range(int(os.environ.get("PLACES", 0)))]
if IS_MENDED:
    gc.freeze()
