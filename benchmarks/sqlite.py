"""CSV to SQLite, beside a bare loop."""

import contextlib
import csv
import sqlite3
from functools import partial
from pathlib import Path

from benchmarks import datasets, hosts
from benchmarks.race import Contender, Finish, race

COPIES = 5


class FlightsTable(Finish):
    def __init__(self, source: Path) -> None:
        self._source = source

    def count(self) -> int:
        if not (self.folder / "out.db-wal").exists() and not self._is_large():
            return 0  # opening it now could get in the way of its creation
        with contextlib.suppress(sqlite3.OperationalError), self._connect() as db:
            return db.execute("SELECT max(rowid) FROM flights").fetchone()[0] or 0
        return 0

    def verify(self) -> None:
        with self._source.open(newline="") as file, self._connect() as db:
            rows = csv.reader(file)
            stored = db.execute(f"SELECT {', '.join(next(rows))} FROM flights ORDER BY rowid")
            assert all(tuple(row) == found for row, found in zip(rows, stored, strict=True))

    def _is_large(self) -> bool:
        return any(path.stat().st_size > 2**20 for path in self.folder.glob("out.db"))

    def _connect(self) -> contextlib.closing[sqlite3.Connection]:
        return contextlib.closing(sqlite3.connect(f"file:{self.folder}/out.db?mode=ro", uri=True))


def install() -> None:
    datasets.flights_csv()


def run(scratch: Path) -> None:
    header, _, rows = datasets.flights_csv().read_bytes().partition(b"\n")
    path = scratch / "flights.csv"
    path.write_bytes(header + b"\n" + rows * COPIES)
    source = ("builtin:file", {"path": path, "format": "csv"})
    contenders: dict[str, Contender] = {
        "Headrace": partial(
            hosts.headrace, source=source, destination=("sqlite", {"path": "out.db"})
        ),
        "Bare loop, no key": lambda _: hosts.program("csv_to_sqlite", path, "out.db"),
        "Bare loop, keyed": lambda _: hosts.program("csv_to_sqlite", path, "out.db", "--keyed"),
    }
    race("CSV to SQLite", datasets.FLIGHTS * COPIES, FlightsTable(path), contenders, scratch)
