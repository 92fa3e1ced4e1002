"""This source as a member of its group: start positions, its share of the queues, and commits."""

import logging
import time

from headrace import Retry
from headrace_rocketmq.config import RocketSourceConfig
from headrace_rocketmq.group import Group
from headrace_rocketmq.ledger import Ledger
from headrace_rocketmq.position import Queue
from headrace_rocketmq.timer import Timer

log = logging.getLogger(__name__)

_BALANCE_MS = 500
_USUAL_LOOK_BACK_MS = 30 * 60 * 1000


class Member:
    """Its methods raise Java's exceptions."""

    def __init__(self, group: Group, ledger: Ledger, config: RocketSourceConfig) -> None:
        self._group, self._ledger, self._config = group, ledger, config
        self.reading: set[Queue] = set()
        self._held: dict[Queue, int | None] = {}
        """Each with its commit. One that is not being read waits for its acks, to be let go."""
        self._blocked: set[Queue] = set()
        self._route, self._heartbeat = Timer(config.route_ms), Timer(config.heartbeat_ms)
        self._balance, self._commit = Timer(_BALANCE_MS), Timer(config.commit_ms)

    def join(self) -> None:
        """Returns once the start of every queue is settled, so that nothing later is missed."""
        self._group.look_up()
        if self._ledger.is_first_start:
            self._group.heartbeat()  # which creates the group
            self._begin()
        self.keep_up()

    def keep_up(self) -> None:
        """Does what is due. After a freeze that is everything, so lost queues are noticed."""
        group, known = self._group, self._group.addresses
        if self._route.take():
            group.look_up()
        if not group.queues:
            raise Retry(f'no running broker has the topic "{self._config.topic}"')
        if self._heartbeat.take() or group.addresses != known:
            group.heartbeat()
        if self._balance.take() or group.addresses is not known:
            self._rebalance()
        if self._commit.take():
            self._commit_acked(set(self._held))

    def leave(self) -> None:
        self._let_go({queue for queue in self._held if queue.broker in self._group.addresses})

    def _begin(self) -> None:
        """Pins the start of all queues, also those of other members, unless the group has run."""
        group, queues = self._group, self._group.queues
        is_new = all(group.committed(queue) is None for queue in queues)
        starts = {queue: self._first_offset(queue) for queue in queues} if is_new else {}
        self._ledger.begin(starts)
        for queue, offset in starts.items():
            group.commit(queue, offset)

    def _first_offset(self, queue: Queue) -> int:
        config = self._config
        if config.start == "latest":
            return self._group.end(queue)
        if config.start == "timestamp" and config.start_ms is None:
            return self._group.first_since(queue, int(time.time() * 1000) - _USUAL_LOOK_BACK_MS)
        return self._oldest_wanted(queue)

    def _oldest_wanted(self, queue: Queue) -> int:
        if (moment := self._config.start_ms) is None:
            return self._group.oldest(queue)
        return self._group.first_since(queue, moment)

    def _rebalance(self) -> None:
        group, ledger, before = self._group, self._ledger, self.reading
        share, allowed = group.share(), set(group.queues)
        if self._config.is_orderly:
            allowed = group.lock(allowed & (share | self._held.keys()))
        self._held = {queue: commit for queue, commit in self._held.items() if queue in allowed}
        for queue in (share & allowed) - self._held.keys():
            self._take(queue)
        self.reading = share & allowed
        leaving = self._held.keys() - share
        if self._config.is_orderly:
            leaving = set(filter(ledger.is_settled, leaving))
        self._let_go(leaving)
        ledger.forget(set(group.queues) - share - self._held.keys())
        if (blocked := share - allowed) - self._blocked:
            log.info("waiting for another member to unlock the queues %s", _listed(blocked))
        self._blocked = blocked
        if self.reading != before:
            log.info("reading the queues: %s", _listed(self.reading) or "none")

    def _take(self, queue: Queue) -> None:
        """The later of the commit and the position counts, as a killed broker forgets commits."""
        self._held[queue] = commit = self._group.committed(queue)
        if commit is not None:
            self._ledger.learn(queue, commit)
        elif queue not in self._ledger.acked:
            self._ledger.learn(queue, self._oldest_wanted(queue))

    def _let_go(self, queues: set[Queue]) -> None:
        self._commit_acked(queues)
        if self._config.is_orderly:
            self._group.unlock(queues)
        for queue in queues:
            del self._held[queue]

    def _commit_acked(self, queues: set[Queue]) -> None:
        for queue in queues:
            offset = self._ledger.acked.get(queue)
            if offset is not None and offset != self._held[queue]:
                self._group.commit(queue, offset)
                self._held[queue] = offset


def _listed(queues: set[Queue]) -> str:
    return ", ".join(map(str, sorted(queues)))
