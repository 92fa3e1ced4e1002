"""With a random workload, changes of schema and kills, a copy ends as its source."""

import contextlib
import random
import sqlite3
import time

import psycopg
import pymysql
import pytest

from headrace.testing import eventually
from tests.support.debezium import OnMariaDB, OnPostgres
from tests.support.host import destination, pipeline, query, source
from tests.support.workload import (
    await_progress,
    first_rows,
    random_field,
    random_key,
    strike,
    workload,
)

pytestmark = [
    pytest.mark.integration,
    pytest.mark.xdist_group("debezium"),
    pytest.mark.timeout(600),
]

WRITING = {"sdk.rate.perSecond": 2500, "sdk.rate.burst": 100}
ALTERATIONS = ["ADD spare int", "ADD later bigint", "RENAME COLUMN spare TO idle", "DROP idle"]


class Table:
    errors = (psycopg.Error, pymysql.Error)

    def __init__(self, db):
        self.db, self.due, self.has_later, self._writers = db, [], False, []
        db("CREATE TABLE t (id bigint PRIMARY KEY, n bigint, v text, large text)")

    def change(self, chance):
        """One statement, in one of three transactions that overlap."""
        try:
            self._change(chance)
        except self.errors:
            self.finish()
            raise

    def _change(self, chance):
        if self.due:
            self.finish()
            self.db(f"ALTER TABLE t {self.due[0]}")
            self.has_later |= "later" in self.due.pop(0)
        while len(self._writers) < 3:
            self._writers.append(self.db.connect())
            self._writers[-1].cursor().execute(self.db.never_wait)
            self._writers[-1].cursor().execute("BEGIN")
        key, (name, value) = random_key(chance), random_field(chance)
        name = "later" if name == "n" and self.has_later and chance.random() < 0.5 else name
        statement, *values = chance.choice(
            [
                (f"INSERT INTO t (id, {name}) VALUES (%s, %s)", key, value),
                *[(f"UPDATE t SET {name} = %s WHERE id BETWEEN %s AND %s", value, key, key + 2)]
                * 3,
                ("UPDATE t SET id = %s WHERE id = %s", random_key(chance) + 7000, key),
                ("DELETE FROM t WHERE id = %s", key),
                *[("COMMIT",)] * 2,
            ]
        )
        cursor = chance.choice(self._writers).cursor()
        try:
            cursor.execute(statement, values or None)
        except self.errors:
            cursor.execute(statement := "ROLLBACK")
        if statement in ("COMMIT", "ROLLBACK"):
            cursor.execute("BEGIN")

    def finish(self):
        while self._writers:
            with contextlib.suppress(*self.errors):
                self._writers.pop().close()


@pytest.mark.parametrize(
    ("seed", "kind", "server"), [(1, OnPostgres, "own_postgres"), (2, OnMariaDB, "own_mariadb")]
)
def test_the_copy_ends_equal(request, workspace, seed, kind, server):
    chance, server = random.Random(seed), request.getfixturevalue(server)
    with kind(server, workspace.folder / "private") as db:
        table, everything = Table(db), "SELECT id, n, v, large, later FROM t ORDER BY id"
        db.insert("t", list(first_rows(chance)))
        reader = source("debezium", **db.settings({"sdk.batch.size": 100, "commitMs": 100}))
        workspace.write(pipeline(reader, destination("sqlite", path="db", table="t", **WRITING)))
        host, phases = workspace.start(), set()
        eventually(lambda: "running" in host.log, 120)
        in_stream = chance.sample(["host", "plugin", "plugin", server], 4)
        with workload(table, seed):
            for number, victim in enumerate(["plugin", "host", *in_stream]):
                if number >= 2:
                    await_progress(workspace, in_stream=True)
                    table.due.append(ALTERATIONS[number - 2])
                    eventually(lambda: not table.due, 90)
                await_progress(workspace, in_stream=False)
                phases.add(b":s:" in workspace.position())
                host = strike(victim, host, workspace, chance)
        assert phases == {True, False}
        with db.connect().cursor() as cursor:
            cursor.execute(everything)
            wanted = list(cursor.fetchall())
        assert sum(row[-1] is not None for row in wanted) > 10

        def copied():
            with contextlib.suppress(sqlite3.OperationalError):  # until the new column has come
                return query(workspace.folder / "db", everything)

        with contextlib.suppress(AssertionError):
            eventually(
                lambda: time.sleep(0.5) or host.poll() is not None or copied() == wanted, 120
            )
        assert host.poll() is None, host.log
        assert sorted(row[0] for row in set(copied()) ^ set(wanted)) == []
        host.end()
