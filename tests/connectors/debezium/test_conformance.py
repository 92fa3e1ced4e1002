import pytest

from headrace.testing import Replay, SourceDriver, checks_for, samples
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("debezium")]


class Table(SourceDriver):
    """Rows that are there before the start come from the snapshot, which can only be repeated."""

    command = builtin("debezium")
    replay = Replay.REDELIVERS
    values = (*samples.TEXTS, None)
    patience = 90

    def __init__(self, db):
        self.db, self.settings = db, db.settings()
        db(f"CREATE TABLE t (id bigint PRIMARY KEY, value {db.long_text})")

    def put(self, rows):
        for name in list(rows[0])[2:]:
            self.db(f"ALTER TABLE t ADD {self.db.quoted(name)} text")
        self.db.insert("t", rows)
        return rows


@pytest.mark.parametrize("check", checks_for(Table), ids=str)
def test_conformance(check, request):
    """A JVM is slow to start, so each wire form has one of the two databases."""
    check.run(Table(request.getfixturevalue("pg" if check.packed else "maria")))
