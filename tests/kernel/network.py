"""A network namespace for a test, so that it sees no traffic but its own."""

import ctypes
import os
from contextlib import contextmanager

from harness import run

CLONE_NEWNET = 0x40000000


@contextmanager
def own_network():
    """Moves this thread, and so all that it starts, into a new namespace with only loopback."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as usual:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            run("ip", "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(usual.fileno(), CLONE_NEWNET) == 0
