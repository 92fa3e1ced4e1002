"""Turns the items of a JSON answer into records."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

from headrace import Batch, Operation, Record, Rows
from headrace.values import to_json, to_json_lines
from headrace_http.source.paths import MISSING, JsonPath


class Items:
    def __init__(self, key_fields: Sequence[str], metadata: dict[str, str]) -> None:
        self._key_paths, self._metadata = list(map(JsonPath, key_fields)), metadata

    def records(self, items: Sequence[Any], faults: Mapping[int, str] = {}) -> Batch:
        """They have no positions yet. `faults` has the reasons for items that cannot be read."""
        if not items:
            return Batch.of([])
        faults = dict(faults)
        keys: dict[str, Sequence[Any]] = {}
        for path in self._key_paths:
            keys[path.name] = values = path.find_each(items)
            if None in values or MISSING in values:
                reason = f'an item has no "{path.text}", which "keyFields" names'
                faults |= {i: reason for i, v in enumerate(values) if v is None or v is MISSING}
        afters: Sequence[Any]
        if isinstance(items, Rows):
            afters = items
        elif set(map(type, items)) == {dict}:
            afters = Rows.if_alike(items)
        else:
            afters = [item if isinstance(item, dict) else to_json(item) for item in items]
        blanks = [None] * len(items)
        positions = [b""] * len(items)
        batch = Batch.uniform(
            positions, Operation.CREATE, self._metadata, Rows(keys) if keys else blanks, afters
        )
        if not faults:
            return batch
        records = list(batch)
        for index, reason in faults.items():
            records[index] = Record.unreadable(b"", to_json(items[index]), reason, self._metadata)
        return Batch.of(records)


def fingerprints(items: Sequence[Any]) -> list[str]:
    return [fingerprint(line) for line in to_json_lines(items).split(b"\n")[:-1]]


def fingerprint(text: bytes) -> str:
    return blake2b(text, digest_size=12).hexdigest()
