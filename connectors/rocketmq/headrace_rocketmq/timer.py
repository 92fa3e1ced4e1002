"""Work that is due at intervals."""

import math
import time


class Timer:
    """It is due at once, and from then on after each interval."""

    def __init__(self, milliseconds: int) -> None:
        self._seconds, self._due_at = milliseconds / 1000, -math.inf

    def take(self) -> bool:
        """Whether it is due. If so, the next interval begins."""
        now = time.monotonic()
        if is_due := now >= self._due_at:
            self._due_at = now + self._seconds
        return is_due
