"""Debezium's offsets as tokens: the JSON `[[partition, offset], ...]`."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from headrace.values import from_json, to_json

NO_OFFSETS = b"[]"


def parse(token: bytes) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    return [(partition, offset) for partition, offset in from_json(token)]


class Offsets:
    """The latest offset of each partition. Most connectors have only one."""

    def __init__(self, token: bytes) -> None:
        self._latest = {to_json(partition): to_json(offset) for partition, offset in parse(token)}

    def follow(self, partitions: Sequence[bytes], offsets: Sequence[bytes]) -> list[bytes]:
        """Takes the JSON of some events. Returns for each the token that resumes after it."""
        tokens: list[bytes] = []
        for partition, run in groupby(partitions):
            own = offsets[len(tokens) : len(tokens) + len(list(run))]
            self._latest.pop(partition, None)
            head = b"[" + b"".join(b"[%b,%b]," % pair for pair in self._latest.items())
            head += b"[" + partition + b","
            tokens += [head + offset + b"]]" for offset in own]
            self._latest[partition] = own[-1]
        return tokens


def without_ties(tokens: list[bytes], earlier: bytes, last_is_unfinished: bool) -> list[bytes]:
    """One change can be several events with one offset, and resuming there skips them all.

    So all but the last of them get the token that went before, which at first is `earlier`.
    """
    if not last_is_unfinished and len(set(tokens)) == len(tokens):
        return tokens
    following = [*tokens[1:], tokens[-1] if last_is_unfinished else None]
    safe = [earlier]
    for token, after in zip(tokens, following, strict=True):
        safe.append(safe[-1] if token == after else token)
    return safe[1:]
