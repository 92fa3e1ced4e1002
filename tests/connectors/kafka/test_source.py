import base64
import json
import re
import threading
import time

import psutil
import pytest
from confluent_kafka import Producer, TopicPartition

from headrace import Operation
from headrace.client import PluginError
from headrace.kafka import position
from headrace.kafka.position import group_of
from headrace.record import CREATED_AT, ERROR
from headrace.testing import RunningSource, eventually
from tests.support.kafka import committed, new_group, produce

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]


def numbered(numbers, partitions=1):
    return [{"value": b"%d" % n, "partition": n % partitions} for n in numbers]


def numbers(records):
    return sorted(int(record.after) for record in records)


def test_a_message_becomes_a_record_in_conduits_shape(kafka, source):
    topic = kafka.new_topic()
    odd_headers = [("a", b"1"), ("a", b"2"), ("b", b"\xff"), ("c", None)]
    produce(
        kafka,
        topic,
        [
            {
                "key": b"k",
                "value": b"v",
                "timestamp": 1_790_000_000_123,
                "headers": [("trace", b"abc")],
            },
            {"key": b"k", "value": None},
            {"value": b"", "headers": odd_headers},
        ],
    )
    plain, tombstone, empty = source(topic).read(3)
    assert (plain.operation, plain.key, plain.after, plain.collection) == (
        Operation.CREATE,
        b"k",
        b"v",
        topic,
    )
    assert (plain.metadata[CREATED_AT], plain.metadata["kafka.header.trace"]) == (
        "1790000000123000000",
        "abc",
    )
    assert (tombstone.operation, tombstone.key, tombstone.after) == (Operation.DELETE, b"k", None)
    assert not [name for name in tombstone.metadata if name.startswith("kafka.")]
    assert (empty.operation, empty.key, empty.after) == (Operation.CREATE, None, b"")
    assert json.loads(empty.metadata["kafka.headers"]) == [
        ["a", "MQ=="],
        ["a", "Mg=="],
        ["b", "/w=="],
        ["c", None],
    ]


def test_what_cannot_be_decoded_says_why_and_where_it_is_from(kafka, source):
    topic = kafka.new_topic()
    produce(
        kafka, topic, [{"key": b"\xff", "value": b"{}"}, {"key": b"ok", "value": b'{"n":1.10}'}]
    )
    bad, good = source(topic, {"key.format": "text", "value.format": "json"}).read(2)
    assert bad.metadata[ERROR] == f"topic {topic}, partition 0, offset 0: the key is not UTF-8 text"
    assert (bad.key, bad.after, base64.b64decode(bad.metadata["kafka.key"])) == (
        None,
        b"{}",
        b"\xff",
    )
    assert (good.key, str(good.after["n"])) == (b"ok", "1.10")


def test_only_unacked_records_return_after_a_kill(kafka, source, group):
    topic = kafka.new_topic(3)
    produce(kafka, topic, numbered(range(15), 3))
    first = source(topic)
    records = first.read(15)
    assert committed(kafka, group, topic) == [0, 0, 0]
    first.ack_through(records[9].position)
    eventually(lambda: sum(committed(kafka, group, topic)) == 10)
    first.kill()
    second = source(topic, position=records[9].position)
    assert numbers(second.read(5) + second.read_for(0.3)) == numbers(records[10:])


def test_an_upcoming_start_is_pinned_so_that_a_restart_skips_nothing(kafka, source):
    topic = kafka.new_topic(2)
    produce(kafka, topic, numbered(range(4), 2))
    upcoming = {"readFromBeginning": False}
    source(topic, upcoming).kill()
    produce(kafka, topic, numbered(range(4, 8), 2))
    again = source(topic, upcoming)
    assert numbers(again.read(4) + again.read_for(0.3)) == [4, 5, 6, 7]


def test_a_topic_that_appears_later_is_read_from_its_beginning(kafka, source, group):
    produce(kafka, kafka.new_topic(name=f"{group}-old"), [b"0"])
    quick = {"consumer.topic.metadata.refresh.interval.ms": 300}
    reader = source("", {"topicPattern": f"{group}-(old|new)", "readFromBeginning": False, **quick})
    produce(kafka, kafka.new_topic(name=f"{group}-newer"), [b"1"])
    produce(kafka, kafka.new_topic(name=f"{group}-new"), [b"2"])
    (record,) = reader.read(1) + reader.read_for(0.5)
    assert (record.after, record.collection) == (b"2", f"{group}-new")


def test_topics_by_environment(kafka, source):
    wanted = kafka.new_topic()
    produce(kafka, wanted, [b"1"])
    environments = {
        "env": "prod",
        "environments.prod.topics": wanted,
        "environments.dev.topics": "other",
    }
    assert source("fallback", environments).read(1)[0].collection == wanted


def test_a_unique_group_has_the_seeds_form_and_survives_a_crash(kafka, source, tmp_path):
    topic = kafka.new_topic()
    unique = {
        "groupID": "",
        "parameter.consumer.group.id": "@UniqueWithPrefix.my.app",
        "readFromBeginning": False,
    }
    source(topic, unique).kill()  # before any position was stored
    produce(kafka, topic, [b"1"])
    (record,) = source(topic, unique).read(1)
    name = group_of(record.position)
    assert re.fullmatch(r"my\.app\.\w+\.\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z", name)
    other = source(topic, unique | {"stateDir": tmp_path / "other", "readFromBeginning": True})
    assert group_of(other.read(1)[0].position) != name


def test_the_group_follows_from_the_connector_or_the_position(kafka, source):
    topic = kafka.new_topic()
    produce(kafka, topic, [b"1"])
    (record,) = source(topic, {"groupID": ""}).read(1)
    assert group_of(record.position) == "headrace.test:source"
    conduits = json.dumps({"GroupID": new_group(), "Topic": topic, "Partition": 0, "Offset": 0})
    (record,) = source(topic, {"groupID": ""}, conduits.encode()).read(1)
    assert group_of(record.position) in conduits
    with pytest.raises(PluginError, match="belongs to the group"):
        source(topic, position=record.position)


def test_messages_that_are_gone_stop_the_source(kafka, source):
    topic = kafka.new_topic()
    produce(kafka, topic, numbered(range(5)))
    source(topic).kill()
    admin = kafka.admin()
    for future in admin.delete_records([TopicPartition(topic, 0, 3)]).values():
        future.result(30)
    gone = r"partition 0: the next message.*skipMissing"
    with pytest.raises(PluginError, match=gone) as raised, source(topic) as reader:
        reader.read(1)
    assert raised.value.fatal
    assert numbers(source(topic, {"skipMissing": True}).read(2)) == [3, 4]


def test_commits_and_messages_that_are_both_gone_stop_the_source(kafka, source, group):
    topic = kafka.new_topic()
    produce(kafka, topic, numbered(range(5)))
    stored = position.prefix(group, topic, 0) + b"0"  # of a group that the broker has forgotten
    admin = kafka.admin()
    for future in admin.delete_records([TopicPartition(topic, 0, 3)]).values():
        future.result(30)
    with pytest.raises(PluginError, match=r"no commits.*skipMissing") as raised:
        source(topic, position=stored)
    assert raised.value.fatal
    assert numbers(source(topic, {"skipMissing": True}, stored).read(2)) == [3, 4]


def test_aborted_transactions_are_left_out_and_markers_are_committed(kafka, source, group):
    topic = kafka.new_topic()
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": group})
    producer.init_transactions(60)
    for value, end in ((b"1", producer.abort_transaction), (b"2", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush(30)
        end(30)
    reader = source(topic)
    (record,) = reader.read(1)
    assert record.after == b"2"
    reader.ack_through(record.position)
    eventually(lambda: committed(kafka, group, topic) == [4])


def test_a_revoked_partition_is_drained_before_it_moves(kafka, source, group):
    topic = kafka.new_topic(4)
    produce(kafka, topic, numbered(range(40), 4))
    first = source(topic)
    held = first.read(40)
    second = source(topic)
    assert not second.read_for(2)
    assert committed(kafka, group, topic) == [0] * 4
    first.ack_through(held[-1].position)
    eventually(lambda: committed(kafka, group, topic) == [10] * 4)
    time.sleep(2)
    produce(kafka, topic, numbered(range(40, 80), 4))
    later = second.read(20) + first.read(20)
    assert numbers(later + first.read_for(0.3) + second.read_for(0.1)) == list(range(40, 80))


@pytest.mark.parametrize(
    "protocol",
    [
        {"consumer.partition.assignment.strategy": "range"},
        {"consumer.group.protocol": "consumer", "consumer.session.timeout.ms": ""},
    ],
    ids=["eager", "consumer"],
)
def test_other_group_protocols(kafka, source, group, protocol):
    topic = kafka.new_topic(2)
    produce(kafka, topic, numbered(range(6), 2))
    first = source(topic, protocol)
    first.ack_through(first.read(6)[-1].position)
    second = source(topic, protocol)
    first.stop()
    time.sleep(2)
    produce(kafka, topic, numbered(range(6, 12), 2))
    assert numbers(second.read(6)) == list(range(6, 12))


def test_a_long_stall_does_not_cost_the_membership(kafka, source, caplog, monkeypatch):
    topic = kafka.new_topic(4)  # so that some are paused before anything is read from them
    padded = ({"value": b"%06d" % n + b" " * 1000, "partition": n % 3} for n in range(20_000))
    produce(kafka, topic, padded)
    gate, pump = threading.Event(), RunningSource._pump
    monkeypatch.setattr(RunningSource, "_pump", lambda self: (gate.wait(), pump(self)))
    reader = source(topic, {"consumer.max.poll.interval.ms": 2500})
    time.sleep(7.5)
    gate.set()
    found = [int(record.after) for record in reader.read(20_000)]
    for partition in range(3):
        assert [n for n in found if n % 3 == partition] == list(range(partition, 20_000, 3))
    assert "trying again" not in caplog.text


def test_a_member_that_was_frozen_emits_nothing_stale(kafka, source):
    topic = kafka.new_topic()
    produce(kafka, topic, [b"%06d" % n + b" " * 100 for n in range(5000)])
    frozen = source(topic, {"sdk.batch.size": 1, "consumer.fetch.wait.max.ms": 10})
    process = psutil.Process(frozen.plugin.process.pid)
    frozen.read(1)
    process.suspend()
    frozen_at = time.time_ns()
    successor = source(topic)
    successor.ack_through(successor.read(5000)[-1].position)
    time.sleep(0.5)
    process.resume()
    late = frozen.read_for(2)
    assert len(late) < 4999, "it had finished before it was frozen"
    assert all(int(record.metadata["opencdc.readAt"]) < frozen_at + 1e9 for record in late)


def test_teardown_during_a_rebalance_is_prompt(kafka, source):
    topic = kafka.new_topic(2)
    produce(kafka, topic, numbered(range(4), 2))
    first = source(topic)
    first.read(4)
    source(topic)
    time.sleep(1)
    first.stream.cancel()
    first.plugin.teardown(timeout=3)
