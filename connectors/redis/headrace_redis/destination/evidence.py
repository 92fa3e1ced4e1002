"""What makes a write count. A master answers before its replicas have the data."""

import logging

from headrace import Retry
from headrace_redis.config import RedisDestinationConfig
from headrace_redis.link import Link, Refusal, as_map

log = logging.getLogger("headrace")

_MOST_WAIT_SECONDS = 5.0


class Replicas:
    """Under Sentinel, any replica may become the master, so by default all must confirm."""

    def __init__(self, config: RedisDestinationConfig, link: Link) -> None:
        self._link = link
        self._wants_all = config.replicas is None and bool(config.master)
        self.needed = 1 if self._wants_all else config.replicas or 0
        if self.needed:
            # The replicas first catch up with any earlier attempt. Otherwise each attempt during
            # an outage would add its batch to a stream again. WAIT may count only from this
            # connection's last write, and a message is the least that is replicated.
            link.run([("PUBLISH", "headrace:open", "")])
            self.confirm()

    def confirm(self) -> None:
        """Returns once they have all that this connection has written."""
        if self._wants_all:
            online = self._link.call("INFO", "replication").count("state=online")
            self.needed = max(self.needed, online)
        if self.needed:
            milliseconds = int(min(_MOST_WAIT_SECONDS, self._link.seconds / 2) * 1000)
            if (confirmed := self._link.call("WAIT", self.needed, milliseconds)) < self.needed:
                raise Retry(f'{confirmed} of {self.needed} replicas confirmed; see "replicas"')


def warn_unless_synced(link: Link) -> None:
    (reply,) = link.run([("CONFIG", "GET", "appendonly", "appendfsync")])
    if isinstance(reply, Refusal):  # as on managed servers
        return
    if as_map(reply) != {"appendonly": "yes", "appendfsync": "always"}:
        log.warning(
            "Redis can lose acked records if it crashes: give it appendonly yes and "
            'appendfsync always, or set "replicas"'
        )
