"""Spoils valid input, for the tests that a parser answers with its own error.

`pytest -k damaged --hypothesis-profile=thorough` runs them with many more examples.
"""

import contextlib
import random
import time
import tracemalloc

from hypothesis import settings
from hypothesis import strategies as st

# Each example is spoiled in many ways, since making one takes longer than parsing it.
briefly = settings(max_examples=settings().max_examples // 4)
chances = st.integers(0, 2**32).map(random.Random)

_EDGES = [bytes([byte]) for byte in b"\x00\x01\x7f\x80\x8b\x8f\xc0\xdd\xff"]
_EDGES += [b"\x7f\xff\xff\xff", b"\xff" * 4, bytes(4)]


def cuts(data, chance, count=8):
    return [data[: chance.randrange(len(data))] for _ in range(count if data else 0)]


def mutations(data, chance, count=24, pieces=_EDGES):
    """Bytes or text, each time with one to three stretches changed, dropped or repeated."""
    for _ in range(count):
        spoiled = data
        for _ in range(chance.choice([1, 1, 2, 3])):
            at, other = (chance.randint(0, len(spoiled)) for _ in range(2))
            choices = [data[:0], chance.choice(pieces), spoiled[other : other + 4]]
            if isinstance(data, bytes):
                nearby = sum(spoiled[at : at + 1]) + chance.randint(-4, 4)
                choices += [bytes([nearby % 256]), chance.randbytes(1)]
            piece = chance.choice(choices)
            spoiled = (
                spoiled[:at] + piece + spoiled[at + chance.choice([0, *[len(piece) or 1] * 2]) :]
            )
        yield spoiled


@contextlib.contextmanager
def within_bounds(seconds=2, megabytes=16):
    """Time is the thread's own, so that a busy machine does not fail the test."""
    started = time.thread_time()
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()
    assert time.thread_time() - started < seconds
