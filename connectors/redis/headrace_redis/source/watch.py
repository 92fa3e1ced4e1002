"""Which keys may have changed.

The server's invalidation messages say so. Unlike keyspace events they need no server setting, come
in batches, and report a flush. They name the keys of every database, which does no harm.
"""

import re
import time
from itertools import islice

from headrace import Fatal
from headrace_redis.link import Link, Refusal
from headrace_redis.source.patterns import compile_pattern, literal_prefix
from headrace_redis.source.subscription import Subscription

_MOST_BYTES = 2**27
_BYTES_PER_KEY = 100
_DRAIN_SECONDS = 0.05
_ERA_SECONDS = 2.0
_ERA = re.compile(r"^(?:run_id|master_replid|cmdstat_(?:flush|swapdb|config\|resetstat)).*", re.M)


class Watch:
    def __init__(self, listener: Link, link: Link, pattern: bytes) -> None:
        self.needs_scan = True
        """Whether there may be changes that `take` does not know of."""
        self._link = link
        self._matches = compile_pattern(pattern).fullmatch
        self._keys: dict[bytes, None] = {}
        self._bytes = 0
        to_itself = "REDIRECT", listener.call("CLIENT", "ID")
        prefix = "PREFIX", literal_prefix(pattern)
        listener.call("CLIENT", "TRACKING", "ON", *to_itself, "BCAST", *prefix)
        self._subscription = Subscription(listener, ("SUBSCRIBE", "__redis__:invalidate"))
        self._era = ""
        self.era()

    def __len__(self) -> int:
        return len(self._keys)

    def listen(self, seconds: float) -> None:
        """Takes in what has come, waiting this long for the first of it."""
        messages = self._subscription.receive(seconds)
        until = time.monotonic() + _DRAIN_SECONDS
        while messages:
            for *_, keys in messages:
                self._note(keys)
            messages = self._subscription.receive(0) if time.monotonic() < until else []
        if time.monotonic() >= self._era_due:  # SWAPDB changes every key without a word
            self.era()

    def era(self) -> str:
        """Changes when any database may have been emptied: by a flush, a swap or a new server."""
        (reply,) = self._link.run([("INFO", "server", "replication", "commandstats")])
        if isinstance(reply, Refusal):
            if isinstance(error := reply.error(), Fatal):
                raise Fatal(f"{error}; the source needs INFO to tell a flush from deletes")
            raise error
        before, self._era = self._era, " ".join(sorted(map(str.strip, _ERA.findall(reply))))
        self.needs_scan |= before != self._era
        self._era_due = time.monotonic() + _ERA_SECONDS
        return self._era

    def take(self, count: int) -> list[bytes]:
        """Those that have waited longest."""
        keys = list(islice(self._keys, count))
        for key in keys:
            del self._keys[key]
        self._bytes -= _size(keys)
        return keys

    def _note(self, keys: object) -> None:
        if isinstance(keys, list) and self._bytes < _MOST_BYTES:
            new = [key for key in filter(self._matches, keys) if key not in self._keys]
            self._keys.update(dict.fromkeys(new))
            self._bytes += _size(new)
        else:  # a flush, or more than can be remembered
            self._keys, self._bytes, self.needs_scan = {}, 0, True


def _size(keys: list[bytes]) -> int:
    return sum(map(len, keys)) + _BYTES_PER_KEY * len(keys)
