"""The OpenCDC record: one change to one entity."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, Final, NoReturn, Self

import msgspec

type Fields = dict[str, Any]
type Data = bytes | Fields | None
"""Raw bytes, named fields, or nothing."""

COLLECTION: Final = "opencdc.collection"
CREATED_AT: Final = "opencdc.createdAt"
READ_AT: Final = "opencdc.readAt"
SOURCE_ID: Final = "conduit.source.connector.id"
ERROR: Final = "headrace.error"
"""Marks a change that the source could not read, and says why. `after` has the original bytes."""
IMAGE: Final = "headrace.image"
"""`full` when `after` is the whole entity, so that a field it lacks has been removed."""


def schema_keys(part: str) -> tuple[str, str]:
    """The metadata that says how the `key` or the `payload` is encoded on the wire."""
    return f"opencdc.{part}.schema.subject", f"opencdc.{part}.schema.version"


SCHEMA_KEYS: Final = frozenset(schema_keys("key") + schema_keys("payload"))


class Operation(IntEnum):
    CREATE = 1
    UPDATE = 2
    DELETE = 3
    SNAPSHOT = 4

    def __str__(self) -> str:
        return self.name.lower()


class Metadata(dict[str, str]):
    """Metadata that many records share. `record.metadata |= {...}` gives one its own copy."""

    def __ior__(self, other: Mapping[str, str]) -> Self:  # type: ignore[override,misc]
        return type(self)({**self, **other})

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, str]]]:
        return type(self), (dict(self),)

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("metadata is shared between records: use `record.metadata |= {...}`")

    __setitem__ = __delitem__ = clear = pop = popitem = setdefault = update = _refuse


NO_METADATA: Final = Metadata()


class Record(msgspec.Struct, gc=False):
    """One change.

    `position` is where the source resumes to deliver the next record, and is never empty. A field
    that `after` lacks is left as it is downstream; a field that is None is cleared.
    """

    position: bytes
    operation: Operation = Operation.CREATE
    metadata: dict[str, str] = msgspec.field(default_factory=lambda: NO_METADATA)
    key: Data = None
    before: Data = None
    after: Data = None

    @property
    def collection(self) -> str | None:
        """The table, topic or similar that the record came from."""
        return self.metadata.get(COLLECTION)

    @classmethod
    def unreadable(
        cls, position: bytes, original: bytes, reason: str, metadata: Mapping[str, str]
    ) -> Self:
        """Stands in for a change that cannot be read, so that it is dead-lettered and not lost."""
        return cls(position, metadata={**metadata, ERROR: reason}, after=original)
