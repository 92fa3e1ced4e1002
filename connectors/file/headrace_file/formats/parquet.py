"""The rows of a Parquet file."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from headrace import Batch, Fatal, Operation, Rows
from headrace.suggest import did_you_mean
from headrace_file.config import FileSourceConfig
from headrace_file.errors import Damaged
from headrace_file.formats.arrow_values import to_values
from headrace_file.formats.base import Origin, match_field, origin_keys

_BATCH_BYTES = 2**22
_MOST_ROWS = 10_000
_MOST_MICROSECONDS = 2**63 // 1000


class ParquetReader:
    def __init__(
        self, config: FileSourceConfig, origin: Origin, file: BinaryIO, identity: int
    ) -> None:
        self._config, self._origin, self._file, self._identity = config, origin, file, identity

    def read(self, skip: int, limit: Callable[[], int]) -> Iterator[Batch]:
        """Raises Damaged."""
        try:
            for done, table in self._tables(skip):
                start = max(0, skip - done)
                while part := table.slice(start, limit()):
                    yield self._to_batch(part, done + start + 1)
                    start += len(part)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise Damaged(f"it cannot be read as Parquet ({error})") from None

    def _tables(self, skip: int) -> Iterator[tuple[int, Any]]:
        """Yields parts of the file, each with the number of rows before it."""
        file = self._open()
        names = file.schema_arrow.names
        if not names or len(set(names)) < len(names):
            raise Damaged("it has no columns, or two with the same name")
        self._key_fields = [self._key_field(wanted, names) for wanted in self._config.key_fields]
        done = 0
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            if done + group.num_rows <= skip or not group.num_rows:
                done += group.num_rows
                continue
            fitting = _BATCH_BYTES * group.num_rows // max(1, group.total_byte_size)
            size = min(fitting + 1, _MOST_ROWS)
            for table in file.iter_batches(size, row_groups=[index], use_threads=False):
                yield done, table
                done += len(table)

    def _open(self) -> Any:
        """Spark's and Hive's INT96 times have more digits than 64 bits hold, at either end."""
        file = self._open_as("us")
        old = {c.path.split(".")[0] for c in file.schema if c.physical_type == "INT96"}
        if old:
            dotted = [name for name in file.schema_arrow.names if name.split(".")[0] in old]
            for table in file.iter_batches(columns=dotted, use_threads=False):
                if not all(map(_fits_nanoseconds, table.columns)):
                    return file
        return self._open_as("ns") if old else file

    def _open_as(self, unit: str) -> Any:
        return pq.ParquetFile(
            self._file,
            buffer_size=_BATCH_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit=unit,
            page_checksum_verification=True,
            arrow_extensions_enabled=True,
        )

    def _to_batch(self, table: Any, first: int) -> Batch:
        columns: dict[str, Sequence[Any]] = dict(
            zip(table.column_names, map(to_values, table.columns), strict=True)
        )
        numbers: Any = range(first, first + len(table))
        own = {name: columns[name] for name in self._key_fields}
        keys = Rows(own) if own else origin_keys(self._identity, numbers)
        return Batch.uniform(numbers, Operation.CREATE, self._origin.metadata, keys, Rows(columns))

    def _key_field(self, wanted: str, names: list[str]) -> str:
        if (name := match_field(wanted, names)) is None:
            hint = did_you_mean(wanted, names)
            raise Fatal(f'{self._origin.name} lacks the column "{wanted}" of "keyFields"{hint}')
        return name


def _fits_nanoseconds(array: Any) -> bool:
    if pa.types.is_struct(array.type):
        return all(map(_fits_nanoseconds, array.flatten()))
    if pa.types.is_nested(array.type):
        return _fits_nanoseconds(array.values)
    if not pa.types.is_timestamp(array.type):
        return True
    counts = array.view(pa.int64()).drop_null().to_pylist()
    return max(map(abs, counts), default=0) < _MOST_MICROSECONDS
