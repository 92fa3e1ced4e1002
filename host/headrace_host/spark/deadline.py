"""A deadline for calls that take none."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


def within[T](seconds: float, call: Callable[[], T]) -> T:
    """Raises TimeoutError, and the call then goes on without keeping the process alive."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result(seconds)
