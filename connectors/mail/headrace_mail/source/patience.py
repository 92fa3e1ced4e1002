"""IMAP seldom says whether a refusal will pass, so one that goes on counts as lasting."""

import contextlib
import time
from collections.abc import Iterator

from headrace import Fatal, Retry


class Doubt(Retry):
    """The server is there and says no, but not for how long."""


class Patience:
    """It outlasts connections."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._ends: float | None = None

    def renew(self) -> None:
        self._ends = None

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
        except Doubt as doubt:
            self._ends = self._ends or time.monotonic() + self._seconds
            if time.monotonic() > self._ends:
                raise Fatal(
                    f"{doubt}, and has for {self._seconds:g} seconds; see the server's log, and if "
                    "one message is at fault, move it out of the folder"
                ) from None
            raise
        except Retry:
            self.renew()
            raise
