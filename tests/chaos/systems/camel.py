from functools import cached_property

from headrace.formats import opencdc
from headrace.values import to_json
from tests.chaos.systems.base import Origin, Target, change_of
from tests.services.activemq import ActiveMQ
from tests.support import stomp
from tests.support.camel import QUICK
from tests.support.host import destination, source


class Queue:
    def __init__(self, site):
        self.site, self.server = site, site.enter_context(ActiveMQ())
        url = f"tcp://127.0.0.1:{site.proxy(self.server.port)}"
        self.settings = {
            **self.server.settings("jms:queue:t"),
            "component.connectionFactory.brokerURL": url,
            **QUICK,  # only since every kill costs a JVM's start
        }


class Filling(Queue, Origin):
    def connector(self):
        return source("camel", **self.settings)

    def put(self, changes):
        stomp.put(self.server, "t", [to_json(change.row) for change in changes])


class Copy(Queue, Target):
    has_deletes = True
    batch = 10  # each message waits for its receipt

    def __init__(self, site):
        super().__init__(site)
        self._taken = []

    def connector(self):
        return destination("camel", **self.settings)

    def changes(self):
        self._taken += [change_of(opencdc.decode(body)) for _, body in self._take()]
        return self._taken

    @cached_property
    def _take(self):
        """Subscribes when the faults are over, and stays: leaving would drop what is under way."""
        return self.site.enter_context(stomp.subscribed(self.server, "t"))


CAMPAIGNS = {"from-camel": Filling, "to-camel": Copy}
