"""Growing pauses between attempts."""

import random


class Backoff:
    """Delays in seconds that double up to a ceiling, varied so that replicas fall out of step."""

    def __init__(self, first: float = 0.1, longest: float = 30.0) -> None:
        self._first = self._next = first
        self._longest = longest

    def next(self) -> float:
        delay, self._next = self._next, min(self._next * 2, self._longest)
        return delay * random.uniform(0.75, 1)

    def reset(self) -> None:
        self._next = self._first
