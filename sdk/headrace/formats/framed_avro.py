"""Avro in Confluent's framing: a zero byte, the schema's id in the registry, and the value."""

import contextlib
import ssl
from collections.abc import Iterator
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError
from httpx2 import HTTPError

from headrace.config.registry import Registry
from headrace.errors import Fatal, Retry
from headrace.formats.avro import AvroSchema

_LARGEST_ID = 2**31 - 1
_SCHEMA_NOT_FOUND = 40403
_SUBJECT_NOT_FOUND = 40401
_MOST_WRITERS = 1000


class FramedAvro:
    """A fault of the data is a ValueError. One of the registry is Retry or Fatal."""

    def __init__(self, config: Registry) -> None:
        options: dict[str, Any] = {"url": config.url, "timeout": 10, "max.retries": 0}
        if config.username:
            options["basic.auth.user.info"] = f"{config.username}:{config.password or ''}"
        if config.ca_file:
            options["ssl.ca.location"] = str(config.ca_file)
        try:
            self._client = SchemaRegistryClient(options)
        except (ValueError, OSError, ssl.SSLError) as error:
            raise Fatal(f"the schema registry's settings cannot be used: {error}") from None
        self._by_id: dict[bytes, AvroSchema] = {}
        self._writers: dict[tuple[str, str, int | None], tuple[bytes, AvroSchema]] = {}

    def decode(self, data: bytes) -> Any:
        header = data[:5]
        if header not in self._by_id:
            number = int.from_bytes(header)
            if len(header) < 5 or number > _LARGEST_ID:
                raise ValueError("does not start with a schema's id")
            try:
                with _translating_errors(_SCHEMA_NOT_FOUND):
                    self._by_id[header] = self._parse(self._client.get_schema(number))
            except ValueError as error:
                raise ValueError(f"has the schema {number}, which {error}") from None
        return self._by_id[header].decode(data, 5)

    def writer(
        self, subject: str, text: str = "", version: int | None = None
    ) -> tuple[bytes, AvroSchema]:
        """The header and schema of `text`, which is registered, or of a version, or the latest."""
        if (wanted := (subject, text, version)) not in self._writers:
            if len(self._writers) >= _MOST_WRITERS:
                self._writers.clear()
            try:
                with _translating_errors(_SUBJECT_NOT_FOUND):
                    if text:
                        schema = Schema(text, "AVRO")
                        number = self._client.register_schema(subject, schema)
                    else:
                        found = (
                            self._client.get_version(subject, version)
                            if version
                            else self._client.get_latest_version(subject)
                        )
                        number, schema = found.schema_id or 0, found.schema
                    self._writers[wanted] = number.to_bytes(5), self._parse(schema)
            except ValueError as error:
                advice = "register an Avro schema, or set one"
                raise Fatal(f'the subject "{subject}" {error}; {advice}') from None
        return self._writers[wanted]

    def _parse(self, schema: Schema) -> AvroSchema:
        if schema.schema_type not in (None, "AVRO") or not schema.schema_str:
            raise ValueError("is not Avro")
        references: dict[tuple[str, int], str] = {}
        self._gather(schema, references)
        try:
            return AvroSchema(schema.schema_str, references.values())
        except ValueError as error:
            raise ValueError(f"is {error}") from None

    def _gather(self, schema: Any, found: dict[tuple[str, int], str]) -> None:
        for reference in schema.references or ():
            if (name := (reference.subject, reference.version)) not in found:
                inner = self._client.get_version(*name).schema
                self._gather(inner, found)
                found[name] = inner.schema_str or ""


@contextlib.contextmanager
def _translating_errors(missing: int) -> Iterator[None]:
    try:
        yield
    except SchemaRegistryError as error:
        if error.error_code == missing:
            raise ValueError("is not in the schema registry") from None
        passing = error.http_status_code in (408, 429) or error.http_status_code >= 500
        raise (Retry if passing else Fatal)(f"schema registry: {error}") from error
    except HTTPError as error:
        instruction = Fatal if "CERTIFICATE_VERIFY_FAILED" in str(error) else Retry
        raise instruction(f"schema registry: {error or type(error).__name__}") from error
