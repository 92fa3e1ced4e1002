"""The messages of the Run streams, as bytes, in the plain form and in the packed one.

Whatever reads a message raises Malformed if it cannot.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from google.protobuf.message import DecodeError, Message

from headrace.batch import Batch
from headrace.record import ERROR
from headrace.wire import packed, plain
from headrace.wire.errors import Malformed
from headrace.wire.framing import field_prefix
from headrace.wire.pb.connector.v2.destination_pb2 import Destination
from headrace.wire.pb.connector.v2.source_pb2 import Source
from headrace.wire.pb.headrace.v1.extensions_pb2 import PackedBatch, SourceState
from headrace.wire.pb.headrace.v1.views_pb2 import RecordView, RequestView, ResponseView

_ACKS = Destination.Run.Response.ACKS_FIELD_NUMBER
_POSITION = Destination.Run.Response.Ack.POSITION_FIELD_NUMBER


class Acks(NamedTuple):
    """A destination's answer for its oldest unanswered records."""

    size: int
    rejections: Mapping[int, str]
    positions: Sequence[bytes] | None
    """Only the plain form repeats them."""


@dataclass(frozen=True)
class Form:
    """Writes messages in the form that was announced. Reading needs no such choice."""

    is_packed: bool
    with_schemas: Callable[[Batch], Batch] | None = None
    """In the plain form: turns structured data into Avro."""

    def records(self, batch: Batch) -> bytes:
        """Both a source's response and a destination's request."""
        if not self.is_packed:
            return plain.encode(self.with_schemas(batch) if self.with_schemas else batch)
        header = PackedBatch(
            count=len(batch),
            last_position=batch.positions[-1],
            has_unreadable=ERROR in batch.metadata_names(),
        ).SerializeToString()
        # Framed by hand, because protobuf would copy the columns three times.
        columns = packed.pack(batch)
        header += field_prefix(PackedBatch.COLUMNS_FIELD_NUMBER, len(columns))
        outer = field_prefix(Source.Run.Response.PACKED_FIELD_NUMBER, len(header) + len(columns))
        return outer + header + columns

    def destination_acks(self, positions: Sequence[bytes], rejections: Mapping[int, str]) -> bytes:
        if not (self.is_packed or rejections):
            return plain.repeated(positions, _ACKS, _POSITION)
        message = Destination.Run.Response()
        if self.is_packed:
            message.packed.count = len(positions)
            message.packed.rejections.update(rejections)
        else:
            for position in positions:
                message.acks.add(position=position)
            for index, reason in rejections.items():
                message.acks[index].error = reason
        return message.SerializeToString()

    def source_acks(self, spans: Sequence[tuple[Parcel, int, int]]) -> bytes:
        """Acks the records from `start` to `stop` of each parcel."""
        message = Source.Run.Request()
        for parcel, start, stop in spans:
            if self.is_packed:
                message.ack_count += stop - start
            else:
                message.ack_positions.extend(parcel.positions[start:stop])
        return message.SerializeToString()


class Parcel:
    """A source's response as the host holds it: bytes to forward, opened only when need be."""

    def __init__(self, message: bytes) -> None:
        view = _parse(ResponseView, message)
        self.message, self.arrived = message, time.monotonic()
        self.state = view.state
        self.is_checkpoint = bool(view.checkpoint)
        if _is_packed(view):
            self.count: int = view.packed.count
            self.last_position: bytes = view.packed.last_position
            self._suspect = view.packed.has_unreadable
        else:
            self.positions = (
                [view.checkpoint] if view.checkpoint else [r.position for r in view.records]
            )
            self.count = len(self.positions)
            self.last_position = self.positions[-1] if self.positions else b""
            self._suspect = bool(view.records) and ERROR.encode() in message

    @cached_property
    def positions(self) -> Sequence[bytes]:
        return self.open().positions

    def position(self, index: int) -> bytes:
        return self.last_position if index == self.count - 1 else self.positions[index]

    def open(self) -> Batch:
        return read_records([self.message])

    def unreadable(self) -> dict[int, str]:
        """Why, by index, for each record that stands in for a change the source could not read."""
        return self.open().unreadable() if self._suspect else {}


def checkpoint(position: bytes) -> bytes:
    return Source.Run.Response(checkpoint=position).SerializeToString()


def source_state(state: SourceState) -> bytes:
    return Source.Run.Response(state=state).SerializeToString()


def read_records(messages: Sequence[bytes]) -> Batch:
    """The records of consecutive messages, as one batch."""
    try:
        return Batch.join(list(_read_batches(messages)))
    except (DecodeError, ValueError, TypeError, LookupError, OverflowError) as error:
        raise Malformed(f"{type(error).__name__}: {error}") from None


def _read_batches(messages: Sequence[bytes]) -> Iterator[Batch]:
    records: list[RecordView] = []
    for message in map(RequestView.FromString, messages):
        if _is_packed(message):
            header, batch = message.packed, packed.unpack(message.packed.columns)
            # The host goes by the header alone when it matches acks and stores positions.
            if (header.count, header.last_position) != (len(batch), batch.positions[-1]):
                raise Malformed("its count or last position is not that of its records")
            yield batch
        else:
            records += message.records
    if records or not messages:
        yield plain.decode(records)


def read_destination_acks(message: bytes) -> Acks:
    response = _parse(Destination.Run.Response, message)
    if count := response.packed.count:
        rejections = dict(response.packed.rejections)
        if max(rejections, default=0) >= count:
            raise Malformed("it rejects a record that it does not answer")
        return Acks(count, rejections, None)
    acks = response.acks
    rejections = {index: ack.error for index, ack in enumerate(acks) if ack.error}
    return Acks(len(acks), rejections, [ack.position for ack in acks])


def read_source_acks(message: bytes) -> int:
    """How many of its oldest unacked records a source is acked."""
    request = _parse(Source.Run.Request, message)
    return request.ack_count or len(request.ack_positions)


def _parse[MessageT: Message](kind: type[MessageT], message: bytes) -> MessageT:
    try:
        return kind.FromString(message)
    except DecodeError as error:
        raise Malformed(str(error)) from None


def _is_packed(view: RequestView | ResponseView) -> bool:
    if not view.HasField("packed"):
        return False
    if view.records or not view.packed.count:
        raise Malformed("its packed batch has no count, or has plain records beside it")
    return True
