"""From records to messages in the form of a batch request, a column at a time."""

import secrets
import struct
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import repeat
from operator import add
from typing import NamedTuple

from headrace import Batch, Reject
from headrace.columns import is_blank
from headrace.formats.messages import sorted_keys
from headrace.formats.records import spell_data
from headrace_rocketmq import properties
from headrace_rocketmq.config import PROPERTY, RocketDestinationConfig, topic_problem

# The message's size; a magic number, checksum and flag that stay zero; the body's length.
_HEAD = struct.Struct(">i12xi")
_SHORT = struct.Struct(">h")
_FRAMING = _HEAD.size + _SHORT.size
_NOT_PLAIN = "must be UTF-8 text without the bytes 1 and 2"


class Messages(NamedTuple):
    topics: Sequence[str]
    keys: Sequence[bytes]
    """Empty where there is none."""
    packed: Sequence[bytes]


class Encoder:
    def __init__(self, config: RocketDestinationConfig, reserved: Collection[str]) -> None:
        self._config, self._reserved = config, reserved

    def encode(self, records: Batch) -> Messages:
        """Raises Reject."""
        config = self._config
        topics = config.topic.render_each(records)
        problems = _check_topics(topics)
        keys, tags = self._keys(records), config.tag.render_each(records)
        columns = {properties.KEYS: keys, properties.TAGS: _as_bytes(tags)}
        _check_plain(keys, f'the key {_NOT_PLAIN}; set "key", perhaps with b64enc', problems)
        _check_plain(columns[properties.TAGS], f"the tag {_NOT_PLAIN}", problems)
        columns |= self._own_properties(records, problems)
        columns[properties.UNIQUE_KEY] = _new_ids(len(records))
        spelled = properties.from_columns(columns)
        if config.body:
            bodies = config.body.render_each_bytes(records)
        else:
            bodies = config.record_format.encode(records)

        body_sizes, property_sizes = list(map(len, bodies)), list(map(len, spelled))
        sizes = list(map(add, map(add, body_sizes, property_sizes), repeat(_FRAMING)))
        problems |= _too_large(
            property_sizes, properties.MOST_BYTES, "the key, tag and properties take", "RocketMQ"
        )
        problems |= _too_large(
            sizes, config.max_message_bytes, "the message takes", '"producer.max.message.size"'
        )
        if problems:
            raise Reject(problems)
        heads, lengths = map(_HEAD.pack, sizes, body_sizes), map(_SHORT.pack, property_sizes)
        packed = list(map(b"".join, zip(heads, bodies, lengths, spelled, strict=True)))
        return Messages(topics, keys, packed)

    def _keys(self, records: Batch) -> list[bytes]:
        if self._config.key:
            return self._config.key.render_each_bytes(records)
        if is_blank(records.keys):
            return [b""] * len(records)
        return spell_data(sorted_keys(records.keys))

    def _own_properties(self, records: Batch, problems: dict[int, str]) -> dict[str, list[bytes]]:
        columns = {}
        for item in sorted(n for n in records.metadata_names() if n.startswith(PROPERTY)):
            name, values = item.removeprefix(PROPERTY), _as_bytes(records.metadata_values(item))
            if name and name not in self._reserved and properties.is_plain(name.encode()):
                _check_plain(values, f'the metadata "{item:.200}" {_NOT_PLAIN}', problems)
                columns[name] = values
            else:
                reason = f'the metadata "{item:.200}" has a name that RocketMQ keeps for itself'
                problems |= {index: reason for index, value in enumerate(values) if value}
        return columns


def _as_bytes(texts: Sequence[str | None]) -> list[bytes]:
    encoded = {text: (text or "").encode() for text in set(texts)}
    return list(map(encoded.__getitem__, texts))


def _check_topics(topics: Sequence[str]) -> dict[int, str]:
    reasons = {
        name: f'the topic "{name:.200}" {problem}'
        if name
        else 'the record has nothing to name its topic; set "topic"'
        for name in set(topics)
        if (problem := topic_problem(name))
    }
    return {i: reasons[name] for i, name in enumerate(topics) if name in reasons} if reasons else {}


def _check_plain(values: Sequence[bytes], reason: str, problems: dict[int, str]) -> None:
    if not properties.is_plain(b" ".join(values)):
        problems |= {i: reason for i, value in enumerate(values) if not properties.is_plain(value)}


def _too_large(sizes: Sequence[int], most: int, subject: str, judge: str) -> dict[int, str]:
    if max(sizes) <= most:
        return {}
    return {
        index: f"{subject} {size:,} bytes, more than the {most:,} that {judge} allows"
        for index, size in enumerate(sizes)
        if size > most
    }


def _new_ids(count: int) -> list[bytes]:
    """A look-up by id takes the bytes 10 to 13 for the milliseconds since the month began."""
    now = datetime.now()
    month = now.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    elapsed = int((now.timestamp() - month.timestamp()) * 1000)
    random = secrets.token_hex(8).upper()
    spell = f"{random[:12]}%08X{elapsed:08X}{random[12:]}".encode().__mod__
    return list(map(spell, range(count)))
