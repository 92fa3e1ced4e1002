"""The source: the policy of change capture, over the reader of one mode."""

from collections.abc import Iterator

from headrace.cdc import ChangeSource, Event, Start
from headrace_redis.config import RedisSourceConfig
from headrace_redis.source.channel import ChannelReader
from headrace_redis.source.group import GroupReader
from headrace_redis.source.keyspace import KeyspaceReader
from headrace_redis.source.reader import Reader
from headrace_redis.source.stream import StreamReader


class RedisSource(ChangeSource[RedisSourceConfig]):
    _reader: Reader

    def configure(self, config: RedisSourceConfig) -> None:
        if config.mode == "stream":
            self._reader = GroupReader(self) if config.group else StreamReader(self)
        else:
            self._reader = KeyspaceReader(self) if config.mode == "keys" else ChannelReader(self)

    def connect(self) -> str:
        """The name leaves out the server, which changes with a failover."""
        self._reader.connect()
        config = self.config
        if config.mode == "pubsub":  # there is no place to lose
            return config.mode
        return repr((config.mode, config.address.database, config.key or "*", config.group))

    def begin(self, start: Start) -> bytes:
        return self._reader.begin(self.config.resume_reset or self._reader.usual_start)

    def stream(self, token: bytes) -> Iterator[Event]:
        return self._reader.stream(token)

    def confirm(self, token: bytes) -> None:
        self._reader.confirm(token)

    def keep_alive(self) -> None:
        self._reader.keep_alive()

    def disconnect(self) -> None:
        self._reader.disconnect()

    def adopt(self, position: bytes) -> tuple[bytes, bool] | None:
        token = self._reader.adopt(position)
        return (token, True) if token else None
