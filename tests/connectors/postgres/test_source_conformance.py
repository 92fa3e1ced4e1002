import pytest
from psycopg import sql

from headrace.testing import Replay, SourceDriver, checks_for, samples
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("postgres")]


class Snapshot(SourceDriver):
    """Rows that are there before the start come from the snapshot, later ones from the stream."""

    command = builtin("postgres")
    replay = Replay.SEEKS
    values = (*samples.TEXTS, None)

    def __init__(self, db):
        self.db, self.settings = db, db.source_settings()
        db("CREATE TABLE t (id bigint PRIMARY KEY, value text)")

    def put(self, rows):
        connection = self.db.connect()
        names = [sql.Identifier(name) for name in rows[0]]
        for name in names[2:]:
            connection.execute(sql.SQL("ALTER TABLE t ADD {} text").format(name))
        statement = sql.SQL("COPY t ({}) FROM STDIN").format(sql.SQL(", ").join(names))
        with connection.cursor().copy(statement) as copy:
            for row in rows:
                copy.write_row(list(row.values()))
        return rows


class Stream(Snapshot):
    """With a slot that is older than the rows, all come from the stream."""

    def __init__(self, db):
        super().__init__(db)
        self.settings |= {"snapshotMode": "never"}
        db("CREATE PUBLICATION conduitpub FOR TABLE t")
        db("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", db.slot)


@pytest.mark.parametrize(
    ("driver", "check"),
    [
        pytest.param(driver, check, id=f"{driver.__name__}-{check}")
        for driver in (Snapshot, Stream)
        for check in checks_for(driver)
        if driver is Snapshot or check.packed
    ],
)
def test_conformance(driver, check, empty_db):
    check.run(driver(empty_db))
