"""The destination. A batch is one transaction, so that no outage can reorder its records."""

import logging

from headrace import Batch, Destination, Reject
from headrace_redis.config import RedisDestinationConfig
from headrace_redis.destination import keyed, messages
from headrace_redis.destination.evidence import Replicas, warn_unless_synced
from headrace_redis.destination.script import Script
from headrace_redis.link import Link, Refusal, connect

log = logging.getLogger("headrace")


class RedisDestination(Destination[RedisDestinationConfig]):
    _link: Link | None = None
    _replicas: Replicas | None = None
    _is_heard = True

    def open(self) -> None:
        self._link = link = connect(self.config)
        if self.config.mode != "pubsub":
            self._replicas = Replicas(self.config, link)
            if not self._replicas.needed:
                warn_unless_synced(link)

    def write(self, records: Batch) -> None:
        assert self._link
        script = self._script(records, self._link)
        replies = self._link.transact(script.commands)
        reasons = {}
        if Refusal in set(map(type, replies)):
            for index, reply in zip(script.owners, replies, strict=True):
                if isinstance(reply, Refusal):
                    reasons[index] = self._reason(reply)
        if self._replicas:
            self._replicas.confirm()
        else:
            was_heard, self._is_heard = self._is_heard, all(replies)
            if was_heard and not self._is_heard:
                log.warning("messages went to a channel with no subscriber, and are lost")
        if reasons:
            raise Reject(reasons, written=len(records))

    def teardown(self) -> None:
        if self._link:
            self._link.close()
        self._link = self._replicas = None

    def _script(self, records: Batch, link: Link) -> Script:
        match self.config.mode:
            case "pubsub":
                return messages.publish(self.config, records)
            case "stream":
                return messages.append(self.config, records)
            case "keys":
                return keyed.set_strings(self.config, records, link)
            case "hashes":
                return keyed.set_hashes(self.config, records, link)

    def _reason(self, refusal: Refusal) -> str:
        """Raises unless the record is at fault."""
        key = self.config.key
        if refusal.code != "WRONGTYPE" or (key and key.constant is not None):
            raise refusal.error()
        return "its key in Redis holds another type"
