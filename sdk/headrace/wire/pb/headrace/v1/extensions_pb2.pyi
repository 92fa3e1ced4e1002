from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Extension(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    EXTENSION_UNSPECIFIED: _ClassVar[Extension]
    EXTENSION_PACKED: _ClassVar[Extension]
    EXTENSION_SOURCE_STATE: _ClassVar[Extension]
    EXTENSION_CHECKPOINTS: _ClassVar[Extension]
    EXTENSION_ERROR_CODES: _ClassVar[Extension]

class SourceState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SOURCE_STATE_UNSPECIFIED: _ClassVar[SourceState]
    SOURCE_STATE_READY: _ClassVar[SourceState]
    SOURCE_STATE_INTERRUPTED: _ClassVar[SourceState]
    SOURCE_STATE_ENDED: _ClassVar[SourceState]
EXTENSION_UNSPECIFIED: Extension
EXTENSION_PACKED: Extension
EXTENSION_SOURCE_STATE: Extension
EXTENSION_CHECKPOINTS: Extension
EXTENSION_ERROR_CODES: Extension
SOURCE_STATE_UNSPECIFIED: SourceState
SOURCE_STATE_READY: SourceState
SOURCE_STATE_INTERRUPTED: SourceState
SOURCE_STATE_ENDED: SourceState

class Announcement(_message.Message):
    __slots__ = ("extensions", "recovery", "state_dir")
    EXTENSIONS_FIELD_NUMBER: _ClassVar[int]
    RECOVERY_FIELD_NUMBER: _ClassVar[int]
    STATE_DIR_FIELD_NUMBER: _ClassVar[int]
    extensions: _containers.RepeatedScalarFieldContainer[Extension]
    recovery: bool
    state_dir: str
    def __init__(self, extensions: _Optional[_Iterable[_Union[Extension, str]]] = ..., recovery: _Optional[bool] = ..., state_dir: _Optional[str] = ...) -> None: ...

class StreamSettings(_message.Message):
    __slots__ = ("name", "oldest", "upcoming")
    class OldestEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class UpcomingEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    OLDEST_FIELD_NUMBER: _ClassVar[int]
    UPCOMING_FIELD_NUMBER: _ClassVar[int]
    name: str
    oldest: _containers.ScalarMap[str, str]
    upcoming: _containers.ScalarMap[str, str]
    def __init__(self, name: _Optional[str] = ..., oldest: _Optional[_Mapping[str, str]] = ..., upcoming: _Optional[_Mapping[str, str]] = ...) -> None: ...

class PackedBatch(_message.Message):
    __slots__ = ("count", "last_position", "columns", "has_unreadable")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    LAST_POSITION_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    HAS_UNREADABLE_FIELD_NUMBER: _ClassVar[int]
    count: int
    last_position: bytes
    columns: bytes
    has_unreadable: bool
    def __init__(self, count: _Optional[int] = ..., last_position: _Optional[bytes] = ..., columns: _Optional[bytes] = ..., has_unreadable: _Optional[bool] = ...) -> None: ...

class PackedAcks(_message.Message):
    __slots__ = ("count", "rejections")
    class RejectionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    COUNT_FIELD_NUMBER: _ClassVar[int]
    REJECTIONS_FIELD_NUMBER: _ClassVar[int]
    count: int
    rejections: _containers.ScalarMap[int, str]
    def __init__(self, count: _Optional[int] = ..., rejections: _Optional[_Mapping[int, str]] = ...) -> None: ...
