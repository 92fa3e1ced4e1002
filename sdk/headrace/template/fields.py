"""The record as a template sees it: Go's names for its parts."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, Final

from msgspec import Struct

from headrace.record import Data, Record
from headrace.template.errors import Unfit, suggest
from headrace.template.values import as_bytes, as_text

Path = tuple[str, ...]


class Part(Struct, frozen=True):
    get: Callable[[Record], Any]
    reads: Path
    """The attributes of the record that it needs."""
    has_fields: bool = False
    """Whether the record's data decides which names can follow."""


def _attribute(name: str, *, has_fields: bool = False) -> Part:
    return Part(attrgetter(name), (name,), has_fields)


def _method(name: str, convert: Callable[[Any], Any]) -> Part:
    get = attrgetter(name)
    return Part(lambda record: convert(get(record)), (name,))


def _bytes(data: Data) -> bytes | None:
    return None if data is None else as_bytes(data)


PARTS: Final[dict[Path, Part]] = {
    (): Part(lambda record: record, Record.__struct_fields__),
    ("Position",): _attribute("position"),
    ("Position", "String"): _method("position", as_text),
    ("Operation",): _attribute("operation"),
    ("Operation", "String"): _method("operation", as_text),
    ("Metadata",): _attribute("metadata", has_fields=True),
    ("Key",): _attribute("key", has_fields=True),
    ("Key", "Bytes"): _method("key", _bytes),
    ("Payload",): Part(
        lambda record: {"before": record.before, "after": record.after}, ("before", "after")
    ),
    ("Payload", "Before"): _attribute("before", has_fields=True),
    ("Payload", "Before", "Bytes"): _method("before", _bytes),
    ("Payload", "After"): _attribute("after", has_fields=True),
    ("Payload", "After", "Bytes"): _method("after", _bytes),
}


def resolve(path: Path) -> tuple[Part, Path]:
    """The part of the record that a path starts with, and the names to look up in its data."""
    known = max((start for start in PARTS if path[: len(start)] == start), key=len)
    part, names = PARTS[known], path[len(known) :]
    if known == ("Metadata",) and len(names) > 1:
        key = ".".join(names)
        raise Unfit(
            f'looks for a field in text: for a key with dots, use `index .Metadata "{key}"`'
        )
    if names and not part.has_fields:
        choices = [_spell(other) for other in PARTS if other and other[:-1] == known]
        hint = suggest(_spell((*known, names[0])), choices or [_spell(known)])
        raise Unfit(f"is not a field of a record: {hint}")
    return part, names


def _spell(path: Path) -> str:
    return "." + ".".join(path)
