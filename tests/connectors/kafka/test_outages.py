import pytest

from headrace import Record
from headrace.testing import eventually
from headrace.wire.pb.headrace.v1.extensions_pb2 import SOURCE_STATE_INTERRUPTED
from tests.services import Kafka
from tests.support.kafka import messages, produce

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]


@pytest.fixture
def kafka(own_kafka):
    yield own_kafka
    if own_kafka.process.poll() is not None:
        own_kafka.start()


def test_both_sides_come_through_a_broker_that_is_killed_in_mid_stream(kafka, source, destination):
    topic = kafka.new_topic(3)
    reader, writer = source(topic), destination(topic, {"deliveryTimeout": "2s"})
    versions = [Record(b"", key=b"%d" % (n % 50), after=b"%d" % n) for n in range(30_000)]
    for start in range(0, len(versions), 500):
        writer.send(versions[start : start + 500])
        if start == 10_000:
            assert not any(writer.answers(500))
            kafka.kill()
    seen = []
    while reader.state != SOURCE_STATE_INTERRUPTED:
        seen += reader.read_for(0.1)
        reader.ack_through(reader.last_position)
    kafka.start()
    assert not any(writer.answers(len(versions) - 500))
    stored = [(message.key(), message.value()) for message in messages(kafka, topic)]
    newest = {record.key: record.after for record in versions}
    assert (dict(stored), len(set(stored))) == (newest, len(versions))

    def has_everything():
        seen.extend(reader.read_for(0.1))
        reader.ack_through(reader.last_position)
        return len({record.position for record in seen}) == len(stored)

    eventually(has_everything, 60)
    assert {record.key: record.after for record in seen} == newest


def test_teardown_is_prompt_and_the_backup_takes_over_while_the_primary_is_down(
    kafka, source, destination
):
    topic = kafka.new_topic()
    produce(kafka, topic, [b"0"])
    with Kafka() as spare:
        spare_topic = spare.new_topic()
        backup = {
            "backup.servers": spare.address,
            "parameter.output.backupStream": spare_topic,
            "backup.after": "1s",
        }
        writer, reader = destination(topic, {"deliveryTimeout": "500ms", **backup}), source(topic)
        writer.write([Record(b"", after=b"1")])
        reader.read(2)
        kafka.kill()
        reader.ack_through(reader.last_position)
        reader.stream.cancel()
        reader.plugin.teardown(timeout=8)

        assert writer.write([Record(b"", after=b"2")]) == [""]
        kafka.start()
        assert [message.value() for message in messages(spare, spare_topic)] == [b"2"]

        def is_back_on_the_primary():
            writer.write([Record(b"", after=b"3")])
            return [message.value() for message in messages(kafka, topic)][:3] == [b"0", b"1", b"3"]

        eventually(is_back_on_the_primary)
