"""The bare loop: COPY into a temporary table, one upsert from there, and a durable commit.

Usage: jsonl_to_postgres.py FILE URL TABLE
"""

import sys
from itertools import islice
from pathlib import Path

import msgspec
import psycopg
from psycopg import sql


class Order(msgspec.Struct, gc=False):
    id: int
    customer: str
    sku: str
    quantity: int
    price: float
    country: str
    paid: bool
    placed_at: str
    status: str
    note: str


path, url, name = sys.argv[1:]
table = sql.Identifier(*name.split(".")).as_string()
columns = ", ".join(Order.__struct_fields__)
changes = ", ".join(f"{column} = excluded.{column}" for column in Order.__struct_fields__[1:])
upsert = (
    f"INSERT INTO {table} ({columns}) SELECT {columns} FROM staging "
    f"ON CONFLICT (id) DO UPDATE SET {changes}"
)
decoder = msgspec.json.Decoder(Order)

with psycopg.connect(url) as connection, Path(path).open("rb") as file:
    connection.execute("SET synchronous_commit = on")
    connection.execute(f"CREATE TEMPORARY TABLE staging (LIKE {table}) ON COMMIT DELETE ROWS")
    while lines := list(islice(file, 10_000)):
        latest = {order.id: order for order in decoder.decode_lines(b"".join(lines))}
        with connection.cursor().copy(f"COPY staging ({columns}) FROM STDIN") as copy:
            for row in map(msgspec.structs.astuple, latest.values()):
                copy.write_row(row)
        connection.execute(upsert)
        connection.commit()
