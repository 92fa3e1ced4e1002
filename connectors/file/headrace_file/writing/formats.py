"""The file formats that the destination writes."""

from collections.abc import Callable, Iterable
from typing import BinaryIO

from headrace_file.config import FileDestinationConfig
from headrace_file.errors import load
from headrace_file.writing.csv import CsvEncoder
from headrace_file.writing.encoder import Encoder, JsonLinesEncoder, LinesEncoder
from headrace_file.writing.sequence import SequenceEncoder

_PARQUET = "headrace_file.writing.parquet"


def encoder_for(config: FileDestinationConfig) -> Encoder:
    others: dict[str, Callable[[FileDestinationConfig], Encoder]]
    others = {"jsonl": JsonLinesEncoder, "csv": CsvEncoder, "sequence": SequenceEncoder}
    if config.format == "parquet":
        others["parquet"] = load(_PARQUET, "parquet").ParquetEncoder
    return others.get(config.format, LinesEncoder)(config)


def merge(last: bytes, chunks: Iterable[bytes], codec: str | None, output: BinaryIO) -> None:
    """Only Parquet needs it. A file that an earlier run left may be of any format."""
    load(_PARQUET, "parquet").merge(last, chunks, codec, output)
