"""Works out a CSV file's separator and header from its first lines, or says what is unclear."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

_SEPARATORS = ",;\t|"
_MOST_TITLES = 6
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
# Years are left out, since they are common as column names.
_NUMBER = re.compile(r"(?!(?:19|20)\d\d$)[-+]?\d+(?:[.,]\d+)?")


@dataclass(frozen=True)
class Layout:
    separator: str
    spaced: bool
    """Whether a space follows each separator, and is no part of the value."""
    names: list[str]
    """Empty for a column that has neither a name nor values."""
    preamble: int
    """How many lines precede the rows."""
    skipped_titles: bool = False
    quoting: bool = True

    @cached_property
    def width(self) -> int:
        return len(_trimmed(self.names))

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.spaced,
            strict=True,
            quoting=csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE,
        )

    def fits(self, cells: Sequence[str]) -> bool:
        """Whether the row has a cell for each name, and no value without one."""
        named = sum(bool(name and cell) for name, cell in zip(self.names, cells, strict=False))
        return len(cells) >= self.width and named == sum(map(bool, cells))


class _Row(NamedTuple):
    first_line: int
    last_line: int
    cells: list[str]
    filled: list[str]
    """The cells, stripped, up to the last that has text."""
    after_blank: bool


@dataclass
class _Reading:
    """The file as it reads with one separator."""

    separator: str
    titles: list[_Row]
    header: _Row
    rows: list[_Row]

    def fits(self, row: _Row) -> bool:
        return len(row.filled) <= len(self.header.filled) <= len(row.cells)

    @property
    def fit(self) -> float:
        return sum(map(self.fits, self.rows)) / len(self.rows) if self.rows else 1

    @property
    def spaced(self) -> bool:
        later = self.header.cells[1 : len(self.header.filled)]
        return bool(later) and all(cell.startswith(" ") for cell in later)

    @property
    def is_convincing(self) -> bool:
        return (
            len(self.header.filled) > 1
            and self.fit >= 0.5
            and bool(self.rows or not self.titles or self.header.after_blank)
        )


def recognise(
    lines: list[str], separator: str, header_line: int, columns: list[str]
) -> Layout | None:
    """Returns None if there is no header so far. Raises ValueError rather than guess."""
    skip = 0
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])):
        separator, skip = separator or hint[1], 1
    skip = max(skip, header_line - 1)
    tables = {s: rows for s in separator or _SEPARATORS if (rows := _rows(lines, s, skip))}
    if not tables:
        if header_line and any(map(str.strip, lines)) and len(lines) >= header_line:
            raise ValueError(f'line {header_line}, which "headerLine" names, is blank')
        return None
    if columns:
        best = max(tables, key=lambda s: sum(len(r.cells) == len(columns) for r in tables[s]))
        return Layout(best, False, columns, skip)

    plain = [_Reading(s, [], rows[0], rows[1:]) for s, rows in tables.items()]
    readings = plain if header_line else [_below_titles(s, rows) for s, rows in tables.items()]
    reading = _choose(readings, plain)
    if not header_line:
        _check_that_the_header_is_one(reading)
    layout = Layout(
        reading.separator, reading.spaced, [], reading.header.last_line, bool(reading.titles)
    )
    return replace(layout, names=_names(reading, explicit=bool(header_line)))


def _rows(lines: list[str], separator: str, skip: int) -> list[_Row]:
    """The rows that are not blank."""
    rows = []
    reader = csv.reader(lines[skip:], delimiter=separator, skipinitialspace=False)
    spaced = csv.reader(lines[skip:], delimiter=separator, skipinitialspace=separator != " ")
    last, after_blank = skip, False
    for cells, tidy in zip(reader, spaced, strict=False):
        first, last = last + 1, skip + spaced.line_num
        if filled := _trimmed([cell.strip() for cell in tidy]):
            rows.append(
                _Row(first, last, cells if len(cells) == len(tidy) else tidy, filled, after_blank)
            )
        after_blank = not filled
    return rows


def _below_titles(separator: str, rows: list[_Row]) -> _Reading:
    """Titles are lone cells, comments, and whatever narrower rows a blank one sets apart."""
    start = 0
    for index, row in enumerate(rows):
        narrower = all(len(above.filled) < len(row.filled) for above in rows[start:index])
        if row.after_blank and index > start and narrower and _could_be_names(row):
            start = index
        below = rows[index + 1 : index + 10]
        wider = sum(len(other.filled) > len(row.filled) for other in below)
        is_comment = row.filled[0].startswith("#") and 2 * wider > len(below)
        if index == start and (len(row.filled) == 1 or is_comment):
            start += 1
    start = start if start < len(rows) else 0
    return _Reading(separator, rows[:start], rows[start], rows[start + 1 :])


def _choose(readings: list[_Reading], plain: list[_Reading]) -> _Reading:
    def merit(reading: _Reading) -> tuple[bool, int, float, int]:
        leads = not reading.rows or reading.fits(reading.rows[0])
        return leads, -reading.header.first_line, reading.fit, len(reading.header.filled)

    convincing = sorted((r for r in readings if r.is_convincing), key=merit, reverse=True)
    if len(convincing) > 1 and merit(convincing[0]) == merit(convincing[1]):
        first, second = (reading.separator for reading in convincing[:2])
        raise ValueError(f'the separator could be {first!r} or {second!r}; set "separator"')
    widest = max(plain, key=lambda reading: len(reading.header.filled))
    if convincing and not (convincing[0].titles and len(widest.header.filled) > 2 and widest.fit):
        return convincing[0]
    return widest


def _check_that_the_header_is_one(reading: _Reading) -> None:
    header, rows, titles = reading.header, reading.rows, reading.titles
    line, advice = header.first_line, 'set "headerLine" to the line that has the column names'
    unclear = f"could be a title or the name of the only column; {advice}"
    if not _could_be_names(header):
        raise ValueError(
            f'line {line} looks like data, not column names; {advice}, or set "columns"'
        )
    if rows and reading.fit < 0.5 and not reading.fits(rows[0]):
        usual = Counter(len(row.filled) for row in rows).most_common(1)[0][0]
        if usual > len(header.filled):
            raise ValueError(
                f"line {line} has {len(header.filled)} fields and most rows have {usual}; {advice}"
            )
    if rows[1:] and rows[0].after_blank and not rows[1].after_blank and _could_be_names(rows[0]):
        if len(header.filled) == 1:
            raise ValueError(f"line {line} {unclear}")
        if reading.spaced or not _could_be_names(rows[1]):
            raise ValueError(f"line {line} could be a title or the header; {advice}")
    if _has_a_table(titles):
        raise ValueError(
            f"there seem to be two tables, of which the second starts at line {line}; {advice}"
        )
    set_apart = header.after_blank and len(titles) <= _MOST_TITLES
    if (
        titles
        and not set_apart
        and all(len(t.cells) == 1 and t.filled[0][0] != "#" for t in titles)
    ):
        # "name", "Smith, Jo", "Li, Wu" is one column, though it reads well as a title and two.
        has_numbers = not all(map(_could_be_names, rows))
        titled = " " in titles[0].filled[0] or len(header.filled) > 2
        if len(titles) > _MOST_TITLES or not (has_numbers or (titled and not reading.spaced)):
            raise ValueError(f"line {titles[0].first_line} {unclear}")


def _has_a_table(rows: list[_Row]) -> bool:
    """Whether a row of names stands above a row of as many cells that has a number."""
    return any(
        len(above.filled) == len(below.filled) > 1
        and _could_be_names(above)
        and not _could_be_names(below)
        and not above.filled[0].startswith("#")
        for above, below in pairwise(rows)
    )


def may_be_a_header(line: str) -> bool:
    return any(separator in line for separator in _SEPARATORS)


def _could_be_names(row: _Row) -> bool:
    return not any(map(_NUMBER.fullmatch, row.filled))


def _names(reading: _Reading, explicit: bool) -> list[str]:
    header = reading.header
    names = header.filled + [""] * (len(header.cells) - len(header.filled))
    for index, name in enumerate(names):
        if not name and any(
            row.filled[index : index + 1] not in ([], [""]) for row in reading.rows
        ):
            # pandas and R leave the first column, that of the row labels, without a name.
            if index and not explicit:
                raise ValueError(
                    f"column {index + 1} has no name on line {header.first_line}; "
                    'set "headerLine" to the line that has the column names'
                )
            names[index] = f"column_{index + 1}"
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ValueError(f'the header on line {header.first_line} has "{name}" twice')
    return names


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
