"""Picks the source or destination that suits the settings, and imports no other."""

from collections.abc import Sequence
from pathlib import Path

from headrace import Batch, ConfigError, Destination, Record, Retry, Source
from headrace.cdc.bookmark import Bookmark
from headrace_file.config import FileDestinationConfig, FileSourceConfig
from headrace_file.destination import FileDestination
from headrace_file.errors import translating_errors
from headrace_file.formats import compression
from headrace_file.source import FileSource


class AnySource(Source[FileSourceConfig]):
    """One local text file is followed line by line. Anything else is watched, file by file."""

    _chosen: Source[FileSourceConfig] | None = None

    def on_created(self) -> None:
        Bookmark(self.context).delete()

    def open(self, position: bytes | None) -> None:
        if not self._chosen or isinstance(self._chosen, FileSource):
            self._chosen = None
            with translating_errors(self.config.path):
                self._chosen = self._choose(position)
        source = self._chosen
        source.config, source.context, source.outlet = self.config, self.context, self.outlet
        source.open(position)

    def read(self, limit: int, timeout: float) -> Sequence[Record]:
        assert self._chosen
        if isinstance(self._chosen, FileSource) and self._chosen.awaits_a_folder():
            raise Retry(f"{self.config.path} has turned out to be a folder", after=0)
        return self._chosen.read(limit, timeout)

    def ack(self, positions: Sequence[bytes]) -> None:
        if self._chosen:
            self._chosen.ack(positions)

    def tick(self) -> None:
        if self._chosen:
            self._chosen.tick()

    def teardown(self) -> None:
        if self._chosen:
            self._chosen.teardown()

    def _choose(self, position: bytes | None) -> Source[FileSourceConfig]:
        unused = list(self.config.given_for_watching())
        follows = _is_one_text_file(self.config, position, has_policy=bool(unused))
        if not follows:
            from headrace_file.watching.source import WatchingSource

            return WatchingSource()
        if unused:
            raise ConfigError(dict.fromkeys(unused, "is not for a single local text file"))
        return FileSource()


class AnyDestination(Destination[FileDestinationConfig]):
    _chosen: Destination[FileDestinationConfig]

    def configure(self, config: FileDestinationConfig) -> None:
        if config.rolls:
            from headrace_file.writing.rolling import RollingDestination

            self._chosen = RollingDestination()
        elif config.format != "lines" or config.compression not in (None, "none"):
            from headrace_file.writing.appending import EncodedFileDestination

            self._chosen = EncodedFileDestination()
        else:
            self._chosen = FileDestination()
        self._chosen.config, self._chosen.context = config, self.context
        self._chosen.configure(config)

    def open(self) -> None:
        self._chosen.open()

    def write(self, records: Batch) -> None:
        self._chosen.write(records)

    def tick(self) -> None:
        self._chosen.tick()

    def teardown(self) -> None:
        self._chosen.teardown()


def _is_one_text_file(config: FileSourceConfig, position: bytes | None, has_policy: bool) -> bool:
    path = config.path
    is_text = config.emit == "records" and config.format not in ("parquet", "sequence")
    if not (config.is_plain and is_text) or path.is_dir():
        return False
    if position:
        return not position.startswith(b"cdc")
    if not path.exists() and (has_policy or {"*", "?"} & set(str(path))):
        return False
    return not _is_compressed(path)


def _is_compressed(path: Path) -> bool:
    if not (path.is_file() and path.stat().st_size):
        return path.suffix in compression.SUFFIXES.values()
    with path.open("rb") as file:
        return bool(compression.recognise(file.read(compression.MAGIC_BYTES)))
