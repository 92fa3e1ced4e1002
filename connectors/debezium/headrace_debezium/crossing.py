"""Moves data between Java and Python, a column at a time."""

from functools import cache
from typing import Any, cast

import jpype

from headrace.jvm.columns import Column, Step, given, method
from headrace.jvm.machine import java

CONNECT = "org.apache.kafka.connect"
RECORD = f"{CONNECT}.source.SourceRecord"

_JACKSON = "com.fasterxml.jackson.databind"
_STRUCT, _SCHEMA = f"{CONNECT}.data.Struct", f"{CONNECT}.data.Schema"
_OBJECT, _STRING = "java.lang.Object", "java.lang.String"


def configuration(properties: dict[str, str]) -> Any:
    return java("io.debezium.config.Configuration").from_(java("java.util.HashMap")(properties))


def to_java(json: bytes) -> Any:
    """As lists and maps. Whole numbers are longs, as in Kafka Connect's offsets."""
    return _mapper().readValue(json, java(_OBJECT).class_)


@cache
def _mapper() -> Any:
    mapper = java(f"{_JACKSON}.ObjectMapper")()
    mapper.enable(java(f"{_JACKSON}.DeserializationFeature").USE_LONG_FOR_INTS)
    return mapper.enable(java(f"{_JACKSON}.SerializationFeature").ORDER_MAP_ENTRIES_BY_KEYS)


@cache
def _converter() -> Any:
    converter = java(f"{CONNECT}.json.JsonConverter")()
    settings = {"schemas.enable": "false", "replace.null.with.default": "false"}
    converter.configure(java("java.util.HashMap")(settings), False)
    return converter


def _as_json(owner: str, schema: Step, value: Step) -> Step:
    """From an `owner`, of which the two steps take a schema and a value."""
    handles, kind = java("java.lang.invoke.MethodHandles"), java(owner).class_
    convert = method(f"{CONNECT}.json.JsonConverter", "fromConnectData", _STRING, _SCHEMA, _OBJECT)
    convert = convert.bindTo(_converter()).bindTo("")
    for index, step in enumerate((schema, value)):
        exact = step.type().changeParameterType(0, kind)
        exact = exact.changeReturnType(convert.type().parameterType(index))
        convert = handles.filterArguments(convert, index, step.asType(exact))
    return handles.permuteArguments(convert, convert.type().dropParameterTypes(0, 1), 0, 0)


class Columns:
    """What is read from a Java list of events. `before`, `after` and the rest need envelopes."""

    def __init__(self) -> None:
        def of_event(name: str) -> Step:
            return method(RECORD, name)

        def field(name: str) -> Step:
            return given(method(_STRUCT, "getWithoutDefault", _STRING), name)

        write = method(f"{_JACKSON}.ObjectMapper", "writeValueAsBytes", _OBJECT).bindTo(_mapper())
        itself = java("java.lang.invoke.MethodHandles").identity(java(_OBJECT).class_)
        struct, value = _as_json(_STRUCT, method(_STRUCT, "schema"), itself), of_event("value")
        identity = method("java.lang.System", "identityHashCode", _OBJECT)
        self.partition = Column(of_event("sourcePartition"), write)
        self.offset = Column(of_event("sourceOffset"), write)
        self.topic = Column(of_event("topic"))
        self.schema_id = Column(of_event("valueSchema"), identity)
        self.key = Column(_as_json(RECORD, of_event("keySchema"), of_event("key")))
        self.value = Column(_as_json(RECORD, of_event("valueSchema"), value))
        self.before = Column(value, field("before"), struct)
        self.after = Column(value, field("after"), struct)
        self.operation = Column(value, field("op"))
        self.milliseconds = Column(value, field("source"), field("ts_ms"))

    def places(self, events: Any) -> tuple[list[bytes], list[bytes]]:
        """The JSON of each event's partition, and of its offset."""
        both = self.partition.blobs(events), self.offset.blobs(events)
        return cast(tuple[list[bytes], list[bytes]], both)


columns = cache(Columns)


def pick(events: Any, indexes: list[int]) -> Any:
    """The events at these indexes."""
    if len(indexes) == len(events):
        return events
    handles = java("java.lang.invoke.MethodHandleProxies")
    get = method("java.util.List", "get", "int").bindTo(events)
    at = handles.asInterfaceInstance(java("java.util.function.IntFunction").class_, get)
    return java("java.util.Arrays").stream(jpype.JInt[:](indexes)).mapToObj(at).toList()
