"""Random changes that keep coming while faults strike."""

import itertools
import random
import threading
import time

from tests.chaos.checker import Change

_AWKWARD = ("", "é", "日本", "🙂", '"', "'", "\\", ",", "%s", "a b")
_BUSY_PAUSE_SECONDS, _CALM_PAUSE_SECONDS = 0.02, 0.5
_PUT_SECONDS = 300


def changes(chance, with_deletes):
    """A key changes a few times and then never again, so no later write can hide a lost one."""
    new_keys = itertools.count(1)
    live = {next(new_keys): 0 for _ in range(20)}
    while True:
        key = chance.choice(list(live))
        live[key] += 1
        is_last = chance.random() < 0.4
        if is_last and with_deletes and live[key] > 1 and chance.random() < 0.3:
            yield Change(key, None)
        else:
            filling = chance.randbytes(chance.choice((4, 4, 40, 400))).hex()
            yield Change(key, f"{live[key]}:{chance.choice(_AWKWARD)}:{filling}")
        if is_last:
            del live[key]
            live[next(new_keys)] = 0


class Workload(threading.Thread):
    def __init__(self, origin, seed, with_deletes, most):
        """Batches have up to `most` changes."""
        super().__init__(daemon=True)
        self._origin, self._most = origin, most
        self._chance = random.Random(seed)
        self._changes = changes(self._chance, with_deletes)
        self._ending, self._has_put = threading.Event(), threading.Event()
        self.sent, self.error, self.is_busy = [], None, False

    def run(self):
        try:
            while not self._ending.is_set():
                self._put(
                    list(itertools.islice(self._changes, self._chance.randint(1, self._most)))
                )
                self._ending.wait(_BUSY_PAUSE_SECONDS if self.is_busy else _CALM_PAUSE_SECONDS)
        except Exception as error:
            self.error = error

    def await_batch(self):
        self._has_put.clear()
        assert self._has_put.wait(_PUT_SECONDS), f"the workload is stuck: {self.error!r}"

    def finish(self):
        self._ending.set()
        self.join(_PUT_SECONDS)

    def _put(self, batch):
        """Its server is being killed too. A batch that is put twice looks like a replay."""
        deadline = time.monotonic() + _PUT_SECONDS
        while True:
            try:
                self._origin.put(batch)
                break
            except Exception:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
        self.sent += batch
        self._has_put.set()
