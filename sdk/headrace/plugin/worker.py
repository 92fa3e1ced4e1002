"""The one thread on which a connector's code runs, and the waiting that all threads share."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NoReturn

TICK_SECONDS = 1.0


class Worker:
    """gRPC's threads hand work to this one, and all of them wait on the condition `changed`."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.changed = threading.Condition(self.lock)
        self.on_tick: Callable[[], None] | None = None
        self._jobs: deque[tuple[Callable[[], None], Future[None]]] = deque()
        self._next_tick = time.monotonic() + TICK_SECONDS

    def submit(self, job: Callable[[], None]) -> Future[None]:
        future: Future[None] = Future()
        with self.changed:
            self._jobs.append((job, future))
            self.changed.notify_all()
        return future

    def run_forever(self) -> NoReturn:
        while True:
            self.wait(lambda: self._jobs)
            job, future = self._jobs.popleft()
            try:
                job()
            except BaseException as error:  # even a connector's sys.exit() must reach the host
                future.set_exception(error)
            else:
                future.set_result(None)

    def wait(self, until: Callable[[], object], timeout: float = math.inf) -> bool:
        """Waits on the worker's own thread, and keeps ticking. Returns False on a timeout."""
        deadline = time.monotonic() + timeout
        while True:
            self.tick_if_due()
            with self.changed:
                if self.changed.wait_for(until, min(deadline, self._next_tick) - time.monotonic()):
                    return True
            if time.monotonic() >= deadline:
                return False

    def tick_if_due(self) -> None:
        if time.monotonic() >= self._next_tick:
            self._next_tick = time.monotonic() + TICK_SECONDS
            if self.on_tick:
                self.on_tick()

    def notify(self) -> None:
        with self.changed:
            self.changed.notify_all()
