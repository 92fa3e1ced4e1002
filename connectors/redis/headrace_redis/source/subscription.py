"""A connection that only listens, and that notices when the server has gone silent."""

import time

from headrace import Retry
from headrace_redis.link import Command, Link, pack

_PING_SECONDS = 1.0


class Subscription:
    def __init__(self, link: Link, subscribe: Command) -> None:
        """Returns once the server has confirmed it."""
        self._link = link
        self._heard_at = time.monotonic()
        self._pinged_at: float | None = None
        link.send(pack([subscribe]))
        while not (replies := link.poll(link.seconds)):
            if replies is None:
                raise Retry("Redis did not confirm a subscription")
        self._early = replies[1:]  # messages can come in the same packet

    def receive(self, seconds: float) -> list[list[bytes]]:
        """Messages, each with its channel and its content as the last two items."""
        replies, self._early = self._early or self._link.poll(seconds), []
        now = time.monotonic()
        if replies is not None:
            self._heard_at, self._pinged_at = now, None
            return [reply for reply in replies if reply[0] != b"pong"]
        if self._pinged_at is None:
            if now > self._heard_at + _PING_SECONDS:
                self._link.send(pack([("PING",)]))
                self._pinged_at = now
        elif now > self._pinged_at + self._link.seconds:
            raise Retry('Redis did not answer a subscriber\'s ping within "timeout"')
        return []
