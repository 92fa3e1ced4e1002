"""The settings of the file source and destination."""

import codecs
import dataclasses
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import ClassVar, Literal

from headrace import DestinationConfig, Problems, SourceConfig, setting
from headrace.cdc import ChangeConfig
from headrace_file.location import Location
from headrace_file.writing.dates import DatePattern, checked_folder

_DATE_WRITER = "DatePathWriter"
_UNFINISHED = ["*.tmp", "*.part", "*.filepart", "*.crdownload", "*._COPYING_", "_temporary"]
_BOOKKEEPING = ["_SUCCESS", "_metadata", "_common_metadata", "_spark_metadata", "lost+found"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class FileSourceConfig(Location, ChangeConfig):
    stream_setting: ClassVar = "path"
    start_settings: ClassVar = {"resumeReset": ("", "NEWEST")}
    offset_types: ClassVar = ("comparable",)
    usual_poll_ms: ClassVar = 1000

    given_path: Path | None = setting(
        "The file, folder or glob to read. Required without `uri`.", name="path", default=None
    )
    on_record_fail: Literal["FATAL", "DLQ", "SKIP", "MUTE"] = setting(
        "When a row or a file cannot be read: stop, dead-letter it, or leave it out.", default="DLQ"
    )
    format: Literal["lines", "jsonl", "csv", "opencdc", "parquet", "sequence"] = setting(
        "What a file holds. See the formats below.", default="lines"
    )
    emit: Literal["records", "changes"] = setting(
        "The records inside the files, or one for each file that is created, changed or deleted.",
        default="records",
    )
    follow: bool = setting(
        "Whether to wait for more files and lines. If false, the source ends with what is there.",
        default=True,
    )
    settle: timedelta = setting(
        "How long a watched file must stay the same to count as complete.",
        default=timedelta(seconds=5),
    )
    settle_unended: timedelta = setting(
        "The same for a last line with no line end, or a file that is cut short.",
        default=timedelta(minutes=10),
    )
    exclude: list[str] = setting(
        "Names of files and folders to leave out, with wildcards.",
        default=[".*", *_UNFINISHED, *_BOOKKEEPING],
    )
    key_fields: list[str] = setting(
        "For rows: the fields that form the key. Without them, it is the file and line.",
        default=[],
    )
    collection: str = setting(
        "The records' collection. By default, the stem of the file or folder.", default=""
    )
    encoding: str = setting("For csv: the text encoding, such as cp1252.", default="utf-8")
    separator: str = setting(
        "For csv: one character, or `tab` or `space`. By default it is recognised.", default=""
    )
    header_line: int = setting(
        "For csv: the line that has the column names. By default it is recognised.",
        default=0,
        minimum=0,
        maximum=10_000,
    )
    quotes: bool = setting("For csv: whether double quotes can enclose a value.", default=True)
    columns: list[str] = setting("For csv with no header: the column names.", default=[])
    null_values: list[str] = setting(
        "For csv: the cell values that mean null. Write `empty` for an empty cell.", default=[]
    )
    skip_missing: bool = setting(
        "Whether to go on when lines or files have vanished before they were delivered.",
        default=False,
    )

    @property
    def separator_character(self) -> str:
        return _character(self.separator)

    def given_for_watching(self) -> Iterator[str]:
        """The settings that are given, of those that a single followed file has no use for."""
        common = {field.name for field in dataclasses.fields(SourceConfig)}
        policy = {field.name for field in dataclasses.fields(ChangeConfig)} - common
        unused = {*policy, "settle", "settle_unended", "exclude"} - {"dlq_suffix"}
        described = zip(dataclasses.fields(self), self.describe().items(), strict=True)
        for field, (name, declared) in described:
            is_given = getattr(self, field.name) != declared.default
            if is_given and field.name in unused:
                yield name

    def check(self) -> Problems:
        yield from super().check()
        if self.emit == "changes" and self.format != "lines":
            yield "format", 'has no effect when "emit" is changes, since no file is opened'
        if self.key_fields and self.format not in ("csv", "jsonl", "parquet"):
            wanted = "csv, jsonl or parquet"
            yield "keyFields", f'needs "format" to be {wanted}, and it is {self.format}'
        csv_only = {
            "encoding": self.encoding != "utf-8",
            "separator": self.separator,
            "headerLine": self.header_line,
            "quotes": not self.quotes,
            "columns": self.columns,
            "nullValues": self.null_values,
        }
        for name, given in csv_only.items():
            if given and self.format != "csv":
                yield name, f'needs "format" to be csv, and it is {self.format}'
        yield from _check_separator(self.separator)
        if self.columns and self.header_line:
            yield "columns", 'is for a file with no header, so it cannot go with "headerLine"'
        if len(set(self.columns)) < len(self.columns):
            yield "columns", "repeats a name"
        try:
            if codecs.BOM_UTF8 + b"\n" != (end := "\n".encode(self.encoding)) != b"\n":
                yield "encoding", f"writes a line end as {len(end)} bytes; save the file as UTF-8"
        except LookupError:
            yield "encoding", f'"{self.encoding}" is not a known text encoding'


class FileDestinationConfig(Location, DestinationConfig):
    stream_setting: ClassVar = "path"

    given_path: Path | None = setting(
        "The file to append to, or the folder of rolling files. Required without `uri`.",
        name="path",
        default=None,
    )
    format: Literal["lines", "jsonl", "csv", "parquet", "sequence"] = setting(
        "What a file holds. See the formats below.", default="lines"
    )
    compression: Literal["none", "gzip", "zstd"] | None = setting(
        "By default none, but Snappy within Parquet and zlib within a sequence file.", default=None
    )
    separator: str = setting("For csv: one character, or `tab` or `space`.", default=",")
    date_format: str | None = setting(
        "The folder of a file, as a Java date pattern in UTC. By default, `yyyy/MM/dd`.",
        name="path.format",
        default=None,
    )
    writer: str | None = setting(
        "A function that gives each record's folder: `file.py:name` or `package.module:name`.",
        name="path.writer",
        default=None,
    )
    max_rows: int | None = setting(
        "The most records in a file. By default, or with -1, there is no limit.",
        name="path.maxRows",
        default=None,
        minimum=-1,
    )
    max_bytes: int | None = setting(
        "The size at which a file is rolled. By default, 128 MiB.",
        name="path.maxBytes",
        default=None,
        minimum=1,
    )
    max_age: timedelta | None = setting(
        "The age at which a file is rolled. By default, 5m.", name="path.maxAge", default=None
    )
    buffer_size: int | None = setting(
        "The most bytes in one write call. By default, or with -1, a whole batch.",
        name="path.bufferSize",
        default=None,
        minimum=-1,
    )
    sequence_compression: Literal["NONE", "RECORD", "BLOCK"] | None = setting(
        "For sequence: what is compressed. By default, NONE.", name="path.compression", default=None
    )
    as_bytes: bool | None = setting(
        "For sequence: whether keys and values are BytesWritable, as by default, or Text.",
        name="path.asBytes",
        default=None,
    )
    block_size: int | None = setting(
        "For sequence: the bytes of records between sync marks. By default, or with -1, 1,000,000.",
        name="path.blockSize",
        default=None,
        minimum=-1,
    )

    @property
    def rolls(self) -> bool:
        """Whether `path` is a folder of rolling files, and not one appended file."""
        limits = self.max_rows, self.max_bytes, self.max_age, self.buffer_size
        given = any(value is not None for value in (self.date_format, self.writer, *limits))
        return given or not self.is_plain or self.format in ("parquet", "sequence")

    @property
    def own_writer(self) -> str | None:
        return None if (self.writer or "").split(".")[-1] == _DATE_WRITER else self.writer

    @property
    def date_pattern(self) -> DatePattern:
        return DatePattern(self.date_format or "yyyy/MM/dd")

    @property
    def separator_character(self) -> str:
        return _character(self.separator)

    def checked_folder(self, folder: str) -> str:
        """Raises ValueError. At the roll, after the acks, a refusal would come too late."""
        if ":" in folder and self.address.protocol in ("hdfs", "viewfs"):
            raise ValueError("gives a folder with a colon, which HDFS does not allow")
        return checked_folder(folder)

    def check(self) -> Problems:
        yield from super().check()
        yield from self._check_format()
        sizes = {
            "path.maxRows": self.max_rows,
            "path.maxAge": self.max_age,
            "path.bufferSize": self.buffer_size,
            "path.blockSize": self.block_size,
        }
        for name, size in sizes.items():
            if size is not None and not size:
                yield name, "cannot be 0"
        if self.own_writer and ":" not in self.own_writer:
            yield "path.writer", f"must be file.py:name, package.module:name or {_DATE_WRITER}"
        if self.own_writer and self.date_format:
            yield "path.format", 'has no effect beside a "path.writer" of your own'
        try:
            self.checked_folder(self.date_pattern.format(datetime.now(UTC)))
        except ValueError as error:
            yield "path.format", str(error)

    def _check_format(self) -> Problems:
        needs = {
            "separator": (self.separator != ",", ["csv"]),
            "sdk.record.format": (self.format_name != "opencdc/json", ["lines", "sequence"]),
            "path.compression": (self.sequence_compression, ["sequence"]),
            "path.asBytes": (self.as_bytes is not None, ["sequence"]),
            "path.blockSize": (self.block_size, ["sequence"]),
        }
        for name, (given, formats) in needs.items():
            if given and self.format not in formats:
                yield name, f'needs "format" to be {" or ".join(formats)}, and it is {self.format}'
        yield from _check_separator(self.separator)
        if self.format == "sequence" and self.compression:
            is_compressed = self.sequence_compression in ("RECORD", "BLOCK")
            if self.compression == "zstd":
                yield "compression", "cannot be zstd, which Hadoop reads only with native libraries"
            elif is_compressed != (self.compression == "gzip"):
                yield "compression", 'contradicts "path.compression"'


def _character(separator: str) -> str:
    return _SEPARATOR_NAMES.get(separator.lower(), separator)


def _check_separator(separator: str) -> Problems:
    if len(_character(separator)) > 1 or separator == '"':
        yield "separator", "must be one character other than a quote, or tab or space"
