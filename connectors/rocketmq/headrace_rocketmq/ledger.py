"""How far each queue has been handed out and acked, and what of that must outlast a crash."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from headrace import Fatal
from headrace.cdc.place import digest
from headrace.folder import Note
from headrace_rocketmq.config import RocketSourceConfig
from headrace_rocketmq.position import Place, Queue, count_records

log = logging.getLogger(__name__)

_AFRESH = "to go on from the group's commits, give the connector a new id"


def start_note(folder: Path) -> Note:
    """A position that goes before the host's, if that is missing or from before a replay."""
    return Note(folder, "start")


class Ledger:
    def __init__(self, config: RocketSourceConfig, position: bytes | None, folder: Path) -> None:
        self._origin = digest(f"{config.group}:{config.topic}")
        self._cluster = digest(";".join(config.name_servers))
        self._note = start_note(folder)
        place = self._resume(position)
        self.is_first_start = place is None
        self._replays = place.replays if place else 0
        self.acked = dict(place.offsets if place else {})
        """For each queue, an offset before which nothing is owed to the pipeline."""
        if place and place.cluster != self._cluster:
            log.warning("the name servers have changed, so only the group's commits count")
            self.acked = {}
        self.handed = dict(self.acked)
        """For each queue, the offset that follows what has been handed out."""
        self.unacked = 0
        self._outdated = 0
        """How many acks are still due for what was handed out before the source last went back."""
        self._excused = 0
        """How many acks are still due until the last replay is through."""
        self._moved_at = time.monotonic()

    def place(self, offsets: Mapping[Queue, int]) -> Place:
        return Place(self._origin, self._cluster, self._replays, offsets)

    def begin(self, offsets: Mapping[Queue, int]) -> None:
        """It is on disk at once, or a crash would settle "latest" again, further on."""
        self.acked, self.handed = dict(offsets), dict(offsets)
        self._save()

    def learn(self, queue: Queue, offset: int) -> None:
        """The group is done with all that is before this offset."""
        self.acked[queue] = max(offset, self.acked.get(queue, 0))
        self.handed[queue] = max(offset, self.handed.get(queue, 0))

    def forget(self, queues: Iterable[Queue]) -> None:
        """These are other members'. An offset from before a reset there would skip messages."""
        for queue in queues:
            self.acked.pop(queue, None)
            self.handed.pop(queue, None)

    def is_settled(self, queue: Queue) -> bool:
        """Whether the pipeline holds no message of this queue."""
        return self._outdated <= 0 and self.acked[queue] == self.handed[queue]

    def hand_out(self, count: int, offsets: Mapping[Queue, int]) -> None:
        if not self.unacked:
            self._moved_at = time.monotonic()
        self.unacked += count
        self.handed |= offsets

    def acknowledge(self, positions: Sequence[bytes]) -> None:
        """Acks from before a replay move nothing: a stop in mid-replay would leave old values."""
        count = count_records(positions)
        self.unacked -= count
        self._outdated -= count
        self._excused -= count
        self._moved_at = time.monotonic()
        if (place := Place.parse(positions[-1])) and place.replays == self._replays:
            for queue in place.offsets.keys() & self.handed.keys():
                self.learn(queue, place.offsets[queue])

    def catch_up(self) -> None:
        """With nothing unacked, moves past the messages that were left out."""
        if not self.unacked:
            self.acked = dict(self.handed)

    def is_overdue(self, seconds: float) -> bool:
        """One replay at a time, or a slow destination would get nothing but repeats."""
        waited = time.monotonic() - self._moved_at
        return self.unacked > 0 and self._excused <= 0 and waited > seconds

    def replay(self, queues: Iterable[Queue]) -> None:
        self._excused = 2 * self.unacked
        self.go_back({queue: self.acked[queue] for queue in queues})

    def go_back(self, offsets: Mapping[Queue, int]) -> None:
        self._replays += 1
        self._outdated = self.unacked
        self.acked |= offsets
        self.handed |= offsets
        self._save()

    def _save(self) -> None:
        self._note.save(self.place(self.acked).position.decode())

    def _resume(self, position: bytes | None) -> Place | None:
        stored = Place.parse(position) if position else None
        if position and not stored:
            raise Fatal(f"the stored position is not a RocketMQ source's; {_AFRESH}")
        if stored and stored.origin != self._origin:
            raise Fatal(f"the stored position belongs to another group or topic; {_AFRESH}")
        if (text := self._note.load()) is None:
            return stored
        if not (noted := Place.parse(str(text).encode())):
            raise Fatal(f'the file "start.json" in the private folder cannot be read; {_AFRESH}')
        is_later = not stored or noted.replays > stored.replays
        return noted if is_later and noted.origin == self._origin else stored
