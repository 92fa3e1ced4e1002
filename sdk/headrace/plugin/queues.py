"""Messages on their way between gRPC's threads and the worker."""

from collections import deque

# What a queued message costs beyond its bytes, so that tiny ones are bounded too.
_OVERHEAD = 200


class MessageQueue:
    """A queue that says when it holds enough bytes. Its users hold the worker's condition."""

    def __init__(self, limit: int) -> None:
        self._messages: deque[bytes] = deque()
        self._limit = limit
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._messages)

    @property
    def full(self) -> bool:
        return self._size >= self._limit

    def put(self, message: bytes) -> None:
        self._messages.append(message)
        self._size += len(message) + _OVERHEAD

    @property
    def first(self) -> bytes:
        return self._messages[0]

    def drop_first(self) -> None:
        self._size -= len(self._messages.popleft()) + _OVERHEAD

    def take_all(self) -> list[bytes]:
        messages = list(self._messages)
        self._messages.clear()
        self._size = 0
        return messages
