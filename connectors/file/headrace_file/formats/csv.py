"""CSV rows, whose values stay text."""

import csv
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import NoReturn

from headrace import Fatal, Record, Rows
from headrace.columns import DelimitedRows
from headrace.suggest import did_you_mean
from headrace_file.formats import csv_layout
from headrace_file.formats.base import Decoded, Decoder, Supply, match_field

log = logging.getLogger(__name__)

_SAMPLE_LINES = 100

csv.field_size_limit(2**31 - 1)  # the limit that counts is that on the whole record


class CsvDecoder(Decoder):
    def start(self, lines: list[bytes], supply: Supply) -> int | None:
        config = self.config
        wanted = _SAMPLE_LINES + config.header_line
        if len(lines) < wanted and supply is Supply.MORE:
            return None
        sample = [line.decode(config.encoding, "replace") for line in lines[:wanted]]
        if not config.quotes:
            sample = [line.replace('"', "'") for line in sample]
        try:
            layout = csv_layout.recognise(
                sample, config.separator_character, config.header_line, config.columns
            )
        except ValueError as error:
            self._fail(error)
        may_grow = supply is Supply.LATER and len(lines) < wanted
        if layout is None:
            return (
                None if len(lines) < wanted else self._fail('no header in sight; set "headerLine"')
            )
        # What looks like the header may yet turn out to be a title.
        rows = [line for line in sample[layout.preamble :] if line.strip()]
        if may_grow and (not rows or (layout.width == 1 and csv_layout.may_be_a_header(rows[-1]))):
            return None
        if any("\N{REPLACEMENT CHARACTER}" in name for name in layout.names if name):
            self._fail(f"line {layout.preamble} is {self._not_text()}")
        if layout.skipped_titles:
            log.info("%s: taking line %d as the header", self.path, layout.preamble)
        self._layout = replace(layout, quoting=config.quotes)
        self._key_fields = list(map(self._key_field, config.key_fields))
        self._nulls = {"" if text == "empty" else text: None for text in config.null_values}
        return layout.preamble

    def decode(self, lines: list[bytes], first: int, supply: Supply) -> Decoded:
        try:
            rows = self._unsplit(lines) or self._parsed(lines)
        except csv.Error, ValueError:
            rows = None
        if rows is None:
            return self._row_by_row(lines, first, supply)
        if self._nulls:
            rows = Rows({name: self._with_nulls(cells) for name, cells in rows.columns.items()})
        keys = {name: rows.columns[name] for name in self._key_fields}
        if keys and not all(map(any, zip(*keys.values(), strict=True))):
            return self._row_by_row(lines, first, supply)
        return self.every_line(first, rows, Rows(keys) if keys else None)

    def _unsplit(self, lines: list[bytes]) -> Rows | None:
        """For lines that need no parser: no quotes, none blank, and all as wide as the header."""
        separator, names = self._layout.separator, self._layout.names
        text = b"".join(lines).decode(self.config.encoding)
        if '"' in text or self._layout.spaced or len(names) < 2 or not all(names):
            return None
        rows = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
        widths = set(map(str.count, rows, repeat(separator)))
        if widths != {len(names) - 1} or any(map(bytes.isspace, lines)):
            return None
        if separator * (len(names) - 1) in rows:
            return None
        return DelimitedRows(names, separator, rows)

    def _parsed(self, lines: list[bytes]) -> Rows | None:
        """For lines that are each one well-formed row, and not blank."""
        names = self._layout.names
        rows = list(self._layout.reader(map(bytes.decode, lines, repeat(self.config.encoding))))
        if len(rows) != len(lines) or not all(map(any, rows)) or any(map(bytes.isspace, lines)):
            return None
        named = list(zip(names, zip(*rows, strict=True), strict=True))
        if any(any(cells) for name, cells in named if not name):
            return None
        return Rows({name: cells for name, cells in named if name})

    def _row_by_row(self, lines: list[bytes], first: int, supply: Supply) -> Decoded:
        records: dict[int, Record] = {}
        text = [line.decode(self.config.encoding, "surrogateescape") for line in lines]
        start = 0
        while start < len(lines):
            feed = _Feed(text, start)
            try:
                cells = next(self._layout.reader(feed))
            except csv.Error:
                if feed.ran_dry and supply is not Supply.NEVER:
                    break
                # Only this line is given up: a stray quote must not take the next rows with it.
                problem = "a quote is never closed" if feed.ran_dry else "a quote is out of place"
                problem += '; if quotes are ordinary characters here, set "quotes" to false'
                records[first + start] = self.unreadable(first + start, lines[start], problem)
                start += 1
                continue
            if not self._is_blank(cells, text[start]):
                try:
                    record = self._to_record(cells)
                except ValueError as error:
                    record = self.unreadable(
                        first + start, b"".join(lines[start : feed.next]), error
                    )
                records[first + feed.next - 1] = record
            start = feed.next
        return self.some_lines(start, records)

    def _is_blank(self, cells: list[str], line: str) -> bool:
        # In a file of one column, "" is how an empty value is told from a blank line.
        return line.isspace() or (
            not any(cells) and (len(cells), len(self._layout.names)) != (1, 1)
        )

    def _to_record(self, cells: list[str]) -> Record:
        names = self._layout.names
        try:
            "".join(cells).encode()
        except UnicodeEncodeError:
            raise ValueError(self._not_text()) from None
        if not self._layout.fits(cells):
            width = self._layout.width
            if len(cells) == len(names):
                raise ValueError(
                    'a column that has no name has a value; set "headerLine" to keep it'
                )
            raise ValueError(f"the row has {len(cells)} fields and the header has {width}")
        row = {
            name: cell for name, cell in zip(names, self._with_nulls(cells), strict=False) if name
        }
        key = {name: row[name] for name in self._key_fields}
        if key and not any(key.values()):
            raise ValueError(f"the key ({', '.join(key)}) is empty")
        return self.record(row, key or None)

    def _with_nulls(self, cells: Sequence[str]) -> Sequence[str | None]:
        return list(map(self._nulls.get, cells, cells)) if self._nulls else cells

    def _key_field(self, wanted: str) -> str:
        names = [name for name in self._layout.names if name]
        if (name := match_field(wanted, names)) is None:
            hint = did_you_mean(wanted, names) or f"; it has {', '.join(names)[:500]}"
            self._fail(f'the header lacks the column "{wanted}" of "keyFields"{hint}')
        return name

    def _not_text(self) -> str:
        return f'not {self.config.encoding} text; set "encoding" to what the file is saved in'

    def _fail(self, problem: object) -> NoReturn:
        raise Fatal(f"{self.path}: {problem}")


class _Feed:
    """Lines from a given one on, remembering how far the CSV reader went."""

    def __init__(self, lines: list[str], start: int) -> None:
        self._lines = lines
        self.next = start
        self.ran_dry = False

    def __iter__(self) -> Iterator[str]:
        while self.next < len(self._lines):
            self.next += 1
            yield self._lines[self.next - 1]
        self.ran_dry = True
