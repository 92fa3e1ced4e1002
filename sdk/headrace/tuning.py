"""Suits the interpreter to a process that moves batches while gRPC's threads carry them."""

import ctypes
import gc
import sys

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_process() -> None:
    """Call before starting threads."""
    # A message passes through several threads, and each would wait 5 ms for a busy one.
    sys.setswitchinterval(0.001)
    # Batches are many short-lived objects without cycles. Some drivers do need the collector.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # Left alone, each thread keeps a heap as large as the most that it ever held.
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 2**23)
        mallopt(_M_TRIM_THRESHOLD, 2**23)
