"""What the readers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from headrace.cdc import Event
from headrace.http.client import Client
from headrace.http.response import Response
from headrace.http.urls import below, with_query
from headrace.record import COLLECTION, Metadata
from headrace_http.source.config import HttpSourceConfig


class Reader(ABC):
    """It outlasts a reconnect. `events` runs on a thread of its own."""

    client: Client

    def __init__(self, config: HttpSourceConfig, folder: Path) -> None:
        self.config, self.folder = config, folder
        url = below(config.url, config.action) if config.action else config.url
        self.url = with_query(url, config.params)
        collection = config.collection or config.stream
        self.metadata = Metadata({COLLECTION: collection} if collection else {})

    @abstractmethod
    def history(self) -> str:
        """Names what the tokens are about."""

    def begin(self) -> bytes:
        return b""

    def adopts(self, position: bytes) -> bool:
        """Whether a position of Conduit's connector serves as a token."""
        return False

    @abstractmethod
    def events(self, token: bytes) -> Iterator[Event]: ...

    def confirm(self, token: bytes) -> None:  # noqa: B027
        """All up to this token is durable downstream."""

    def ask(self, url: str, body: bytes | None = None) -> Response:
        """The settings' body goes only to their own server."""
        if self.config.body and self.client.is_home(url):
            body = self.config.body.encode()
        headers = {"content-type": "application/json"} if body else {}
        if self.config.action or self.config.records_path:
            headers["accept"] = "application/json"
        return self.client.request(self.config.method, url, headers=headers, body=body)
