import time

import pytest

from headrace import Operation, Record
from headrace.record import COLLECTION
from headrace.testing import eventually
from tests.services.rocketmq_client import Message

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("rocketmq")]

PAYLOAD = {"sdk.record.format": "payload"}


def test_key_body_topic_and_tag_come_from_fields_metadata_or_fixed_text(tool, destination):
    words, others = tool.new_topic(), tool.new_topic()
    writer = destination(
        {
            "topic": '{{ index .Metadata "to" }}',
            "tag": "counted",
            "async": False,
            "key": "{{ .Payload.After.word }}",
            "body": "{{ .Payload.After.count }}",
        }
    )
    rows = [(words, {"word": "a", "count": 1}), (others, {"word": "b", "count": 2})]
    rows += [(words, {"count": 3}), ("no good", rows[0][1]), ("TBW102", rows[0][1])]
    rows += [(words, {"word": "c", "count": 4})]
    answers = writer.write([Record(b"", metadata={"to": to}, after=row) for to, row in rows])
    assert [bool(answer) for answer in answers] == [False, False, True, True, True, False]
    assert "word" in answers[2] and "no good" in answers[3] and "broker's own" in answers[4]
    assert tool.read(words) == [Message(b"1", "a", "counted"), Message(b"4", "c", "counted")]
    assert tool.read(others) == [Message(b"2", "b", "counted")]


def test_by_default_the_record_names_topic_key_tag_and_properties(tool, destination, group):
    topic = f"created-{group}"
    writer = destination(PAYLOAD | {"producer.group": group})
    plain = {COLLECTION: topic}
    rich = plain | {"rocketmq.tag": "né", "rocketmq.property.100%": "sure"}
    answers = writer.write(
        [
            Record(b"", metadata=rich, key={"b": 2, "a": 1}, after={"n": 1}),
            Record(b"", Operation.DELETE, plain, key={"a": 1, "b": 2}),
            Record(b"", metadata=plain | {"rocketmq.property.DELAY": "3"}),
            Record(b"", metadata=plain, key=b"\xff"),
            Record(b"", metadata=plain, key=b"k" * 40_000),
            Record(b"", after=b"no collection"),
        ]
    )
    reasons = ["", "", "keeps for itself", "b64enc", "properties take", 'set "topic"']
    for answer, reason in zip(answers, reasons, strict=True):
        assert reason in answer and bool(reason) == bool(answer)
    eventually(lambda: tool.count(topic) == 2)
    written, deleted = tool.read(topic, "100%", "UNIQ_KEY")
    assert written[:3] == (b'{"n":1}', '{"a":1,"b":2}', "né")
    assert deleted[:4] == (b"", written.key, None, written.queue)
    assert (written.properties["100%"], deleted.properties["100%"]) == ("sure", None)
    assert written.properties["UNIQ_KEY"] != deleted.properties["UNIQ_KEY"]
    eventually(lambda: tool.has_producer(group))


def test_each_key_stays_in_one_queue_and_in_order(tool, destination):
    topic = tool.new_topic(4)
    writer = destination(PAYLOAD | {"topic": topic})
    # Each queue needs several requests.
    records = [Record(b"", key=b"%d" % (n % 40), after=b"%06d" % n * 500) for n in range(3000)]
    assert not any(writer.write(records))
    assert not any(writer.write([Record(b"", after=b"keyless")]))
    started = time.monotonic()
    writer.stop()
    assert time.monotonic() - started < 2
    eventually(lambda: tool.count(topic) == 3001)
    messages = [message for message in tool.read(topic) if message.key]
    assert len({(message.key, message.queue) for message in messages}) == 40
    assert {message.queue for message in messages} == {0, 1, 2, 3}
    by_key = sorted(messages, key=lambda message: int(message.key))
    assert [m.body for m in by_key] == [r.after for r in sorted(records, key=lambda r: int(r.key))]


def test_a_message_that_is_too_large_for_us_or_the_broker_is_rejected_alone(tool, destination):
    topic = tool.new_topic()
    writer = destination(PAYLOAD | {"topic": topic, "producer.max.message.size": 6_000_000})
    sizes = [1, 4_000_000, 5_000_000, 7_000_000, 2]
    answers = writer.write([Record(b"", after=bytes(size)) for size in sizes])
    assert [bool(answer) for answer in answers] == [False, False, True, True, False]
    assert "the broker refuses" in answers[2] and "producer.max.message.size" in answers[3]
    eventually(lambda: tool.count(topic) == 3)
    assert [len(message.body) for message in tool.read(topic)] == [1, 4_000_000, 2]
