"""The formats that have one JSON object on each line."""

import contextlib
import re
from abc import abstractmethod
from functools import cached_property
from operator import itemgetter

from headrace import Record, Rows
from headrace.formats import opencdc
from headrace.values import as_fields, from_json
from headrace.values.json import from_json_each
from headrace_file.formats.alike import AlikeRows
from headrace_file.formats.base import Decoded, Decoder, Supply, match_field


class _LineByLine(Decoder):
    def decode(self, lines: list[bytes], first: int, supply: Supply) -> Decoded:
        records = {}
        for number, line in enumerate(lines, first):
            if not line.isspace():
                try:
                    records[number] = self._decode_line(line)
                except ValueError as error:
                    records[number] = self.unreadable(number, line, _explain(line, error))
        return self.some_lines(len(lines), records)

    def is_whole(self, unended_line: bytes) -> bool:
        return unended_line.rstrip().endswith(b"}") and as_fields(unended_line) is not None

    @abstractmethod
    def _decode_line(self, line: bytes) -> Record:
        """Raises ValueError."""


class JsonLinesDecoder(_LineByLine):
    @cached_property
    def _alike(self) -> AlikeRows:
        return AlikeRows()

    def decode(self, lines: list[bytes], first: int, supply: Supply) -> Decoded:
        with contextlib.suppress(ValueError, KeyError):
            if (alike := self._alike.decode(lines)) and len(alike) == len(lines):
                key = {name: alike.columns[name] for name in self.config.key_fields}
                return self.every_line(first, alike, Rows(key) if key else None)
            rows = from_json_each(lines)
            if set(map(type, rows)) == {dict}:
                keys = {name: list(map(itemgetter(name), rows)) for name in self.config.key_fields}
                return self.every_line(first, Rows.if_alike(rows), Rows({**keys}) if keys else None)
        return super().decode(lines, first, supply)

    def _decode_line(self, line: bytes) -> Record:
        row = from_json(line)
        if not isinstance(row, dict):
            raise ValueError("not a JSON object")
        key = {}
        for wanted in self.config.key_fields:
            if (field := match_field(wanted, row)) is None:
                raise ValueError(f'the field "{wanted}" of "keyFields" is missing')
            key[field] = row[field]
        return self.record(row, key or None)


class OpenCdcDecoder(_LineByLine):
    def _decode_line(self, line: bytes) -> Record:
        record = opencdc.decode(line)
        record.metadata = self.metadata | record.metadata
        return record


def _explain(line: bytes, error: ValueError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "not UTF-8 text"
    if line.lstrip().startswith(b"[") or line.strip() == b"{":
        return "not a JSON object on one line; JSON Lines has no array around it and no indentation"
    if re.search(rb":\s*(NaN|-?Infinity)\s*[,}]", line):
        return "JSON has no NaN or Infinity; write null, or put the word in quotes"
    return str(error)
