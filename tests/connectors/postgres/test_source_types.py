"""Every built-in type, the same in snapshot and stream."""

import pytest

from tests.support.postgres_values import OWN_TYPES, SAME, VALUES

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]


def test_every_type(empty_db):
    empty_db(OWN_TYPES)
    ((name,),) = empty_db("SELECT current_database()")
    # Settings of the server must not change a value.
    for setting in (
        "DateStyle = German",
        "TimeZone = 'Asia/Tokyo'",
        "bytea_output = escape",
        "extra_float_digits = -5",
    ):
        empty_db(f"ALTER DATABASE {name} SET {setting}")
    columns = ", ".join(f'"{kind}" {kind}' for kind in VALUES)
    empty_db(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    wanted = []
    for row in range(6):  # the last has only nulls
        cells = [[*values.items(), *[(None, None)] * 6][row] for values in VALUES.values()]
        empty_db(f"INSERT INTO t VALUES ({row}{', %s' * len(cells)})", *(t for t, _ in cells))
        values = [text if value is SAME else value for text, value in cells]
        wanted.append(repr({"id": row, **dict(zip(VALUES, values, strict=True))}))

    for batch_size in (1, 100):  # alone, a value takes the quick way for its column
        with empty_db.source(more={"sdk.batch.size": batch_size, "ignoreResume": True}) as source:
            assert [repr(record.after) for record in source.read(6)] == wanted
            for row in range(6):
                empty_db(f"UPDATE t SET id = id WHERE id = {row}")
            assert [repr(record.after) for record in source.read(6)] == wanted
