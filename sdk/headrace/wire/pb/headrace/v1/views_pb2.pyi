from headrace.wire.pb.headrace.v1 import extensions_pb2 as _extensions_pb2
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
