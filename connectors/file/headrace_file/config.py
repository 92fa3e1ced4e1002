"""The settings of the file source and destination."""

import codecs
from pathlib import Path
from typing import Literal

from headrace import DestinationConfig, Problems, SourceConfig, setting

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class FileSourceConfig(SourceConfig):
    path: Path = setting("The file to read.")
    format: Literal["lines", "jsonl", "csv", "opencdc"] = setting(
        "What the file holds: raw lines, a JSON object a line, CSV, or an OpenCDC record a line.",
        default="lines",
    )
    follow: bool = setting(
        "Whether to wait for the file and for more lines. If false, the source ends with the file.",
        default=True,
    )
    key_fields: list[str] = setting(
        "For csv and jsonl: the fields that form the key. Without them, it is the file and line.",
        default=[],
    )
    collection: str = setting("The records' collection. By default, the file's stem.", default="")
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
        "Whether to go on when lines are known to have vanished before they were delivered.",
        default=False,
    )

    @property
    def separator_character(self) -> str:
        return _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)

    def check(self) -> Problems:
        yield from super().check()
        if self.key_fields and self.format not in ("csv", "jsonl"):
            yield "keyFields", f'needs "format" to be csv or jsonl, and it is {self.format}'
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
        if len(self.separator_character) > 1 or self.separator == '"':
            yield "separator", "must be one character other than a quote, or tab or space"
        if self.columns and self.header_line:
            yield "columns", 'is for a file with no header, so it cannot go with "headerLine"'
        if len(set(self.columns)) < len(self.columns):
            yield "columns", "repeats a name"
        try:
            if codecs.BOM_UTF8 + b"\n" != (end := "\n".encode(self.encoding)) != b"\n":
                yield "encoding", f"writes a line end as {len(end)} bytes; save the file as UTF-8"
        except LookupError:
            yield "encoding", f'"{self.encoding}" is not a known text encoding'


class FileDestinationConfig(DestinationConfig):
    path: Path = setting("The file to append to. It is created if it is missing.")
