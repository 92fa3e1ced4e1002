"""Databases to change, and `debezium` sources that read them."""

import contextlib

from psycopg.conninfo import conninfo_to_dict

from headrace.testing import RunningSource, eventually
from tests.services import mariadb
from tests.support import postgres
from tests.support.plugins import as_text, builtin

QUICK = {
    "jvm.options": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "heartbeat.interval.ms": 100,
    "commitMs": 20,
    "backoffSteps": 200,
}
NO_SNAPSHOT = {"snapshot.mode": "no_data"}


class Captured(contextlib.ExitStack):
    def settings(self, more=()):
        return as_text(QUICK | {"stateDir": self.folder, **self.login(), **dict(more)})

    def source(self, more=(), position=None):
        running = RunningSource(builtin("debezium"), self.settings(more), patience=90)
        return self.enter_context(running).start(position)

    def quoted(self, name):
        return self.quote + name.replace(self.quote, self.quote * 2) + self.quote

    def insert(self, table, rows):
        """In one transaction."""
        statement = f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(rows[0]))})"
        with self.connect().cursor() as cursor:
            cursor.execute("BEGIN")
            cursor.executemany(statement, [list(row.values()) for row in rows])
            cursor.execute("COMMIT")


class OnPostgres(Captured, postgres.Database):
    quote, long_text, never_wait = '"', "text", "SET lock_timeout = 1"

    def lose_history(self):
        self.drop_slot()
        self("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", self.slot)

    def login(self):
        url = conninfo_to_dict(self.url)
        return {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": url.pop("host"),
            **{f"database.{name}": value for name, value in url.items()},
            "slot.name": self.slot,
        }


class OnMariaDB(Captured):
    quote, long_text, never_wait = "`", "longtext", "SET innodb_lock_wait_timeout = 0"

    def __init__(self, server, folder):
        super().__init__()
        self.server, self.folder = server, folder
        self.name = self.enter_context(server.database())

    def login(self):
        host, port = self.server.address.split(":")
        return {
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.hostname": host,
            "database.port": port,
            "database.user": mariadb.USER,
            "database.password": mariadb.PASSWORD,
            "database.include.list": self.name,
        }

    def lose_history(self):
        self("FLUSH BINARY LOGS")
        purge = f"PURGE BINARY LOGS TO '{self('SHOW MASTER STATUS')[0][0]}'"
        # The server keeps a file until its last reader has gone, which it learns by writing.
        eventually(
            lambda: (
                self("CREATE OR REPLACE VIEW w AS SELECT 1")
                or self(purge)
                or len(self("SHOW BINARY LOGS")) == 1
            )
        )

    def connect(self):
        connection = self.server.connect(self.name)
        self.callback(lambda: connection.open and connection.close())
        return connection

    def __call__(self, statement, *parameters):
        with self.server.connect(self.name) as connection, connection.cursor() as cursor:
            cursor.execute(statement, parameters or None)
            return list(cursor.fetchall())
