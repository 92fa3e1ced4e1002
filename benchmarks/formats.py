"""Each file format in each direction beside a bare loop, and the watching of 100,000 files."""

import csv
import io
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import msgspec
import pyarrow.parquet as pq

from benchmarks import datasets, hosts
from benchmarks.race import Contender, Finish, race
from headrace.testing import RunningSource
from headrace_file import stores
from headrace_file.config import FileSourceConfig
from headrace_file.formats import compression
from headrace_file.formats.sequence import SequenceReader
from headrace_file.watching.selection import Selection
from headrace_file.watching.survey import Survey

FILE_ROWS = 50_000
WATCHED = 100_000
_PAYLOAD = {"sdk.record.format": "payload"}
_MOST = 1_000_000


class Format(NamedTuple):
    title: str
    settings: dict[str, str]
    read: int
    written: int
    """How many records each direction takes, so that a run lasts a second or two."""


def _sequence(mode: str, read: int, written: int) -> Format:
    settings = {"format": "sequence", "path.compression": mode, **_PAYLOAD}
    return Format(f"SequenceFile, {mode}", settings, read, written)


FORMATS = {
    "jsonl": Format("JSON Lines", {"format": "jsonl"}, 400_000, 400_000),
    "csv": Format("CSV", {"format": "csv"}, 400_000, 400_000),
    "gzip": Format("gzip", {"format": "jsonl", "compression": "gzip"}, 400_000, 300_000),
    "zstd": Format("zstd", {"format": "jsonl", "compression": "zstd"}, 400_000, 400_000),
    "parquet": Format("Parquet", {"format": "parquet"}, 400_000, 400_000),
    "NONE": _sequence("NONE", _MOST, _MOST),
    "RECORD": _sequence("RECORD", 300_000, 150_000),
    "BLOCK": _sequence("BLOCK", 600_000, 300_000),
}


class JsonLines(Finish):
    def __init__(self, wanted: bytes) -> None:
        self._wanted = wanted

    def count(self) -> int:
        size = sum(path.stat().st_size for path in self.folder.glob("out"))
        return self.total * size // len(self._wanted)

    def verify(self) -> None:
        assert (self.folder / "out").read_bytes() == self._wanted


class RolledFiles(Finish):
    poll_seconds = 0.005

    def __init__(self, kind: str, wanted: bytes) -> None:
        self._kind, self._wanted = kind, wanted

    def count(self) -> int:
        return FILE_ROWS * len(self._files())

    def verify(self) -> None:
        found = b"".join(_as_json_lines(self._kind, path) for path in self._files())
        assert found.lower() == self._wanted.lower()  # Python's `csv` writes `True`

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("out/[0-9]*"))


def run(scratch: Path) -> None:
    datasets.write_json_lines(scratch / "orders", _MOST)
    for kind in os.environ.get("FORMATS", " ".join(FORMATS)).split():
        _read(scratch, kind)
        _write(scratch, kind)
    _watch(scratch)


def _read(scratch: Path, kind: str) -> None:
    title, settings, count, _ = FORMATS[kind]
    maker = hosts.program("jsonl_to_format", kind, _orders(scratch, count), count)
    subprocess.run(maker, cwd=scratch, check=True)
    path = scratch / "out/0000"
    source = {"path": path.parent, "format": settings["format"], "settle": "0s"}
    contenders: dict[str, Contender] = {
        "Headrace": partial(
            hosts.headrace,
            source=("file", source),
            destination=("file", {"path": "out", **_PAYLOAD}),
        ),
        "Bare loop": lambda _: hosts.program("format_to_jsonl", kind, path),
    }
    race(f"Reading {title}", count, JsonLines(_as_json_lines(kind, path)), contenders, scratch)
    shutil.rmtree(path.parent)


def _write(scratch: Path, kind: str) -> None:
    title, settings, _, count = FORMATS[kind]
    path = _orders(scratch, count)
    wanted = path.read_bytes()
    if kind == "csv":
        rows = msgspec.json.Decoder().decode_lines(wanted)
        wanted = _encode([{name: str(value) for name, value in row.items()} for row in rows])
    source = {"path": path.parent, "format": "lines" if kind.isupper() else "jsonl", "settle": "0s"}
    rolling = {"path": "out", "path.format": ".", "path.maxRows": FILE_ROWS}
    contenders: dict[str, Contender] = {
        "Headrace": partial(
            hosts.headrace,
            source=("file", source),
            destination=("file", {**rolling, **settings}),
        ),
        "Bare loop": lambda _: hosts.program("jsonl_to_format", kind, path, FILE_ROWS),
    }
    race(f"Writing {title}", count, RolledFiles(kind, wanted), contenders, scratch)


def _orders(scratch: Path, count: int) -> Path:
    if not (path := scratch / f"orders-{count}/orders.jsonl").exists():
        path.parent.mkdir()
        with (scratch / "orders").open("rb") as lines:
            path.write_bytes(b"".join(islice(lines, count)))
    return path


def _as_json_lines(kind: str, path: Path) -> bytes:
    if kind == "parquet":
        return _encode(pq.read_table(path).to_pylist())
    if kind == "csv":
        names, *rows = csv.reader(io.StringIO(path.read_text()))
        return _encode([dict(zip(names, row, strict=True)) for row in rows])
    with path.open("rb") as file:
        if not kind.isupper():
            return compression.unpacked(file).read(-1)
        parts = SequenceReader(file, 2**26).pairs()
        return b"".join(b"\n".join([*values, b""]) for _, values in parts)


def _encode(rows: list[Any]) -> bytes:
    return msgspec.json.Encoder().encode_lines(rows)


def _watch(scratch: Path) -> None:
    (folder := scratch / "watched").mkdir()
    for number in range(WATCHED):
        (folder / f"{number:06}.jsonl").touch()
    settings = {"path": str(folder), "settle": "0s", "stateDir": str(scratch / "state")}
    command = [sys.executable, "-m", "headrace_file"]
    with RunningSource(command, {**settings, "emit": "changes"}) as source:
        longest = max(len(record.position) for record in source.start().read(WATCHED))
    config = FileSourceConfig.parse(settings)
    selection = Selection(config.address.path, config.exclude)
    survey = Survey(config, stores.connect(config), selection, {})
    assert len(survey.poll()) == WATCHED

    def listing() -> None:
        assert len([(entry.path, entry.stat().st_size) for entry in os.scandir(folder)]) >= WATCHED

    def idle_poll() -> None:
        assert not survey.poll()

    def busy_poll() -> None:
        (folder / f"{time.time_ns()}.jsonl").touch()
        assert len(survey.poll()) == 1

    print(f"\nWatching {WATCHED:,} files: the longest position has {longest} bytes\n")
    print("| Work | Seconds | Ratio to the listing |\n|---|--:|--:|")
    works = {
        "Listing with sizes": listing,
        "A poll that finds nothing": idle_poll,
        "A poll that finds a file": busy_poll,
    }
    rounds = [list(map(_seconds, works.values())) for _ in range(5)]
    times = list(map(median, zip(*rounds, strict=True)))
    for name, seconds in zip(works, times, strict=True):
        print(f"| {name} | {seconds:.2f} | {seconds / times[0]:.2f} |", flush=True)


def _seconds(work: Callable[[], None]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started
