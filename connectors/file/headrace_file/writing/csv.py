"""CSV with a header. A null is an empty cell, and empty text is `""`, as PostgreSQL has them."""

from collections.abc import Sequence
from decimal import Decimal
from types import NoneType
from typing import Any

from headrace import Batch
from headrace.record import Fields
from headrace.values import to_json_lines, to_text
from headrace_file.config import FileDestinationConfig
from headrace_file.writing.encoder import TextEncoder, columns_of, rows_of

_UNQUOTED = {int, float, bool, Decimal, NoneType}


class CsvEncoder(TextEncoder):
    extension = ".csv"

    def __init__(self, config: FileDestinationConfig) -> None:
        super().__init__(config)
        self.separator = config.separator_character
        self.names: list[str] = []
        """A new one goes at the end."""

    def prepare(self, records: Batch) -> Sequence[Fields]:
        return rows_of(records)

    def encode(self, items: Sequence[Fields]) -> bytes:
        columns = columns_of(items)
        known = set(self.names)
        if new := [name for name in columns if name not in known]:
            self.names += new
            self.layout += 1
        cells = [self.cells(columns.get(name) or [None] * len(items)) for name in self.names]
        if len(cells) == 1:  # readers skip a blank line
            cells = [[cell or '""' for cell in cells[0]]]
        lines = map(self.separator.join, zip(*cells, strict=True))
        return self.compress("\n".join([*lines, ""]).encode())

    def head(self) -> bytes:
        return self.compress(f"{self.separator.join(self.cells(self.names))}\n".encode())

    def cells(self, values: Sequence[Any]) -> Sequence[str]:
        kinds = set(map(type, values))
        if kinds <= _UNQUOTED:
            text = to_json_lines(values).decode().replace("null", "").replace('"', "")
            if self.separator not in text:
                return text.split("\n")[:-1]
        elif kinds == {str} and all(values) and not self._needs_quotes("".join(values)):
            return values
        return ["" if value is None else self._quoted(to_text(value)) for value in values]

    def _quoted(self, text: str) -> str:
        if text and not self._needs_quotes(text):
            return text
        return '"' + text.replace('"', '""') + '"'

    def _needs_quotes(self, text: str) -> bool:
        return self.separator in text or '"' in text or "\n" in text or "\r" in text
