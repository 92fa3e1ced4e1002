"""Positions: a group, topic, partition and offset. The group's commits do the resuming."""

import contextlib
from collections.abc import Iterable
from itertools import repeat
from urllib.parse import quote, unquote

from headrace import Fatal
from headrace.values import from_json

_VERSION = "k1"

Partition = tuple[str, int]


def template(group: str, topic: str, partition: int) -> bytes:
    """With `%d` in place of the offset."""
    return f"{_VERSION}:{quote(group, safe='').replace('%', '%%')}:{topic}:{partition}:%d".encode()


def of_group(group: str) -> bytes:
    """For a checkpoint, which says only that this group has been started."""
    return template(group, "", 0) % 0


def group_of(position: bytes) -> str:
    match position.decode(errors="replace").split(":"):
        case [version, group, _, _, _] if version == _VERSION:
            return unquote(group)
    with contextlib.suppress(
        ValueError, LookupError, TypeError
    ):  # as Conduit's connector stores it
        return str(from_json(position)["GroupID"])
    raise Fatal(
        "the stored position is not a Kafka source's; to start afresh, give the connector a new id"
    )


def last_offsets(positions: Iterable[bytes]) -> dict[Partition, int]:
    latest = {place: offset for place, _, offset in map(bytes.rpartition, positions, repeat(b":"))}
    places = ((place.decode().split(":"), offset) for place, offset in latest.items())
    return {(topic, int(partition)): int(offset) for (_, _, topic, partition), offset in places}
