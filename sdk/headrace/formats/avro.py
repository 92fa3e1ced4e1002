"""Single Avro values, with no framing. This module is slow to import."""

import io
import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import fastavro

from headrace.formats.avro_conformers import Conformer, Conformers, is_of_bytes
from headrace.values import as_fields, convert


class AvroSchema:
    """Every method raises ValueError."""

    def __init__(self, text: str, references: Iterable[str] = ()) -> None:
        """`references` are the schemas of the types that it names, each after those it needs."""
        self._named: dict[str, Any] = {}
        self._conformers = Conformers(self._named)
        try:
            for schema in references:
                fastavro.parse_schema(json.loads(schema), self._named)
            # fastavro keeps references only with a record, and one of one field adds no bytes.
            fields = [{"name": "value", "type": json.loads(text)}]
            holder = {"type": "record", "name": "__Holder", "fields": fields}
            parsed: Any = fastavro.parse_schema(holder, self._named)
        except Exception as error:  # fastavro raises whatever a malformed schema trips
            raise ValueError(f"not a valid Avro schema: {error}") from None
        self._holder, self._schema = parsed, parsed["fields"][0]["type"]

    def decode(self, data: bytes, start: int = 0) -> Any:
        stream = io.BytesIO(data)
        stream.seek(start)
        try:
            holder: Any = fastavro.schemaless_reader(stream, self._holder)
        except Exception as error:
            raise ValueError(f"does not match its Avro schema ({type(error).__name__})") from None
        if stream.tell() != len(data):
            raise ValueError("is longer than its Avro schema says")
        return holder["value"]

    def encode(self, value: Any) -> bytes:
        stream = io.BytesIO()
        try:
            fastavro.schemaless_writer(stream, self._holder, {"value": self._conform(value)})
        except (TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"does not fit its Avro schema ({type(error).__name__})") from None
        return stream.getvalue()

    def from_raw(self, data: bytes) -> Any:
        """What raw data stands for under this schema: its JSON's fields, itself, or its text."""
        if self._takes_fields and (fields := as_fields(data)) is not None:
            return fields
        return data if self._takes_bytes else convert.to_str(data)

    @cached_property
    def _takes_fields(self) -> bool:
        return any(branch["type"] in ("record", "map") for branch in self._branches)

    @cached_property
    def _takes_bytes(self) -> bool:
        return any(map(is_of_bytes, self._branches))

    @property
    def _branches(self) -> list[dict[str, Any]]:
        return self._conformers.branches(self._schema)

    @cached_property
    def _conform(self) -> Conformer:
        return self._conformers.compile(self._schema)
