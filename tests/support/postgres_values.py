"""Values of every kind of PostgreSQL type, as the source gives them."""

import math
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

OWN_TYPES = """
CREATE TYPE mood AS ENUM ('glad');
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE TYPE pair AS (n int, t text)
"""
AN_ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
SAME = object()
# For each type, literals and their values.
VALUES = {
    "bool": {"t": True, "f": False},
    "int2": {"-32768": -32768},
    "int8": {"9223372036854775807": 2**63 - 1, "9007199254740993": 2**53 + 1},
    "oid": {"4294967295": 2**32 - 1},
    "float4": {"0.1": 0.1, "-0": -0.0},
    "float8": {"0.30000000000000004": 0.1 + 0.2, "NaN": math.nan, "-Infinity": -math.inf},
    "numeric": {text: Decimal(text) for text in ("1.10", "1" * 40, "NaN", "Infinity", "0.000")},
    "numeric(38,18)": {"1e-18": Decimal("0.000000000000000001")},
    "money": {"1234.5": "$1,234.50"},
    "text": dict.fromkeys(["", "\\N", "t", "a\tb\\n\r\n\b\f\v\x01", "日本" * 200], SAME),
    "char(4)": {"a": "a   "},
    "bytea": {"\\x": b"", "\\x00ff5c": b"\0\xff\\"},
    "uuid": {AN_ID: UUID(AN_ID)},
    "date": {"2027-01-02": date(2027, 1, 2), "0044-03-15 BC": SAME, "infinity": SAME},
    "time": {"01:02:03.5": time(1, 2, 3, 500_000), "24:00:00": SAME},
    "timetz": {"01:02+05:45": time(1, 2, tzinfo=timezone(timedelta(minutes=345)))},
    "timestamp": {"2027-01-02 03:04:05.000006": datetime(2027, 1, 2, 3, 4, 5, 6)},
    "timestamptz": {
        "2027-01-02 03:00+02": datetime(2027, 1, 2, 1, tzinfo=UTC),
        "10000-01-01 00:00:00+00": SAME,
        "0001-01-01 00:00:00+00 BC": SAME,
        "-infinity": SAME,
    },
    "interval": {"1 month -2 days 3.5 s": "P1M-2DT3.5S"},
    "json": {'{"b": 1,  "b": 2}': SAME},
    "jsonb": {'{"a": [1.10, null]}': {"a": [Decimal("1.10"), None]}, "null": SAME, '"1"': SAME},
    "int[]": {"{}": [], "{{1,NULL},{3,4}}": [[1, None], [3, 4]], "[0:1]={1,2}": SAME},
    "text[]": {r'{"NULL",NULL,"","a,\"{b}\\",c}': ["NULL", None, "", 'a,"{b}\\', "c"]},
    "bytea[]": {r'{"\\x00"}': [b"\0"]},
    "jsonb[]": {'{"[1]"}': ["[1]"]},
    "box[]": {"{(1,1),(0,0);(2,2),(0,0)}": ["(1,1),(0,0)", "(2,2),(0,0)"]},
    "mood": {"glad": SAME},
    "positive[]": {"{7}": [7]},
    "pair": {'(1,"a b")': SAME},
    **{
        kind: {text: SAME}
        for kind, text in {
            "bit varying": "0101",
            "inet": "10.0.0.1/8",
            "cidr": "10.0.0.0/8",
            "macaddr": "08:00:2b:01:02:03",
            "point": "(1.5,2)",
            "polygon": "((0,0),(1,1),(1,0))",
            "xml": "<a>1</a>",
            "tsvector": "'cat':1",
            "int4range": "[1,5)",
            "tstzrange": '["2027-01-02 00:00:00+00",)',
            "int4multirange": "{[1,2),[4,5)}",
            "pg_lsn": "16/B374D848",
            "int2vector": "1 2",
        }.items()
    },
}
