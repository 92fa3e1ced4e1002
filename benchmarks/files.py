"""File to file, beside Conduit's built-in file connector."""

import base64
from functools import partial
from pathlib import Path

import msgspec

from benchmarks import datasets, hosts
from benchmarks.race import Contender, Finish, race

RECORDS = 2_000_000
_LAST_LINE = b'{"last":true}'


class OutputFile(Finish):
    """Reading the output as it grows would cost a core, so its lines are counted from its size
    and the length of its newest ones. The last line is known by its text, and all are verified.
    """

    start_seconds = 8

    def __init__(self, source: Path, as_json: bool) -> None:
        self._source, self._as_json = source, as_json

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._path = folder / "out"
        self._path.touch()
        self._lines = 0.0
        self._size = 0

    def count(self) -> int:
        size, self._size = self._size, self._path.stat().st_size
        if self._size < 2**16:
            return 0
        with self._path.open("rb") as file:
            file.seek(self._size - 2**16)
            end = file.read(2**16)
        if end.endswith(b"\n") and self._payload(end.splitlines()[-1]) == _LAST_LINE:
            return self.total
        if self._size > size:
            self._lines += (self._size - size) * end.count(b"\n") / len(end)
        return min(int(self._lines), self.total - 1)

    def verify(self) -> None:
        with self._source.open("rb") as wanted, self._path.open("rb") as written:
            for line, out in zip(wanted, written, strict=True):
                assert self._payload(out[:-1]) == line[:-1]

    def _payload(self, line: bytes) -> bytes:
        return (
            base64.b64decode(msgspec.json.decode(line)["payload"]["after"])
            if self._as_json
            else line
        )


def write_input(scratch: Path, lines: int) -> Path:
    path = scratch / "in.jsonl"
    datasets.write_json_lines(path, lines - 1)
    with path.open("ab") as file:
        file.write(_LAST_LINE + b"\n")
    return path


def run(scratch: Path) -> None:
    path = write_input(scratch, RECORDS)
    source = ("builtin:file", {"path": path})
    for title, ours, theirs in (
        ("File to file, OpenCDC JSON", {}, {}),
        ("File to file, payload only", {"sdk.record.format": "payload"}, hosts.CONDUIT_PAYLOAD),
    ):
        contenders: dict[str, Contender] = {
            "Headrace": partial(hosts.headrace, source=source, destination=_to_file(ours))
        }
        for batch in hosts.CONDUIT_BATCHES:
            contenders[f"Conduit, batches of {batch:,}"] = partial(
                hosts.conduit, source=source, destination=_to_file(theirs), batch=batch
            )
        race(title, RECORDS, OutputFile(path, as_json=not ours), contenders, scratch)


def _to_file(settings: dict[str, str]) -> hosts.Connector:
    return "builtin:file", {"path": "out", **settings}
