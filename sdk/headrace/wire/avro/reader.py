"""Decodes data that names a schema."""

import contextlib
from collections.abc import Callable
from typing import Any

from headrace.batch import Batch
from headrace.errors import Retry
from headrace.record import SCHEMA_KEYS, Data, Metadata, schema_keys
from headrace.wire import run
from headrace.wire.errors import Malformed
from headrace.wire.schemas import Schemas

Decode = Callable[[bytes], Any]

_PARTS = {"key": ("key",), "payload": ("before", "after")}
_MOST_SCHEMAS = 10_000


class AvroReader:
    def __init__(self, schemas: Schemas, key: bool = True, payload: bool = True) -> None:
        self._schemas = schemas
        self._parts = [part for part, is_on in zip(_PARTS, (key, payload), strict=True) if is_on]
        self._done = {name for part in self._parts for name in schema_keys(part)}
        self._decoders: dict[tuple[str, str], Decode] = {}

    @staticmethod
    def may_apply_to(message: bytes) -> bool:
        return b".schema.subject" in message

    def prefetch(self, message: bytes) -> None:
        """Conduit closes its schema service before it drains, so ask as soon as a record comes."""
        if not self.may_apply_to(message):
            return
        with contextlib.suppress(Malformed):  # reported when its turn comes
            batch = run.read_records([message])
            for part in self._parts:
                names = zip(*map(batch.metadata_values, schema_keys(part)), strict=True)
                for subject, version in set(names):
                    with contextlib.suppress(Retry, ValueError):
                        _ = subject and version and self._decoder(subject, version)

    def decode(self, batch: Batch) -> tuple[Batch, dict[int, str]]:
        """Also returns why, by index, any could not be decoded. Raises Retry."""
        if not self._parts or SCHEMA_KEYS.isdisjoint(batch.metadata_names()):
            return batch, {}
        records, reasons = list(batch), {}
        cleaned = batch.map_metadata(
            lambda metadata: Metadata({k: v for k, v in metadata.items() if k not in self._done})
        )
        for index, record in enumerate(records):
            try:
                for part in self._parts:
                    subject, version = map(record.metadata.get, schema_keys(part))
                    for name in _PARTS[part] if subject and version else ():
                        if isinstance(data := getattr(record, name), bytes):
                            setattr(record, name, self._decode(str(subject), str(version), data))
            except ValueError as error:
                records[index], reasons[index] = batch[index], f"the {part} {error}"
            else:
                record.metadata = cleaned[index]
        return Batch.of(records), reasons

    def _decode(self, subject: str, version: str, data: bytes) -> Data:
        if not isinstance(fields := self._decoder(subject, version)(data), dict):
            raise ValueError(f'has the schema "{subject}", which is not that of a record')
        return fields

    def _decoder(self, subject: str, version: str) -> Decode:
        if not (decoder := self._decoders.get((subject, version))):
            from headrace.wire.avro.dialect import decoder_for  # fastavro is slow to import

            is_number = version.isdecimal() and len(version) < 10
            if not (schema := is_number and self._schemas.get(subject, int(version))):
                raise ValueError(f'names version {version} of "{subject}", which the host lacks')
            try:
                decoder = decoder_for(schema.bytes)
            except ValueError as error:
                raise ValueError(f"has a schema that is {error}") from None
            if len(self._decoders) >= _MOST_SCHEMAS:
                self._decoders.clear()
            self._decoders[subject, version] = decoder
        return decoder
