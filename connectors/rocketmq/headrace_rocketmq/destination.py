"""The destination: encodes a batch, divides it among queues, and waits for every receipt."""

from headrace import Batch, Destination
from headrace.template import BY_COLLECTION
from headrace_rocketmq.client import Client, reserved_properties, start_java, translating
from headrace_rocketmq.config import RocketDestinationConfig
from headrace_rocketmq.encoding import Encoder
from headrace_rocketmq.names import random_name
from headrace_rocketmq.producer import Producer
from headrace_rocketmq.routing import Router


class RocketDestination(Destination[RocketDestinationConfig]):
    _client: Client | None = None

    def configure(self, config: RocketDestinationConfig) -> None:
        self.routes_by_collection = config.topic == BY_COLLECTION

    def open(self) -> None:
        config = self.config
        with translating():
            start_java(config, self.context)
            self._client = client = Client(config, random_name())
            self._encoder = Encoder(config, reserved_properties())
        self._router = Router(client, config, self.context.state_dir)
        self._producer = Producer(client, config)

    def write(self, records: Batch) -> None:
        topics, keys, packed = self._encoder.encode(records)
        with translating():
            self._producer.write(packed, self._router.divide(topics, keys))

    def tick(self) -> None:
        with translating():
            self._producer.keep_alive()

    def teardown(self) -> None:
        if self._client:
            self._client.close()
            self._client = None
