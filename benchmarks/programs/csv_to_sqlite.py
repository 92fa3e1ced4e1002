"""The bare loop: `csv` and `executemany` in one process.

Usage: csv_to_sqlite.py CSV DATABASE [--keyed]

Keyed, it upserts by line number, so that running it again adds nothing, as with Headrace.
"""

import csv
import sqlite3
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

db = sqlite3.connect(sys.argv[2])
db.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
with Path(sys.argv[1]).open(newline="") as file:
    reader = csv.reader(file)
    names = next(reader)
    rows: Iterator[list[str]] = reader
    if "--keyed" in sys.argv:
        names.append("_key PRIMARY KEY")
        rows = ([*row, f"flights.csv:{line:010}"] for line, row in enumerate(reader))
    db.execute(f"CREATE TABLE flights ({', '.join(names)})")
    insert = f"INSERT OR REPLACE INTO flights VALUES ({', '.join('?' * len(names))})"
    while db.executemany(insert, islice(rows, 20_000)).rowcount > 0:
        db.commit()
