"""One source on our SDK and on Conduit's Python SDK, both on default settings, in our host."""

import sys
from functools import partial
from pathlib import Path

import msgspec

from benchmarks import hosts
from benchmarks.race import Finish, race
from tests.support.foreign import conduit_sdk_python, write_launcher

RECORDS = 1_000_000
THEIR_RECORDS = 8_000
_THEIRS = "Conduit's Python SDK"
_DESTINATION = ("builtin:file", {"path": "out", "sdk.record.format": "payload"})


def _row(number: int) -> dict[str, object]:
    return {"id": f"{number:09}", "name": "Ada", "paid": True}


class RowFile(Finish):
    """Every line has the same length, so the file's size is a count."""

    _LINE_BYTES = len(msgspec.json.encode(_row(0))) + 1

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._path = folder / "out"
        self._path.touch()

    def count(self) -> int:
        return self._path.stat().st_size // self._LINE_BYTES

    def verify(self) -> None:
        with self._path.open("rb") as lines:
            for number, line in zip(range(1, self.total + 1), lines, strict=True):
                assert msgspec.json.decode(line) == _row(number)


def install() -> None:
    conduit_sdk_python()


def run(scratch: Path) -> None:
    contenders = {
        "Headrace's SDK": partial(_pipeline, sys.executable, "rows_on_headrace", RECORDS),
        _THEIRS: partial(_pipeline, conduit_sdk_python(), "rows_on_conduit", THEIR_RECORDS),
    }
    title = "A Python source to a file"
    race(title, RECORDS, RowFile(), contenders, scratch, shortened={_THEIRS: THEIR_RECORDS})


def _pipeline(python: Path | str, program: str, count: int, folder: Path) -> list[str]:
    _, script = hosts.program(program)
    write_launcher(folder / "plugins/rows", python, "-P", script)
    return hosts.headrace(folder, ("rows", {"count": count}), _DESTINATION, "--plugins=plugins")
