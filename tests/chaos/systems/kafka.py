from confluent_kafka import Producer

from headrace.formats import opencdc
from headrace.values import to_json
from tests.chaos.systems.base import Origin, Target, change_of
from tests.services import Kafka
from tests.support.host import destination, source
from tests.support.kafka import messages


class Topic:
    has_deletes = True

    def __init__(self, site):
        self.server = Kafka()
        self.server.proxy = site.proxy
        site.enter_context(self.server).new_topic(3, "t")


class Consumed(Topic, Origin):
    settle_seconds = 120  # librdkafka gives a silent fetch a minute

    def __init__(self, site):
        super().__init__(site)
        # It never gives a message up, since one that landed late would be out of order.
        patient = {"enable.idempotence": True, "delivery.timeout.ms": 0, "log_level": 0}
        self._producer = Producer({"bootstrap.servers": self.server.address, **patient})

    def connector(self):
        return source("kafka", servers=self.server.proxied_address, topics="t")

    def put(self, changes):
        errors = []
        for change in changes:
            value = None if change.value is None else to_json(change.row)
            key = to_json({"id": change.id})
            self._producer.produce("t", value, key, on_delivery=lambda e, _: errors.append(e))
        self._producer.flush()
        assert not any(errors), errors


class Produced(Topic, Target):
    def connector(self):
        return destination("kafka", servers=self.server.proxied_address)

    def changes(self):
        return [change_of(opencdc.decode(one.value())) for one in messages(self.server, "t")]


CAMPAIGNS = {"from-kafka": Consumed, "to-kafka": Produced}
