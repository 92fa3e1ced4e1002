from headrace.wire.pb.headrace.v1 import extensions_pb2 as _extensions_pb2
from headrace.wire.pb.opencdc.v1 import opencdc_pb2 as _opencdc_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Source(_message.Message):
    __slots__ = ()
    class Configure(_message.Message):
        __slots__ = ()
        class Request(_message.Message):
            __slots__ = ("config", "announcement")
            class ConfigEntry(_message.Message):
                __slots__ = ("key", "value")
                KEY_FIELD_NUMBER: _ClassVar[int]
                VALUE_FIELD_NUMBER: _ClassVar[int]
                key: str
                value: str
                def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
            CONFIG_FIELD_NUMBER: _ClassVar[int]
            ANNOUNCEMENT_FIELD_NUMBER: _ClassVar[int]
            config: _containers.ScalarMap[str, str]
            announcement: _extensions_pb2.Announcement
            def __init__(self, config: _Optional[_Mapping[str, str]] = ..., announcement: _Optional[_Union[_extensions_pb2.Announcement, _Mapping]] = ...) -> None: ...
        class Response(_message.Message):
            __slots__ = ()
            def __init__(self) -> None: ...
        def __init__(self) -> None: ...
    class Open(_message.Message):
        __slots__ = ()
        class Request(_message.Message):
            __slots__ = ("position",)
            POSITION_FIELD_NUMBER: _ClassVar[int]
            position: bytes
            def __init__(self, position: _Optional[bytes] = ...) -> None: ...
        class Response(_message.Message):
            __slots__ = ()
            def __init__(self) -> None: ...
        def __init__(self) -> None: ...
    class Run(_message.Message):
        __slots__ = ()
        class Request(_message.Message):
            __slots__ = ("ack_positions", "ack_count")
            ACK_POSITIONS_FIELD_NUMBER: _ClassVar[int]
            ACK_COUNT_FIELD_NUMBER: _ClassVar[int]
            ack_positions: _containers.RepeatedScalarFieldContainer[bytes]
            ack_count: int
            def __init__(self, ack_positions: _Optional[_Iterable[bytes]] = ..., ack_count: _Optional[int] = ...) -> None: ...
        class Response(_message.Message):
            __slots__ = ("records", "packed", "checkpoint", "state")
            RECORDS_FIELD_NUMBER: _ClassVar[int]
            PACKED_FIELD_NUMBER: _ClassVar[int]
            CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
            STATE_FIELD_NUMBER: _ClassVar[int]
            records: _containers.RepeatedCompositeFieldContainer[_opencdc_pb2.Record]
            packed: _extensions_pb2.PackedBatch
            checkpoint: bytes
            state: _extensions_pb2.SourceState
            def __init__(self, records: _Optional[_Iterable[_Union[_opencdc_pb2.Record, _Mapping]]] = ..., packed: _Optional[_Union[_extensions_pb2.PackedBatch, _Mapping]] = ..., checkpoint: _Optional[bytes] = ..., state: _Optional[_Union[_extensions_pb2.SourceState, str]] = ...) -> None: ...
        def __init__(self) -> None: ...
    class Stop(_message.Message):
        __slots__ = ()
        class Request(_message.Message):
            __slots__ = ()
            def __init__(self) -> None: ...
        class Response(_message.Message):
            __slots__ = ("last_position",)
            LAST_POSITION_FIELD_NUMBER: _ClassVar[int]
            last_position: bytes
            def __init__(self, last_position: _Optional[bytes] = ...) -> None: ...
        def __init__(self) -> None: ...
    class Teardown(_message.Message):
        __slots__ = ()
        class Request(_message.Message):
            __slots__ = ()
            def __init__(self) -> None: ...
        class Response(_message.Message):
            __slots__ = ()
            def __init__(self) -> None: ...
        def __init__(self) -> None: ...
    class Lifecycle(_message.Message):
        __slots__ = ()
        class OnCreated(_message.Message):
            __slots__ = ()
            class Request(_message.Message):
                __slots__ = ("config",)
                class ConfigEntry(_message.Message):
                    __slots__ = ("key", "value")
                    KEY_FIELD_NUMBER: _ClassVar[int]
                    VALUE_FIELD_NUMBER: _ClassVar[int]
                    key: str
                    value: str
                    def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
                CONFIG_FIELD_NUMBER: _ClassVar[int]
                config: _containers.ScalarMap[str, str]
                def __init__(self, config: _Optional[_Mapping[str, str]] = ...) -> None: ...
            class Response(_message.Message):
                __slots__ = ()
                def __init__(self) -> None: ...
            def __init__(self) -> None: ...
        class OnUpdated(_message.Message):
            __slots__ = ()
            class Request(_message.Message):
                __slots__ = ("config_before", "config_after")
                class ConfigBeforeEntry(_message.Message):
                    __slots__ = ("key", "value")
                    KEY_FIELD_NUMBER: _ClassVar[int]
                    VALUE_FIELD_NUMBER: _ClassVar[int]
                    key: str
                    value: str
                    def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
                class ConfigAfterEntry(_message.Message):
                    __slots__ = ("key", "value")
                    KEY_FIELD_NUMBER: _ClassVar[int]
                    VALUE_FIELD_NUMBER: _ClassVar[int]
                    key: str
                    value: str
                    def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
                CONFIG_BEFORE_FIELD_NUMBER: _ClassVar[int]
                CONFIG_AFTER_FIELD_NUMBER: _ClassVar[int]
                config_before: _containers.ScalarMap[str, str]
                config_after: _containers.ScalarMap[str, str]
                def __init__(self, config_before: _Optional[_Mapping[str, str]] = ..., config_after: _Optional[_Mapping[str, str]] = ...) -> None: ...
            class Response(_message.Message):
                __slots__ = ()
                def __init__(self) -> None: ...
            def __init__(self) -> None: ...
        class OnDeleted(_message.Message):
            __slots__ = ()
            class Request(_message.Message):
                __slots__ = ("config",)
                class ConfigEntry(_message.Message):
                    __slots__ = ("key", "value")
                    KEY_FIELD_NUMBER: _ClassVar[int]
                    VALUE_FIELD_NUMBER: _ClassVar[int]
                    key: str
                    value: str
                    def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
                CONFIG_FIELD_NUMBER: _ClassVar[int]
                config: _containers.ScalarMap[str, str]
                def __init__(self, config: _Optional[_Mapping[str, str]] = ...) -> None: ...
            class Response(_message.Message):
                __slots__ = ()
                def __init__(self) -> None: ...
            def __init__(self) -> None: ...
        def __init__(self) -> None: ...
    def __init__(self) -> None: ...
