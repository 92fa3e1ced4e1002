"""The quick way to read JSON lines that all have the same fields: with no dict for each."""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any

import msgspec

from headrace import Rows

_encode_lines = msgspec.json.Encoder().encode_lines
_SPACES = b" \r"
_REST_BATCHES = 32


class AlikeRows:
    def __init__(self) -> None:
        self._names: tuple[str, ...] = ()
        self._resting = 0

    def decode(self, lines: list[bytes]) -> Rows | None:
        """None unless the result is certain to be that of reading each line with `from_json`."""
        if self._resting:
            self._resting -= 1
            return None
        text = b"".join(lines)
        try:
            rows = self._decoder_for(lines[0])(text)
            again = _encode_lines(rows)
        except ValueError, TypeError, RecursionError:
            rows, again = [], b""
        # Spelled anew, they show that no digit was lost, and that no field was added or moved.
        if rows and (again == text or _bare(again) == _bare(text)):
            values: list[Any] = reduce(iadd, map(msgspec.structs.astuple, rows), [])
            width = len(self._names)
            return Rows({name: values[index::width] for index, name in enumerate(self._names)})
        self._resting = _REST_BATCHES
        return None

    def _decoder_for(self, line: bytes) -> Callable[[bytes], list[Any]]:
        if not (names := tuple(msgspec.json.decode(line, type=dict))):
            raise ValueError("rows need a field")
        if names != self._names:
            renamed = {f"field{index}": name for index, name in enumerate(names)}
            shape = msgspec.defstruct("Row", list(renamed), rename=renamed, gc=False)
            self._names, self._decoder = names, msgspec.json.Decoder(shape)
        return self._decoder.decode_lines


def _bare(text: bytes) -> bytes:
    return text.translate(None, _SPACES)
