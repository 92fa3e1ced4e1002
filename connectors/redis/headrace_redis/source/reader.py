"""What the readers of all modes share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from headrace.cdc import ChangeSource, Event, Start
from headrace_redis.config import RedisSourceConfig
from headrace_redis.link import Link, connect


class Reader(ABC):
    """It outlasts reconnects. Its methods are those of ChangeSource."""

    usual_start: ClassVar[Start] = "NEWEST"
    link: Link

    def __init__(self, source: ChangeSource[RedisSourceConfig]) -> None:
        self.source, self.config = source, source.config
        self._links: list[Link] = []

    def connect(self) -> None:
        self.link = self.new_link()

    def new_link(self) -> Link:
        self._links.append(link := connect(self.config))
        link.most_bytes = max(link.most_bytes, 4 * self.config.max_record_bytes)
        return link

    def disconnect(self) -> None:
        while self._links:
            self._links.pop().close()

    @abstractmethod
    def begin(self, start: Start) -> bytes: ...

    @abstractmethod
    def stream(self, token: bytes) -> Iterator[Event]: ...

    def adopt(self, position: bytes) -> bytes | None:
        """The token for a position of Conduit's connector."""
        return None

    def confirm(self, token: bytes) -> None:  # noqa: B027
        """For a reader that holds something until it is acked."""

    def keep_alive(self) -> None:  # noqa: B027
        """For a reader that must listen while the pipeline takes no records."""


def batch_tokens(count: int, token: bytes, following: bytes) -> list[bytes]:
    """For a batch that is settled as a whole: only its last record moves the position past it."""
    return [token] * (count - 1) + [following]
