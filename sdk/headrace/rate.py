"""A limit on records per second."""

import math
import time


class TokenBucket:
    def __init__(self, per_second: float, burst: int = 0) -> None:
        self.burst = burst or math.ceil(per_second)
        self._per_second = per_second
        self._tokens = float(self.burst)
        self._updated = time.monotonic()

    def reserve(self, count: int) -> float:
        """Takes tokens for `count` records. Returns the seconds to wait before using them."""
        now = time.monotonic()
        earned = (now - self._updated) * self._per_second
        self._tokens = min(self._tokens + earned, self.burst) - count
        self._updated = now
        return max(0.0, -self._tokens / self._per_second)
