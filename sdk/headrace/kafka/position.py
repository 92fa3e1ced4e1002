"""Positions: a group, topic, partition and offset. The group's commits do the resuming."""

import contextlib
from collections.abc import Sequence
from itertools import repeat
from typing import Any
from urllib.parse import quote, unquote

from headrace import Fatal
from headrace.columns import NumberedPositions
from headrace.values import from_json

_VERSION = "k1"

Partition = tuple[str, int]


def prefix(group: str, topic: str, partition: int) -> bytes:
    """What goes before the offset."""
    return f"{_VERSION}:{quote(group, safe='')}:{topic}:{partition}:".encode()


def of_group(group: str) -> bytes:
    """For a checkpoint, which says only that this group has been started."""
    return prefix(group, "", 0) + b"0"


def group_of(position: bytes) -> str:
    match position.decode(errors="replace").split(":"):
        case [version, group, _, _, _] if version == _VERSION:
            return unquote(group)
    # As Conduit's connector stores it.
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return str(from_json(position)["GroupID"])
    raise Fatal(
        "the stored position is not a Kafka source's; to start afresh, give the connector a new id"
    )


def last_offsets(positions: Sequence[bytes]) -> dict[Partition, int]:
    latest: dict[bytes, Any]
    if isinstance(positions, NumberedPositions):
        latest = dict(zip(positions.prefixes, positions.numbers, strict=True))
    else:
        latest = {place: n for place, _, n in map(bytes.rpartition, positions, repeat(b":"))}
    places = ((place.decode().split(":")[2:4], offset) for place, offset in latest.items())
    return {(topic, int(partition)): int(offset) for (topic, partition), offset in places}
