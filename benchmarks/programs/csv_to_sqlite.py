"""The bare loop: `csv` and `executemany` in one process, into a table with no key.

Usage: csv_to_sqlite.py CSV DATABASE
"""

import csv
import sqlite3
import sys
from itertools import islice
from pathlib import Path

with Path(sys.argv[1]).open(newline="") as file:
    rows = csv.reader(file)
    names = next(rows)
    db = sqlite3.connect(sys.argv[2])
    db.executescript(
        "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
    )
    db.execute(f"CREATE TABLE flights ({', '.join(names)})")
    insert = f"INSERT INTO flights VALUES ({', '.join('?' * len(names))})"
    while db.executemany(insert, islice(rows, 20_000)).rowcount > 0:
        db.commit()
