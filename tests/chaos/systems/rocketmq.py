from functools import cached_property

from headrace.formats import opencdc
from headrace.values import to_json
from tests.chaos.systems.base import Origin, Target, change_of
from tests.services.rocketmq import QUICK_START, RocketMQ
from tests.services.rocketmq_client import Message, tool_for
from tests.support.host import destination, source

ADVERTISED = "127.0.0.2"
QUEUES = 4


class Topic:
    def __init__(self, site):
        self.site = site
        self.server = site.enter_context(RocketMQ(properties={"brokerIP1": ADVERTISED}))
        site.proxy(self.server.port, address=(ADVERTISED, self.server.port))
        name_server = site.proxy(int(self.server.address.rpartition(":")[2]))
        self.settings = {
            "nameserver.address": f"127.0.0.1:{name_server}",
            "jvm.options": " ".join(QUICK_START),  # only since every kill costs a JVM's start
        }

    @cached_property
    def tool(self):
        return self.site.enter_context(tool_for(self.server.address))


class Filling(Topic, Origin):
    def __init__(self, site):
        super().__init__(site)
        self.tool.new_topic(QUEUES, "t")

    def connector(self):
        return source("rocketmq", **self.settings, **{"consumer.group": "g", "consumer.topic": "t"})

    def put(self, changes):
        messages = [Message(to_json(c.row), str(c.id), queue=c.id % QUEUES) for c in changes]
        self.tool.send("t", sorted(messages, key=lambda message: message.queue))


class Copy(Topic, Target):
    """The tool reads through the proxy, so it starts only when the faults are over."""

    has_deletes = True

    def connector(self):
        return destination("rocketmq", **self.settings)

    def changes(self):
        return [change_of(opencdc.decode(message.body)) for message in self.tool.read("t")]


CAMPAIGNS = {"from-rocketmq": Filling, "to-rocketmq": Copy}
