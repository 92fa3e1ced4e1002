"""What a record asks of a key, and how several such writes become one."""

from collections.abc import Sequence
from functools import reduce

import msgspec

_decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])


class Write(msgspec.Struct, gc=False):
    key: bytes
    value: bytes | None
    """None deletes the key."""
    merges: bool = False
    """Whether a stored JSON object keeps the fields that the value lacks."""


def overlay(stored: bytes | None, value: bytes) -> bytes:
    """The value with the fields that only `stored` has, if both are JSON objects."""
    if (old := _fields(stored)) and (new := _fields(value)) is not None and old.keys() - new.keys():
        return msgspec.json.encode(old | new)
    return value


def combine(writes: Sequence[Write]) -> Write:
    """One write that leaves the key as these would in turn."""
    layers = []
    for write in reversed(writes):
        if write.value is not None:
            layers.append(write.value)
        if not write.merges or _fields(write.value) is None:
            merges = False
            break
    else:
        merges = True
    return Write(writes[0].key, reduce(overlay, reversed(layers)) if layers else None, merges)


def _fields(value: bytes | None) -> dict[str, msgspec.Raw] | None:
    """The values stay text, so a merge changes none of them."""
    try:
        return _decoder.decode(value) if value else None
    except ValueError, RecursionError:
        return None
