"""model_server.py PORT LIBRARY FAULT: streams tokens through Tokio. FAULT is mutex, gil or none."""

import ctypes
import random
import sys
import threading
import time

port, library, fault = sys.argv[1:]
dice = random.Random(1)
step_times = [dice.random() for _ in range(500_000)]


@ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_uint32)
def sample_token(previous):
    return (previous * 31 + 7) % 50_000


def summarise_step_times():
    """One call of sorted keeps the interpreter from start to end."""
    ordered = sorted(step_times if fault == "gil" else step_times[-1000:])
    return ordered[len(ordered) * 99 // 100]


def export_metrics():
    while True:
        time.sleep(0.15)
        summarise_step_times()


threading.Thread(target=export_metrics, daemon=True).start()
ctypes.CDLL(library).serve(
    ctypes.c_uint16(int(port)), sample_token, ctypes.c_bool(fault == "mutex")
)
