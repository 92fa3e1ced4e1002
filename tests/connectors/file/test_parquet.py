"""Parquet, against DuckDB, which has a reader and a writer of its own."""

import functools
import io
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import Batch, Fatal
from headrace.testing import samples
from headrace.values import to_text
from headrace_file.config import FileDestinationConfig, FileSourceConfig
from headrace_file.errors import Damaged
from headrace_file.formats import Origin
from headrace_file.formats.parquet import ParquetReader
from headrace_file.writing.parquet import ParquetEncoder, merge
from tests.connectors.file.places import everywhere, records_of

ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
FROM_SQL = {
    "true": True,
    "(-128)::TINYINT": -128,
    "(-9223372036854775807)::BIGINT": -(2**63) + 1,
    "18446744073709551615::UBIGINT": 2**64 - 1,
    "0.1::DOUBLE": 0.1,
    "0.5::FLOAT": 0.5,
    "'-inf'::DOUBLE": float("-inf"),
    "1.10::DECIMAL(4,2)": Decimal("1.10"),
    f"'{'9' * 28}.0123456789'::DECIMAL(38,10)": Decimal(f"{'9' * 28}.0123456789"),
    "'žluť 007'": "žluť 007",
    "'\\x00\\xff'::BLOB": b"\x00\xff",
    f"'{ID}'::UUID": UUID(ID),
    "'b'::ENUM('a', 'b')": "b",
    "'{\"a\": 1.10}'::JSON": '{"a": 1.10}',
    "DATE '0001-01-01'": date(1, 1, 1),
    "DATE '12000-02-29'": "+12000-02-29",
    "TIME '23:59:59.999999'": time(23, 59, 59, 999_999),
    "TIMESTAMP '1969-12-31 23:59:59.000001'": datetime(1969, 12, 31, 23, 59, 59, 1),
    "TIMESTAMP_MS '2027-01-02 03:04:05.678'": datetime(2027, 1, 2, 3, 4, 5, 678_000),
    "TIMESTAMP_NS '2027-01-02 03:04:05.000006'": datetime(2027, 1, 2, 3, 4, 5, 6),
    "TIMESTAMP_NS '1969-12-31 23:59:59.123456789'": "1969-12-31T23:59:59.123456789",
    "TIMESTAMPTZ '2027-01-02 05:45:00+05:45'": datetime(2027, 1, 2, tzinfo=UTC),
    "[[1, NULL], [], NULL]": [[1, None], [], None],
    "[1, 2]::INTEGER[2]": [1, 2],
    "{'a': {'b': [DATE '2027-01-02']}, 'c': NULL}": {"a": {"b": [date(2027, 1, 2)]}, "c": None},
    "MAP {'a': 1.5}": {"a": Decimal("1.5")},
    "MAP {1: 'a'}": [{"key": 1, "value": "a"}],
}


def sql(statement):
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as db:
        return db.execute(statement).fetchall()


def read(data, **more):
    config = FileSourceConfig.parse({"path": "x", "format": "parquet", **more})
    reader = ParquetReader(config, Origin.of("x", "x", "x"), io.BytesIO(data), 0)
    return [record for batch in reader.read(0, lambda: 2) for record in batch]


def written(*batches, codec=None):
    """The files that the batches give."""
    encoder = ParquetEncoder(FileDestinationConfig.parse({"path": "x", "format": "parquet"}))
    layouts = {}
    for rows in batches:
        chunk = encoder.encode(encoder.prepare(Batch.of(records_of(*rows))))
        layouts.setdefault(encoder.layout, []).append(chunk)
    files = []
    for chunks in layouts.values():
        merge(chunks[-1], chunks, codec, output := io.BytesIO())
        files.append(output.getvalue())
    return files


def rows_in(files):
    return [record.after for data in files for record in read(data)]


@pytest.mark.parametrize("options", ["COMPRESSION snappy", "COMPRESSION zstd, PARQUET_VERSION v2"])
def test_duckdbs_values_are_read_exactly(tmp_path, options):
    columns = ", ".join(f"if(range <> 1, {text}, NULL) AS c{n}" for n, text in enumerate(FROM_SQL))
    columns = columns.replace("if(range <> 1, [1, 2]::INTEGER[2], NULL)", "[1, 2]::INTEGER[2]")
    sql(f"COPY (SELECT {columns} FROM range(3)) TO '{tmp_path}/a' (FORMAT parquet, {options})")
    first, nulls, last = rows_in([(tmp_path / "a").read_bytes()])
    assert list(map(repr, first.values())) == list(map(repr, FROM_SQL.values()))
    assert (last, list(filter(None, nulls.values()))) == (first, [[1, 2]])


@pytest.mark.parametrize(
    ("array", "wanted"),
    [
        (pa.array([1], pa.timestamp("ns")), "1970-01-01T00:00:00.000000001"),
        (pa.array([datetime(9999, 12, 31)]), datetime(9999, 12, 31)),
        (pa.array([[datetime(1, 1, 1)]]), [datetime(1, 1, 1)]),
    ],
)
def test_the_int96_times_of_spark_and_hive_keep_their_digits(array, wanted):
    old = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table({"at": array}), output := io.BytesIO(), **old)
    assert rows_in([output.getvalue()]) == [{"at": wanted}]


@everywhere
def test_a_resume_within_a_row_group_is_exact(place):
    rows = "SELECT range AS id, md5(range::TEXT) AS text FROM range(25000)"
    sql(f"COPY ({rows}) TO '{place.scratch}/a' (FORMAT parquet, ROW_GROUP_SIZE 8192)")
    place.put("a.parquet", (place.scratch / "a").read_bytes())
    source = place.source(format="parquet", keyFields="id")
    records = source.read(25_000)
    assert [tuple(record.after.values()) for record in records] == sql(rows)
    source.kill()
    rest = place.source(records[20_100].position, format="parquet", keyFields="id").read(4899)
    assert [record.key for record in rest] == [{"id": n} for n in range(20_101, 25_000)]


def test_bad_files_and_keys_are_named():
    (data,) = written([{"id": 1}])
    with pytest.raises(Damaged, match="cannot be read as Parquet"):
        read(data[:-1])
    with pytest.raises(Fatal, match='lacks the column "idd"'):
        read(data, keyFields="idd")


@pytest.mark.parametrize("codec", ["none", "gzip", "zstd"])
def test_duckdb_reads_ours_with_columns_that_came_late(tmp_path, codec):
    early = {"n": 1, "unset": None, "inner": {"a": []}}
    late = {
        "n": 2,
        "unset": Decimal("1.10"),
        "inner": {"a": [{"b": UUID(ID)}], "c": 1},
        "new": b"x",
    }
    (data,) = written([early], [early, late], codec=codec)
    (tmp_path / "a.parquet").write_bytes(data)
    filled = (1, None, {"a": [], "c": None}, None)
    assert sql(f"FROM '{tmp_path}/a.parquet'") == [filled, filled, tuple(late.values())]


def test_many_small_batches_of_any_depth_make_one_file():
    deep = functools.reduce(lambda inner, _: [{"in": inner}], range(40), 1)
    rows = [{"n": n, "id": UUID(ID) if n == 5 else None, "": [None]} for n in range(210)]
    (data,) = written([{"deep": deep}], *([row] for row in rows))
    first, *rest = rows_in([data])
    assert rest == [{"deep": None, **row} for row in rows]
    assert holds(first["deep"], deep)


def test_awkward_values_keep_their_type_or_else_their_text():
    row = {str(index): value for index, value in enumerate(samples.VALUES)}
    (found,) = rows_in(written([row]))
    mixed = '{"list":["1",null,"{\\"deep\\":\\"er\\"}"]}'
    changed = {name: value for name, value in found.items() if value != row[name]}
    assert list(map(to_text, changed.values())) == [str(10**40), "{}", mixed, "NaN"]


@pytest.mark.parametrize(
    ("batches", "wanted"),
    [
        ([[2, 2.5, Decimal("2.50")], [3]], [[2.0, 2.5, 2.5, 3.0]]),
        ([[2**53 + 1, 0.5]], [[Decimal("9007199254740993.0"), Decimal("0.5")]]),
        ([[Decimal("1.10")], [1, 0.5]], [[Decimal("1.10"), Decimal("1.00"), Decimal("0.50")]]),
        ([[1], [1.5], [2]], [[1], [1.5, 2.0]]),
        ([[1], ["a"], [True]], [[1], ["a", "true"]]),
        ([[date(2027, 1, 2), datetime(2027, 1, 2, 3)]], [["2027-01-02", "2027-01-02T03:00:00"]]),
    ],
)
def test_a_column_of_several_types_loses_no_value(batches, wanted):
    files = written(*([{"v": value} for value in values] for values in batches))
    assert repr([[row["v"] for row in rows_in([data])] for data in files]) == repr(wanted)


def holds(found, given):
    if isinstance(found, str) or given is None:
        return found == (None if given is None else to_text(given))
    if isinstance(given, dict):
        return given.keys() <= found.keys() and all(holds(found[k], given.get(k)) for k in found)
    if isinstance(given, list):
        return len(found) == len(given) and all(map(holds, found, given))
    return found is given or Decimal(to_text(found)) == Decimal(to_text(given))


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("ab")
fields = lambda values: st.dictionaries(st.sampled_from("xy"), values, min_size=1)  # noqa: E731
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | fields(inner), max_leaves=4
)


@settings(max_examples=60)
@given(st.lists(st.lists(fields(values), min_size=1, max_size=3), min_size=1, max_size=3))
def test_any_rows_come_back(batches):
    assert holds(rows_in(written(*batches)), [row for rows in batches for row in rows])
