"""The source, which leaves the requests to the reader that its settings call for."""

from collections.abc import Iterator

from headrace.cdc import ChangeSource, Event, Start
from headrace.http.client import Client
from headrace.http.polling import read_ahead
from headrace.http.tokens import logged_in
from headrace_http.probe import probe
from headrace_http.source.action import ActionReader
from headrace_http.source.config import HttpSourceConfig
from headrace_http.source.listing import ListReader
from headrace_http.source.reader import Reader
from headrace_http.source.responses import ResponseReader


class HttpSource(ChangeSource[HttpSourceConfig]):
    _client: Client | None = None
    _reader: Reader

    def configure(self, config: HttpSourceConfig) -> None:
        kind = ListReader if config.records_path else ResponseReader
        self._reader = (ActionReader if config.action else kind)(config, self.context.state_dir)
        self._probes = config.validate_connection

    def connect(self) -> str:
        self._client = self._reader.client = logged_in(self.config.url, self.config)
        if self._probes:
            probe(self._client, self._reader.url)
            self._probes = False
        return self._reader.history()

    def begin(self, start: Start) -> bytes:
        return self._reader.begin()

    def adopt(self, position: bytes) -> tuple[bytes, bool] | None:
        return (position, True) if self._reader.adopts(position) else None

    def stream(self, token: bytes) -> Iterator[Event]:
        client = self._reader.client
        return read_ahead(self._reader.events(token), lambda: client.received, lambda: self.timeout)

    def confirm(self, token: bytes) -> None:
        self._reader.confirm(token)

    def disconnect(self) -> None:
        if self._client:
            self._client.close()
