import json

import pytest

from headrace.sql.names import quote
from headrace.testing import DestinationDriver, checks_for, samples
from headrace.values import to_text
from tests.support.cassandra import new_table_name
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]


class Driver(DestinationDriver):
    command = builtin("cassandra")
    upserts = True
    has_bad_input = True
    values = tuple(value for value in samples.VALUES if not isinstance(value, bytes))

    def __init__(self, cassandra, cql):
        self.cql, self.table = cql, new_table_name()
        extra = "".join(f"{quote(name)} text, " for name in self.names)
        cql.execute(f"CREATE TABLE {self.table} (id bigint PRIMARY KEY, {extra} value text)")
        self.settings = {**cassandra.settings, "keyspace": cql.keyspace, "table": self.table}

    def rows(self):
        rows = self.cql.execute(f"SELECT JSON * FROM {self.table}")
        names = {quote(name): name for name in self.names}
        found = ({names.get(k, k): v for k, v in json.loads(row["[json]"]).items()} for row in rows)
        return [{k: v for k, v in row.items() if v is not None or k == "value"} for row in found]

    def spoil(self, record):
        record.key["id"] = record.after["id"] = "four"
        return '"id"'

    def stored_form(self, value):
        return None if value is None else to_text(value)


@pytest.mark.parametrize("check", checks_for(Driver), ids=str)
def test_conformance(check, cassandra, cql):
    check.run(Driver(cassandra, cql))
