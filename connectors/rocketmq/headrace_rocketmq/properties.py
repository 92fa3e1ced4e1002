"""A message's properties: each is a name, the byte 1, a value and the byte 2."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any

KEYS, TAGS, UNIQUE_KEY = "KEYS", "TAGS", "UNIQ_KEY"
MOST_BYTES = 2**15 - 1 - 64  # a broker may add a checksum

_PAIR = re.compile("([^\1\2]+)\1([^\2]*)")


def to_columns(texts: Sequence[str]) -> dict[str, Sequence[str | None]]:
    """The values of each name, with None where a message lacks it."""
    names = [name for name, _ in _PAIR.findall(texts[0])]
    shape = re.compile("\2".join(f"{re.escape(name)}\1([^\2]*)" for name in names) + "\2?")
    alike: list[Any] = list(map(shape.fullmatch, texts))
    if all(alike):
        return dict(zip(names, zip(*map(re.Match.groups, alike), strict=True), strict=True))
    each = list(map(dict, map(_PAIR.findall, texts)))
    return {
        name: list(map(dict.get, each, repeat(name)))
        for name in dict.fromkeys(chain.from_iterable(each))
    }


def from_columns(columns: Mapping[str, Sequence[bytes]]) -> list[bytes]:
    """The properties of each message. RocketMQ has no empty values, so those are left out."""
    parts = []
    for name, values in columns.items():
        spell = (name.encode().replace(b"%", b"%%") + b"\1%b\2").__mod__
        if all(values):
            parts.append(list(map(spell, values)))
        elif any(values):
            parts.append([value and spell(value) for value in values])
    return list(map(b"".join, zip(*parts, strict=True)))


def is_plain(text: bytes) -> bool:
    """Whether it can be a name or a value."""
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return b"\1" not in text and b"\2" not in text
