import pytest
from psycopg.rows import dict_row

from headrace.sql.names import quote
from headrace.testing import DestinationDriver, checks_for, samples
from headrace.values import to_text
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]


class Driver(DestinationDriver):
    command = builtin("postgres")
    upserts = True
    has_bad_input = True
    values = tuple(v for v in samples.VALUES if v not in ("nul\0inside", b"\x00\xff\n"))

    def __init__(self, db, names):
        self.db, self.settings = db, {"url": db.url}
        columns = ", ".join(f"{quote(name)} text" for name in ("value", *names))
        db(f"CREATE TABLE rows (id bigint PRIMARY KEY, {columns})")

    def rows(self):
        with self.db.connect() as connection:
            return connection.cursor(row_factory=dict_row).execute("TABLE rows").fetchall()

    def spoil(self, record):
        record.after["value"] = "nul\0inside"
        return "value"

    def stored_form(self, value):
        return None if value is None else to_text(value)


@pytest.mark.parametrize("check", checks_for(Driver), ids=str)
def test_conformance(check, empty_db):
    check.run(Driver(empty_db, Driver.names if "awkward_names" in str(check) else ()))
