import itertools

from headrace.testing import eventually
from tests.chaos.systems.base import Origin
from tests.services.mariadb import MariaDB
from tests.support.debezium import OnMariaDB
from tests.support.host import source

_BATCHES_PER_SHAPE = 10
# By the first column. None can be applied twice, and a row read by the wrong shape does not fit.
_ALTERATIONS = {
    "id": "ADD spare int FIRST",
    "spare": "CHANGE spare other int",
    "other": "DROP other",
}
_UPSERT = "INSERT INTO t (id, value) VALUES (%s, %s) ON DUPLICATE KEY UPDATE value = VALUE(value)"


class ChangingShape(Origin):
    """A table of MariaDB that keeps being altered, so that a resume needs the schema history."""

    has_deletes = True

    def __init__(self, site):
        self.server = site.enter_context(MariaDB())
        self._db = site.enter_context(OnMariaDB(self.server, site.folder))
        self._db("CREATE TABLE t (id bigint PRIMARY KEY, value text)")
        self._login = self._db.login()
        self._login["database.port"] = site.proxy(int(self._login["database.port"]))
        self._disk, self._batches = site.disk, itertools.count()

    def connector(self):
        return source("debezium", **self._login)

    def put(self, changes):
        if (number := next(self._batches)) % _BATCHES_PER_SHAPE == 0:
            first_column = self._db("SHOW COLUMNS FROM t")[0][0]
            self._db(f"ALTER TABLE t {_ALTERATIONS[first_column]}")
        if not number:
            eventually(self._is_streaming, 120)
        with self.server.connect(self._db.name) as connection, connection.cursor() as cursor:
            connection.begin()
            for change in changes:
                if change.value is None:
                    cursor.execute("DELETE FROM t WHERE id = %s", [change.id])
                else:
                    cursor.execute(_UPSERT, tuple(change))
            connection.commit()

    def _is_streaming(self):
        """The snapshot takes a JVM an unknown time. Only the stream adds to the history."""
        return any("spare" in path.read_text() for path in self._disk.rglob("schema-history-1*"))


CAMPAIGNS = {"from-debezium": ChangingShape}
