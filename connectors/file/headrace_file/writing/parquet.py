"""Parquet cannot be appended to, so a chunk is an Arrow stream, and the roll makes the file."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO, ClassVar

import pyarrow as pa
import pyarrow.parquet as pq

from headrace import Batch
from headrace.record import Fields
from headrace_file.writing.arrow_types import to_fields, widen, widens
from headrace_file.writing.encoder import Encoder, columns_of, rows_of

log = logging.getLogger(__name__)

_GROUP_BYTES = 2**25
_GATHERED_CHUNKS = 200


class ParquetEncoder(Encoder):
    is_merged: ClassVar[bool] = True
    suffix = ".parquet"
    _shape: Any = pa.struct([])

    def prepare(self, records: Batch) -> Sequence[Fields]:
        return rows_of(records)

    def encode(self, items: Sequence[Fields]) -> bytes:
        table = pa.record_batch(to_fields(columns_of(items), len(items), self._shape))
        old, self._shape = self._shape, pa.struct(table.schema)
        for field in old:
            if not widens(field.type, new := self._shape.field(field.name).type):
                self.layout += 1
                message = 'the column "%s" goes from %s to %s, in a new file'
                log.warning(message, field.name, field.type, new)
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write(table)
        return bytes(stream.getvalue())


def merge(last: bytes, chunks: Iterable[bytes], codec: str | None, output: BinaryIO) -> None:
    """The last chunk has every column that any has."""
    schema = pa.ipc.open_stream(last).schema
    group: list[Any] = []
    loose: list[Any] = []
    size = 0
    with pq.ParquetWriter(output, schema, compression=codec or "snappy") as writer:
        for chunk in chunks:
            table = pa.ipc.open_stream(chunk).read_next_batch()
            if table.schema != schema:
                widened = widen(table.to_struct_array(), pa.struct(schema))
                table = pa.RecordBatch.from_struct_array(widened)
            loose.append(table)
            size += len(chunk)
            if size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group + loose))
                group, loose, size = [], [], 0
            elif len(loose) == _GATHERED_CHUNKS:  # each small one costs kilobytes of memory
                group, loose = [*group, pa.concat_batches(loose)], []
        if size:
            writer.write_table(pa.Table.from_batches(group + loose))
