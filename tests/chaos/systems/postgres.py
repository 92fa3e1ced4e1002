from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.chaos.checker import Change, Promise
from tests.chaos.systems.base import Origin, Target
from tests.services import Postgres
from tests.support.host import destination, source


class Table:
    has_deletes = True

    def __init__(self, site):
        self.server = site.enter_context(Postgres())
        self.port = site.proxy(int(conninfo_to_dict(self.server.address)["port"]))
        self.url = make_conninfo(self.server.address, port=self.port)
        self._connection = site.enter_context(self.server.connect())
        self._connection.execute("CREATE TABLE t (id bigint PRIMARY KEY, value text)")
        site.callback(lambda: self._connection.close())

    @property
    def db(self):
        if self._connection.broken:
            self._connection = self.server.connect()
        return self._connection


class Changing(Table, Origin):
    def connector(self):
        return source("postgres", url=self.url, tables="t")

    def put(self, changes):
        upsert = (
            "INSERT INTO t VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET value = excluded.value"
        )
        with self.db.transaction():
            for change in changes:
                if change.value is None:
                    self.db.execute("DELETE FROM t WHERE id = %s", [change.id])
                else:
                    self.db.execute(upsert, change)


class Copy(Table, Target):
    promise = Promise.LATEST_STATE

    def connector(self):
        return destination("postgres", url=self.url)

    def changes(self):
        return list(map(Change._make, self.db.execute("SELECT id, value FROM t")))


CAMPAIGNS = {"from-postgres": Changing, "to-postgres": Copy}
