"""`unwrap.*`: a record that carries another becomes that one, at its own position."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from headrace import Batch, Operation, Record, setting
from headrace.formats import debezium, opencdc
from headrace.record import READ_AT, SCHEMA_KEYS, Data, Fields, Metadata
from headrace.template.values import is_nothing, kind_of
from headrace.values import as_fields, to_text
from headrace_host.processors.base import FieldProcessor, Outcome
from headrace_host.processors.encodings import parse_json
from headrace_host.processors.reference import Reference
from headrace_host.processors.rejecting import each

_OPERATIONS = {code: op for op, code in debezium.CODES.items()} | {"$unset": Operation.UPDATE}
# Stores order their writes by the time of reading, so that stays the wrapper's.
_NEVER_FROM_DATA = {READ_AT, *SCHEMA_KEYS}


class Unwrapper(FieldProcessor):
    field: str = setting("The field that holds the wrapped record.", default=".Payload.After")

    def unwrap(self, wrapper: Record, fields: Fields) -> Record:
        """Raises ValueError."""
        raise NotImplementedError

    def process(self, batch: Batch) -> Outcome:
        return Outcome.whole(
            Batch.of(each(self.field, self._open, batch, self.reference.get(batch)))
        )

    def _open(self, wrapper: Record, value: Any) -> Record:
        if is_nothing(value) and wrapper.operation is Operation.DELETE:  # a Kafka tombstone
            wrapper.key = _bare_key(wrapper.key)
            return wrapper
        fields = value if is_nothing(value) else parse_json(value)
        if not isinstance(fields, dict):
            raise ValueError(f"is {kind_of(fields)}, and not a record")
        return self.unwrap(wrapper, fields)


class OpenCdc(Unwrapper):
    parts: ClassVar = Reference.DATA_AND_METADATA

    def unwrap(self, wrapper: Record, fields: Fields) -> Record:
        try:
            record = opencdc.from_fields(fields)
        except ValueError as error:
            raise ValueError(f"cannot be unwrapped: {error}") from None
        own = {READ_AT: wrapper.metadata[READ_AT]} if READ_AT in wrapper.metadata else {}
        record.position, record.metadata = wrapper.position, _overlaid(own, record.metadata)
        return record


class KafkaConnect(Unwrapper):
    parts: ClassVar = Reference.PAYLOAD

    def unwrap(self, wrapper: Record, fields: Fields) -> Record:
        key = _bare_key(wrapper.key)
        return Record(wrapper.position, metadata=wrapper.metadata, key=key, after=_payload(fields))


class Debezium(Unwrapper):
    parts: ClassVar = Reference.PAYLOAD

    def unwrap(self, wrapper: Record, fields: Fields) -> Record:
        event = dict(_payload(fields))
        for name in ("after", "source", "op"):
            if name not in event:
                raise ValueError(f'is not a Debezium event: it has no "{name}"')
        code, source = event.pop("op"), event.pop("source")
        if not isinstance(code, str) or code not in _OPERATIONS:
            raise ValueError(f'has an "op" that is not one of {", ".join(_OPERATIONS)}')
        before, after = _image(event, "before"), _image(event, "after")
        items = dict([*_flattened("debezium", event), *_flattened("", source)])
        metadata = _overlaid(wrapper.metadata, items)
        key = _bare_key(wrapper.key)
        return Record(wrapper.position, _OPERATIONS[code], metadata, key, before, after)


def _payload(envelope: Fields) -> Fields:
    if not isinstance(payload := envelope.get("payload"), dict):
        raise ValueError('has no object called "payload"')
    return payload


def _bare_key(key: Data) -> Data:
    """A key without Kafka Connect's envelope, if it has one."""
    fields = as_fields(key)
    if not fields or "payload" not in fields or not fields.keys() <= {"schema", "payload"}:
        return key
    inner = fields["payload"]
    return inner if isinstance(inner, dict | None) else to_text(inner).encode()


def _image(event: Fields, name: str) -> Data:
    """Takes it out of the event. Debezium gives MongoDB's documents as JSON text."""
    image = event.pop(name, None)
    if not isinstance(image, dict | str | None):
        raise ValueError(f'has {kind_of(image)} for "{name}"')
    return image.encode() if isinstance(image, str) else image


def _flattened(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _flattened(f"{name}.{inner}" if name else inner, item)
    elif value is not None:
        yield name, to_text(value)


def _overlaid(own: Mapping[str, str], found: Mapping[str, str]) -> Metadata:
    return Metadata({**own, **{k: v for k, v in found.items() if k not in _NEVER_FROM_DATA}})
