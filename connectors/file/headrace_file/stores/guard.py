"""Gives each call to a file system a deadline, and turns its errors into instructions."""

import errno
import io
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from headrace import Fatal, Retry
from headrace_file.errors import is_passing
from headrace_file.location import Location
from headrace_file.stores.base import Store

_LASTING = {errno.EINVAL, errno.EPERM, errno.ENOSYS, errno.ENAMETOOLONG, errno.ENOTDIR}
_REFUSALS = re.compile(
    "AccessControlException|InvalidPathException|NotDirectoryException|Unsupported|UrlParseError"
    "|InvalidArgument|CERTIFICATE_VERIFY_FAILED|Parameter validation failed|Invalid endpoint"
)
_CLOSING_SECONDS = 2
_LOOKS = 20
"""How often an upload's progress is looked at within one timeout."""


class Guard:
    """Stands in for the store. Some drivers can wait for ever, so remote calls get a thread."""

    def __init__(self, config: Location, connect: Callable[[], Store], timeout: float | None):
        self._name, self._timeout = config.address.show(config.address.path), timeout
        self._store: Store = self._call(connect)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._store, name)
        return partial(self._call, attribute) if callable(attribute) else attribute

    def close(self) -> None:
        """Nothing depends on it, so it may fail."""
        wait([_in_background(self._store.close)], _CLOSING_SECONDS)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            if self._timeout is None:
                return function(*arguments)
            return self._with_deadline(function, arguments, self._timeout)
        except FileNotFoundError, Retry, Fatal:
            raise
        except Exception as error:
            # HDFS adds the server's stack.
            words = re.split(r"\n\tat |\\n\\tat ", str(error))[0] or type(error).__name__
            instruction = Fatal if self._is_lasting(error) else Retry
            raise instruction(f"{self._name}: {words[:1000]}") from None

    def _with_deadline(self, function: Callable[..., Any], arguments: Any, timeout: float) -> Any:
        """An upload may go on for as long as it makes progress."""
        uploads = [argument for argument in arguments if isinstance(argument, io.IOBase)]
        progress, deadline = [0] * len(uploads), time.monotonic() + timeout
        call = _in_background(partial(function, *arguments))
        while not wait([call], timeout / _LOOKS).done:
            earlier, progress = progress, [upload.tell() for upload in uploads]
            if progress != earlier:
                deadline = time.monotonic() + timeout
            elif time.monotonic() >= deadline:
                raise Retry(f'{self._name}: no answer within {timeout:g} s, the "timeout"')
        return call.result()

    def _is_lasting(self, error: Exception) -> bool:
        if self._timeout is None:
            return not (isinstance(error, OSError) and is_passing(error))
        if isinstance(error, PermissionError | NotADirectoryError | NotImplementedError):
            return True
        return getattr(error, "errno", 0) in _LASTING or bool(_REFUSALS.search(str(error)))


def _in_background(call: Callable[[], Any]) -> Future[Any]:
    """On a thread that cannot keep the process alive, as a pool's would."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)
        except BaseException as panic:  # as a driver that is written in Rust reports one
            future.set_exception(RuntimeError(str(panic)))

    threading.Thread(target=run, daemon=True).start()
    return future
