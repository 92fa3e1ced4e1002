import json
import time
from decimal import Decimal

import pytest
from confluent_kafka.admin import ConfigResource

from headrace import Operation, Record
from headrace.client import PluginError
from headrace.record import COLLECTION, CREATED_AT, READ_AT
from headrace_kafka.config import KafkaDestinationConfig
from headrace_kafka.encoding import Messages
from headrace_kafka.producer import Cluster, Outage
from tests.support.kafka import messages, produce

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]


def record(key=None, after=b"v", operation=Operation.CREATE, **metadata):
    return Record(b"", operation, metadata, key, None, after)


def java_partition(key, partitions):
    """Kafka's murmur2, from its description."""
    multiplier, mask = 0x5BD1E995, 0xFFFFFFFF
    whole = len(key) // 4 * 4
    h = 0x9747B28C ^ len(key)
    for start in range(0, whole, 4):
        k = int.from_bytes(key[start : start + 4], "little") * multiplier & mask
        h = (h * multiplier ^ (k ^ k >> 24) * multiplier) & mask
    if key[whole:]:
        h = (h ^ int.from_bytes(key[whole:], "little")) * multiplier & mask
    h = (h ^ h >> 13) * multiplier & mask
    return ((h ^ h >> 15) & 0x7FFFFFFF) % partitions


def test_keys_land_where_java_puts_them(kafka, destination):
    topic = kafka.new_topic(50)
    keys = [b"", b"\xff\xfe\xfd", *(b"key-%d" % n for n in range(100))]
    destination(topic).write([record(key) for key in [*keys, None]])
    found = {message.key(): message.partition() for message in messages(kafka, topic)}
    assert found.pop(None) in range(50)
    assert found == {key: java_partition(key, 50) for key in keys}


def test_only_deletes_are_tombstones_and_keys_do_not_depend_on_field_order(kafka, destination):
    topic = kafka.new_topic()
    destination(topic).write(
        [
            record({"b": 2, "a": 1}, {"n": Decimal("1.10")}),
            record({"a": 1, "b": 2}, None, Operation.DELETE),
            record(b"raw", None),
        ]
    )
    assert [(message.key(), message.value()) for message in messages(kafka, topic)] == [
        (b'{"a":1,"b":2}', b'{"n":1.10}'),
        (b'{"a":1,"b":2}', None),
        (b"raw", b""),
    ]


def test_a_topic_is_copied_exactly(kafka, source, destination):
    one, other = kafka.new_topic(), kafka.new_topic()
    produce(
        kafka,
        one,
        [
            {
                "key": b"k",
                "value": b"\xff",
                "timestamp": 1_790_000_000_123,
                "headers": [("t", b"x")],
            },
            {"key": b"k", "value": None, "headers": [("a", b"1"), ("a", b"\xff"), ("n", None)]},
            {"value": b""},
        ],
    )
    destination(other, {"keepTimestamps": True}).write(source(one).read(3))
    original, copy = (
        [(m.key(), m.value(), m.headers(), m.timestamp()) for m in messages(kafka, t)]
        for t in (one, other)
    )
    assert copy == original


def test_a_change_survives_a_trip_through_a_topic(kafka, source, destination):
    topic = kafka.new_topic()
    metadata = {COLLECTION: "users", CREATED_AT: "5", READ_AT: "7"}
    change = Record(
        b"", Operation.UPDATE, metadata, {"id": 2**63}, {"n": None}, {"n": Decimal("1.10")}
    )
    destination(topic, {"sdk.record.format": ""}).write([change])
    (back,) = source(topic, {"value.format": "opencdc"}).read(1)
    assert (back.operation, back.key, back.before) == (change.operation, change.key, change.before)
    assert (str(back.after["n"]), back.collection, back.metadata[CREATED_AT]) == (
        "1.10",
        "users",
        "5",
    )
    assert back.metadata[READ_AT] != "7"


def test_records_choose_their_topics_which_are_created_from_the_spec(kafka, destination, group):
    spec = {
        "create.partitions": 3,
        "create.replicationFactor": 1,
        "create.config.cleanup.policy": "compact",
    }
    names = [f"{group}-a", "not a topic", f"{group}-b", ""]
    answers = destination("", spec).write([record(b"k", **{COLLECTION: name}) for name in names])
    assert ["topic" in answer for answer in answers] == [False, True, False, True]
    admin, resource = kafka.admin(), ConfigResource("topic", names[2])
    assert len(admin.list_topics(names[0], 10).topics[names[0]].partitions) == 3
    assert (
        admin.describe_configs([resource])[resource].result(10)["cleanup.policy"].value == "compact"
    )
    with pytest.raises(PluginError, match="cannot be created"):
        destination(f"{group}-c", {"create.replicationFactor": 5}).write([record()])


@pytest.mark.parametrize(
    ("config", "bad"),
    [
        ({"cleanup.policy": "compact"}, record(None)),
        ({"max.message.bytes": "2000"}, record(b"k", bytes(range(256)) * 20)),
    ],
    ids=["no key", "too large"],
)
def test_a_batch_that_the_broker_refuses_costs_only_the_bad_message(
    kafka, destination, config, bad
):
    topic = kafka.new_topic(config=config)
    good = [record(b"k", b"%d" % n) for n in range(10)]
    answers = destination(topic, {"compression": "none"}).write([*good[:5], bad, *good[5:]])
    assert list(map(bool, answers)) == [n == 5 for n in range(11)]
    values = [message.value() for message in messages(kafka, topic)]
    assert (set(values), values[-1]) == ({r.after for r in good}, b"9")


def test_a_tiny_local_queue_loses_nothing(kafka, destination):
    topic = kafka.new_topic()
    writer = destination(topic, {"producer.queue.buffering.max.messages": 10})
    assert not any(writer.write([record(after=b"%d" % n) for n in range(10_000)]))
    writer.kill()
    assert [int(message.value()) for message in messages(kafka, topic)] == list(range(10_000))


def test_an_outage_behind_a_full_local_queue_shows_after_one_timeout(kafka, group):
    config = KafkaDestinationConfig.parse({"servers": kafka.address, "deliveryTimeout": "100ms"})
    own = {"queue.buffering.max.messages": "1", "allow.auto.create.topics": "false"}
    cluster, started = Cluster(config, config, own), time.monotonic()
    with pytest.raises(Outage):
        cluster.write(Messages(*([part] * 30 for part in (group, None, b"v", None, 0))))
    cluster.close()
    assert time.monotonic() - started < 10


def test_json_and_text_are_checked(kafka, destination):
    formats = {"sdk.record.format": "", "key.format": "text", "value.format": "json"}
    topic = kafka.new_topic()
    answers = destination(topic, formats).write(
        [record(b"\xff", b"1"), record(b"k", b"{"), record(b"k", {"a": 1})]
    )
    assert [answer[:18] for answer in answers] == ["the key is not UTF", "the value is not J", ""]
    assert json.loads(messages(kafka, topic)[0].value()) == {"a": 1}
