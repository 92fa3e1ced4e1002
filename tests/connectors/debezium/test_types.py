"""Values are real ones, and the same in snapshot and stream."""

import math
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from tests.support.postgres_values import AN_ID, SAME

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("debezium")]

# For each type, literals and their values.
BOTH = {
    "bigint": {"9223372036854775807": 2**63 - 1, "9007199254740993": 2**53 + 1},
    "decimal(38,18)": {
        "1.1": Decimal("1.100000000000000000"),
        "-0.000000000000000001": Decimal("-1e-18"),
    },
    "double precision": {"0.30000000000000004": 0.1 + 0.2, "1": 1.0},
    "text": dict.fromkeys(["", "1.10", "__debezium_unavailable_value", "日本\t😀"], SAME),
    "date": {
        "2027-01-02": date(2027, 1, 2),
        "1500-03-01": date(1500, 3, 1),
        "0044-03-15": date(44, 3, 15),
    },
    "time(6)": {"01:02:03.5": time(1, 2, 3, 500_000), "24:00:00": SAME},
    "int DEFAULT 1234": {"1": 1},
}
TYPES = {
    "pg": {
        "bool": {"t": True},
        "float4": {"0.1": 0.1, "NaN": math.nan, "-Infinity": -math.inf},
        "numeric": {text: Decimal(text) for text in ("1.10", "1" * 40, "NaN", "Infinity")},
        "numeric[]": {"{1.10,NULL}": [Decimal("1.10"), None]},
        "bytea": {"\\x": b"", "\\x00ff": b"\0\xff"},
        "uuid": {AN_ID: UUID(AN_ID)},
        "date DEFAULT now()": {"infinity": SAME, "-infinity": SAME, "0044-03-15 BC": "-0043-03-15"},
        "timestamp": {
            "2027-01-02 03:04:05.000006": datetime(2027, 1, 2, 3, 4, 5, 6),
            "infinity": SAME,
        },
        "timestamp(3)": {
            "1969-12-31 23:59:59.999": datetime(1969, 12, 31, 23, 59, 59, 999_000),
            "-infinity": SAME,
        },
        "timestamptz": {
            "2027-01-02 03:00+02": datetime(2027, 1, 2, 1, tzinfo=UTC),
            "infinity": SAME,
        },
        "interval": {"1 month -2 days 3.5 s": "P0Y1M-2DT0H0M3.5S"},
        "jsonb": {'{"a": [1.10, null]}': {"a": [Decimal("1.10"), None]}, "null": SAME},
        "text[]": {"{a,NULL}": ["a", None]},
        "pg_lsn": {"16/B374D848": b"16/B374D848"},
    },
    "maria": {
        "bigint unsigned": {"18446744073709551615": 2**64 - 1},
        "varbinary(9)": {b"\0\xff": SAME},
        "datetime(6)": {"2027-01-02 03:04:05.000006": datetime(2027, 1, 2, 3, 4, 5, 6)},
        "datetime": {"9999-12-31 23:59:59": datetime(9999, 12, 31, 23, 59, 59)},
        "timestamp(3) NULL": {"2027-01-02 03:00:00.5": datetime(2027, 1, 2, 3, 0, 0, 500_000, UTC)},
        "time": {"-838:59:59": SAME, "100:00:01": SAME},
        "date DEFAULT '2027-01-02'": {"0000-00-00": None},
        "year": {"2027": 2027},
        "enum('a','b')": {"b": SAME},
    },
}


@pytest.mark.parametrize("name", TYPES)
def test_every_type(request, name):
    db, types = request.getfixturevalue(name), BOTH | TYPES[name]
    names = [f"c{number}" for number in range(len(types))]
    columns = ", ".join(map(" ".join, zip(names, types, strict=True)))
    db(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    rows = [
        [[*values.items(), *[(None, None)] * 5][row] for values in types.values()]
        for row in range(5)
    ]

    def insert(first):
        for number, cells in enumerate(rows, first):
            db(f"INSERT INTO t VALUES ({number}{', %s' * len(cells)})", *(t for t, _ in cells))

    insert(0)
    source = db.source()
    records = source.read(5)
    insert(5)
    wrong = [
        (str(record.operation), kind, text, record.after[column])
        for record, cells in zip(records + source.read(5), rows * 2, strict=True)
        for column, kind, (text, value) in zip(names, types, cells, strict=True)
        if repr(record.after[column]) != repr(text if value is SAME else value)
    ]
    assert not wrong, str(wrong)
