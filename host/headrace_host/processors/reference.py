"""A place in a record, such as `.Payload.After.name`, read and written a column at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import NoneType
from typing import Any, ClassVar

from headrace import Batch, Operation, Rows
from headrace.columns import MetadataColumns, is_uniform
from headrace.record import SCHEMA_KEYS, Data, Metadata
from headrace.template.values import MISSING, OPERATION_NAMES, is_nothing, kind_of
from headrace_host.processors.rejecting import each

_COLUMNS = {
    ".Key": "keys",
    ".Payload.Before": "befores",
    ".Payload.After": "afters",
    ".Metadata": "metadata",
    ".Operation": "operations",
}
_NAME = re.compile(r"""\.(\w+)|\["([^"]*)"\]|\[`([^`]*)`\]""")
_OPERATIONS = {name: operation for operation, name in OPERATION_NAMES.items()}


@dataclass(frozen=True)
class Reference:
    """`get` and `put` raise Reject. MISSING stands for a field that is not there."""

    PAYLOAD: ClassVar = (".Payload.Before", ".Payload.After")
    DATA: ClassVar = (".Key", *PAYLOAD)
    DATA_AND_METADATA: ClassVar = (*DATA, ".Metadata")

    text: str
    column: str
    path: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, parts: Sequence[str]) -> Reference:
        """`parts` are the beginnings that are allowed. Raises ValueError."""
        names = tuple("".join(groups) for groups in _NAME.findall(text))
        if _NAME.sub("", text):
            raise ValueError('is not a reference such as .Payload.After.id or .Metadata["a.b"]')
        for part in parts:
            depth = part.count(".")
            if "".join(f".{name.capitalize()}" for name in names[:depth]) == part:
                return cls(text, _COLUMNS[part], names[depth:])._checked()
        raise ValueError(f"must start with one of {', '.join(parts)}")

    def _checked(self) -> Reference:
        if self.column == "operations" and self.path:
            raise ValueError("looks for a field in the operation")
        if self.column == "metadata" and len(self.path) != 1:
            raise ValueError('must name one item of the metadata, as in .Metadata["a.b"]')
        if self.column == "metadata" and self.path[0] in SCHEMA_KEYS:
            raise ValueError("says how a record travels, which is not a processor's to change")
        return self

    @property
    def is_whole_data(self) -> bool:
        return not self.path and self.column != "operations"

    def sibling(self, name: str) -> Reference:
        return Reference(name, self.column, (*self.path[:-1], name))._checked()

    def get(self, batch: Batch) -> Sequence[Any]:
        if self.column == "metadata":
            texts = batch.metadata_values(self.path[0])
            return [MISSING if text is None else text for text in texts]
        values: Sequence[Any] = getattr(batch, self.column)
        for name in self.path:
            if isinstance(values, Rows):
                values = values.columns.get(name) or [MISSING] * len(values)
            else:
                values = each(self.text, partial(_get, name), values)
        return values

    def put(self, batch: Batch, values: Sequence[Any]) -> Batch:
        """A new batch, which shares with the old one all that is unchanged."""
        column: Any
        if self.column == "operations":
            column = each(self.text, _as_operation, values)
        elif self.column == "metadata":
            column = _with_item(batch, self.path[0], each(self.text, _as_item, values))
        elif self.path:
            column = self._with_field(getattr(batch, self.column), self.path, list(values))
        elif isinstance(values, Rows) or set(map(type, values)) <= {bytes, dict, NoneType}:
            column = values
        else:
            column = each(self.text, _as_data, values)
        return replace(batch, **{self.column: column})

    def _with_field(
        self, column: Sequence[Any], path: tuple[str, ...], values: list[Any]
    ) -> Sequence[Any]:
        if isinstance(column, Rows):
            name, columns = path[0], dict(column.columns)
            inner: Sequence[Any] = values
            if path[1:]:
                holders = columns.get(name) or [MISSING] * len(values)
                inner = self._with_field(holders, path[1:], values)
            missing = inner.count(MISSING)
            if not missing:
                return Rows(columns | {name: inner})
            columns.pop(name, None)
            if missing == len(inner) and columns:
                return Rows(columns)
        return each(self.text, partial(_put, path), column, values)


def _fields(holder: Any) -> dict[str, Any]:
    if isinstance(holder, dict):
        return holder
    if is_nothing(holder):
        return {}
    advice = "; decode it first, as with json.decode" if isinstance(holder, bytes | str) else ""
    raise ValueError(f"looks for a field in {kind_of(holder)}{advice}")


def _get(name: str, holder: Any) -> Any:
    return _fields(holder).get(name, MISSING)


def _put(path: tuple[str, ...], holder: Any, value: Any) -> Any:
    if value is MISSING and is_nothing(holder):
        return holder
    name, fields = path[0], dict(_fields(holder))
    fields[name] = _put(path[1:], fields.get(name, MISSING), value) if path[1:] else value
    if fields[name] is MISSING:
        del fields[name]
    return fields


def _with_item(batch: Batch, name: str, texts: list[str | None]) -> Sequence[dict[str, str]]:
    def changed(metadata: dict[str, str], text: str | None) -> Metadata:
        if text is None:
            return Metadata({key: own for key, own in metadata.items() if key != name})
        return Metadata({**metadata, name: text})

    if isinstance(batch.metadata, MetadataColumns):
        return MetadataColumns(batch.metadata.columns | {name: texts})
    if is_uniform(texts):
        return batch.map_metadata(partial(changed, text=texts[0]))
    return list(map(changed, batch.metadata, texts))


def _as_operation(name: str) -> Operation:
    if name not in _OPERATIONS:
        raise ValueError(f"must be one of {', '.join(_OPERATIONS)}")
    return _OPERATIONS[name]


def _as_item(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if is_nothing(value):
        return None
    raise ValueError(f"holds only text, and not {kind_of(value)}")


def _as_data(value: Any) -> Data:
    if isinstance(value, bytes | dict):
        return value
    if isinstance(value, str):
        return value.encode()
    if is_nothing(value):
        return None
    raise ValueError(f"holds only raw or structured data, and not {kind_of(value)}")
