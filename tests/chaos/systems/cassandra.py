from tests.chaos.checker import Promise
from tests.chaos.systems.base import Target, change_in
from tests.services.cassandra import Cassandra, new_keyspace
from tests.support.host import destination


class Table(Target):
    promise, has_deletes = Promise.LATEST_STATE, True

    def __init__(self, site):
        self.server = site.enter_context(Cassandra())
        # The driver keeps the address by which it came to a node, and there is no other node.
        host, port = self.server.settings["nodes"].split(":")
        self._nodes = f"{host}:{site.proxy(int(port))}"
        with (session := self.server.connect()).cluster:
            self._keyspace = new_keyspace(session)
            session.execute("CREATE TABLE t (id bigint PRIMARY KEY, value text)")

    def connector(self):
        settings = self.server.settings | {"nodes": self._nodes}
        return destination("cassandra", keyspace=self._keyspace, **settings)

    def changes(self):
        with (session := self.server.connect()).cluster:
            return list(map(change_in, session.execute(f"SELECT * FROM {self._keyspace}.t")))


CAMPAIGNS = {"to-cassandra": Table}
