from headrace.wire.pb.headrace.v1 import extensions_pb2 as _extensions_pb2
from headrace.wire.pb.opencdc.v1 import opencdc_pb2 as _opencdc_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ResponseView(_message.Message):
    __slots__ = ("records", "packed", "checkpoint", "state")
    class Record(_message.Message):
        __slots__ = ("position",)
        POSITION_FIELD_NUMBER: _ClassVar[int]
        position: bytes
        def __init__(self, position: _Optional[bytes] = ...) -> None: ...
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[ResponseView.Record]
    packed: _extensions_pb2.PackedBatch
    checkpoint: bytes
    state: _extensions_pb2.SourceState
    def __init__(self, records: _Optional[_Iterable[_Union[ResponseView.Record, _Mapping]]] = ..., packed: _Optional[_Union[_extensions_pb2.PackedBatch, _Mapping]] = ..., checkpoint: _Optional[bytes] = ..., state: _Optional[_Union[_extensions_pb2.SourceState, str]] = ...) -> None: ...

class RequestView(_message.Message):
    __slots__ = ("records", "packed")
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    PACKED_FIELD_NUMBER: _ClassVar[int]
    records: _containers.RepeatedCompositeFieldContainer[RecordView]
    packed: _extensions_pb2.PackedBatch
    def __init__(self, records: _Optional[_Iterable[_Union[RecordView, _Mapping]]] = ..., packed: _Optional[_Union[_extensions_pb2.PackedBatch, _Mapping]] = ...) -> None: ...

class RecordView(_message.Message):
    __slots__ = ("position", "operation", "metadata", "key", "payload")
    POSITION_FIELD_NUMBER: _ClassVar[int]
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    position: bytes
    operation: int
    metadata: _containers.RepeatedScalarFieldContainer[bytes]
    key: _opencdc_pb2.Data
    payload: _opencdc_pb2.Change
    def __init__(self, position: _Optional[bytes] = ..., operation: _Optional[int] = ..., metadata: _Optional[_Iterable[bytes]] = ..., key: _Optional[_Union[_opencdc_pb2.Data, _Mapping]] = ..., payload: _Optional[_Union[_opencdc_pb2.Change, _Mapping]] = ...) -> None: ...

class MetadataEntry(_message.Message):
    __slots__ = ("key", "value")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    key: str
    value: str
    def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
