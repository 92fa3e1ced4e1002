import contextlib
import time
import zlib
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from pathlib import Path

import pytest

from headrace import Batch, Operation, Record
from headrace.client import PluginError
from headrace.formats import opencdc
from headrace.record import COLLECTION, CREATED_AT, ERROR
from headrace.testing import eventually
from headrace.testing.harness import in_background
from headrace_rocketmq.position import Place, Queue
from tests.services.rocketmq import LOCK_SECONDS
from tests.services.rocketmq_client import Message

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("rocketmq")]

START, TIMEOUT = "consumer.offset.reset.to", "consumer.batch.process.timeout"
ZLIB_FLAGS = 0x301


def bodies(records):
    return [record.after for record in records]


def together(starts):
    """Starts several sources at once, as each takes seconds."""
    return [future.result() for future in list(map(in_background, starts))]


def count_threads(running, name):
    """Linux keeps the first 15 characters of a thread's name."""
    count = 0
    for file in Path(f"/proc/{running.plugin.process.pid}/task").glob("*/comm"):
        with contextlib.suppress(OSError):  # it has just ended
            count += file.read_text().startswith(name[:15])
    return count


def on_each_queue(queues, text):
    return [Message(b"%b%d" % (text, queue), queue=queue) for queue in range(queues)]


def test_each_start_position_gives_the_right_messages_of_a_young_topic(tool, source):
    topic = tool.new_topic(3)
    tool.send(topic, on_each_queue(3, b"old"))
    time.sleep(0.01)
    moment = datetime.now(UTC).isoformat()
    time.sleep(0.01)
    tool.send(topic, on_each_queue(2, b"recent"))
    eventually(lambda: tool.count(topic) == 5)
    more = {"timestamp": {"consumer.offset.from.timestamp": moment}}
    readers = together(
        partial(
            source,
            topic,
            {START: start, "consumer.group": start + topic, **more.get(start, {})},
            member=start,
        )
        for start in ("latest", "timestamp", "earliest")
    )
    tool.send(topic, on_each_queue(3, b"new"))
    wanted = []
    for reader, also in zip(readers, [(3, b"new"), (2, b"recent"), (3, b"old")], strict=True):
        wanted += [message.body for message in on_each_queue(*also)]
        assert sorted(bodies(reader.read(len(wanted)) + reader.read_for(0.2))) == sorted(wanted)


def test_a_record_has_the_messages_parts_and_pulls_and_callbacks_keep_to_their_sizes(tool, source):
    topic, before = tool.new_topic(), time.time_ns() - 10**6
    tool.send(topic, [Message(b"\xff\0", "ké y", "new", 0, {"by": "Zoë"}), *[Message(b"")] * 39])
    eventually(lambda: tool.count(topic) == 40)
    sizes = {"consumer.batch.size": 2, "consumer.callback.executor.threads": 13}
    reader = source(topic, sizes | {"sdk.batch.size": 1})
    full, empty, *_ = records = reader.read(40)
    assert (full.key, full.after, empty.key, empty.after) == ("ké y".encode(), b"\xff\0", None, b"")
    assert before <= int(full.metadata[CREATED_AT]) <= time.time_ns()
    ours = {name: text for name, text in full.metadata.items() if name.startswith("rocketmq.")}
    assert ours.pop("rocketmq.messageId") == tool.read(topic, "UNIQ_KEY")[0].properties["UNIQ_KEY"]
    assert ours == {
        "rocketmq.queue": "first/0",
        "rocketmq.offset": "0",
        "rocketmq.tag": "new",
        "rocketmq.property.by": "Zoë",
    }
    assert (full.collection, empty.metadata.get("rocketmq.tag")) == (topic, None)

    # Each read stops after one reply, whose positions differ only in their last offset.
    pulls = groupby(record.position.rpartition(b"=")[0] for record in records)
    assert [len(list(pull)) for _, pull in pulls] == [2] * 20
    assert count_threads(reader, "NettyClientPublicExecutor") == 13


def test_a_tag_filter_is_exact_and_commits_pass_what_it_leaves_out(tool, source, group):
    topic = tool.new_topic()
    tags = ["Aa", "BB", None, "other", "paid"] * 100 + ["other"] * 2000  # Aa and BB share a hash
    tool.send(topic, [Message(b"%d" % n, tag=tag) for n, tag in enumerate(tags)])
    reader = source(topic, {"consumer.tag": "Aa || paid", "consumer.batch.size": 7})
    assert bodies(reader.read(200)) == [b"%d" % n for n in range(500) if n % 5 in (0, 4)]
    reader.ack_through(reader.last_position)

    def is_stored_at_the_end():
        assert not reader.read_for(0.1)
        return Place.parse(reader.last_position).offsets == {Queue("first", 0): 2500}

    eventually(is_stored_at_the_end)
    eventually(lambda: tool.commits(topic, group) == [2500])


def test_a_held_record_keeps_its_queue_through_a_rebalance_and_returns_after_a_kill(
    tool, source, group
):
    topic = tool.new_topic(2)
    tool.send(topic, on_each_queue(2, b"acked"))
    first = source(topic)
    first.ack_through(first.read(2)[-1].position)
    tool.send(topic, on_each_queue(2, b"held"))
    first.read(2)
    second = source(topic, member="b")
    assert len(tool.members(group)) == 2
    assert not second.read_for(LOCK_SECONDS + 1)
    assert tool.commits(topic, group) == [1, 1]

    first.ack_through(first.last_position)
    eventually(lambda: tool.commits(topic, group) == [2, 2])
    taken = []
    while not taken:  # until the first has let go, it reads both queues
        tool.send(topic, on_each_queue(2, b"probe"))
        taken = second.read_for(0.7)
        first.read_for(0.1)
        first.ack_through(position := first.last_position)
    assert {record.after[:-1] for record in taken} == {b"probe"}

    second.kill()
    first.kill()
    tool.send(topic, on_each_queue(2, b"last"))
    again, seen = source(topic, position=position), []
    while {b"last0", b"last1"} - set(bodies(seen)):
        seen += again.read(1)
    places = {(r.metadata["rocketmq.queue"], r.metadata["rocketmq.offset"]) for r in seen}
    assert {(r.metadata["rocketmq.queue"], r.metadata["rocketmq.offset"]) for r in taken} <= places
    assert {record.after[:-1] for record in seen} == {b"probe", b"last"}


def test_without_order_a_queue_moves_at_once_and_its_unacked_messages_come_again(
    tool, source, group
):
    topic, loose = tool.new_topic(2), {"consumer.messages.orderly": False}
    tool.send(topic, on_each_queue(2, b"acked"))
    first = source(topic, loose)
    first.ack_through(first.read(2)[-1].position)
    eventually(lambda: tool.commits(topic, group) == [1, 1])
    tool.send(topic, on_each_queue(2, b"held"))
    first.read(2)
    assert source(topic, loose, member="b").read(1)[0].after in (b"held0", b"held1")
    assert tool.commits(topic, group) == [1, 1]


def test_members_of_one_group_with_different_topics_each_read_all_queues(tool, source):
    topics = tool.new_topic(2), tool.new_topic(2)
    readers = together(partial(source, topic, {TIMEOUT: 0}, member=topic) for topic in topics)
    for topic, reader in zip(topics, readers, strict=True):
        reader.read_for(0.6)  # until it has seen the other
        tool.send(topic, on_each_queue(2, b"m"))
        assert sorted(bodies(reader.read(2))) == [b"m0", b"m1"]


def test_a_batch_that_outlasts_the_process_timeout_is_read_again_once(tool, source, group):
    topic = tool.new_topic()
    tool.send(topic, [b"0", b"1", b"2"])
    reader = source(topic, {TIMEOUT: 1500})
    first = reader.read(3)
    reader.ack_through(first[0].position)
    again = reader.read(2)
    assert bodies(again) == [b"1", b"2"]
    assert len({record.position for record in first + again}) == 5
    reader.ack_through(first[2].position)
    assert not reader.read_for(2.7)
    assert tool.commits(topic, group) == [1]

    # The pipeline may have written only the first of the repeats, so the replay must finish.
    reader.kill()
    assert bodies(source(topic, position=first[2].position).read(2)) == [b"1", b"2"]


def test_the_last_of_eight_queues_drains_across_route_refreshes_and_new_queues_are_read(
    tool, source
):
    topic = tool.new_topic(8)
    reader = source(topic, {START: "latest", "nameserver.poll.interval": 100})
    for wave in range(3):
        wanted = [b"%d %d" % (wave, number) for number in range(1000)]
        tool.send(topic, [Message(body, queue=7) for body in wanted])
        started = time.monotonic()
        assert bodies(reader.read(1000)) == wanted
        assert time.monotonic() - started < 10  # a long poll lasts 15 s
        time.sleep(0.15)
    tool.new_topic(9, topic)
    tool.send(topic, [Message(b"in a new queue", queue=8)])
    assert bodies(reader.read(1)) == [b"in a new queue"]


def test_a_topic_that_is_made_later_is_read_whole_and_the_wait_leaks_no_threads(
    tool, source, group, tmp_path
):
    starting = in_background(lambda: source(f"later-{group}", {START: "latest"}))
    eventually((tmp_path / "a/start.json").exists, 60)
    tool.send(tool.new_topic(name=f"later-{group}"), [b"first"])
    reader = starting.result()
    assert bodies(reader.read(1)) == [b"first"]
    assert count_threads(reader, "NettyClientPublicExecutor")
    eventually(lambda: not count_threads(reader, "MQClientFactoryScheduledThread"), 10)


def test_a_stop_is_prompt_and_commits_and_an_operators_reset_is_followed(tool, source, group):
    topic = tool.new_topic()
    tool.send(topic, [b"0", b"1", b"2"])
    reader = source(topic, {"consumer.offset.persist.interval": 10**6})
    reader.ack_through(reader.read(3)[-1].position)
    reader.read_for(1.2)
    assert tool.commits(topic, group) == [0]
    started = time.monotonic()
    position = reader.stop()
    assert time.monotonic() - started < 2
    assert tool.commits(topic, group) == [3]

    tool.reset(topic, group, 1)
    assert bodies(source(topic, position=position).read(2)) == [b"1", b"2"]


def test_compressed_bodies_are_inflated_and_a_corrupt_one_is_set_aside_alone(tool, source):
    topic, large = tool.new_topic(), b"compressible " * 1000
    for kind in ("ZLIB", "LZ4", "ZSTD"):
        tool.send_compressed(topic, large, kind)
    tool.send_compressed(topic, b"not zlib", ZLIB_FLAGS)
    tool.send_compressed(topic, bomb := zlib.compress(bytes(2**21)), ZLIB_FLAGS)
    tool.send(topic, [b"after"])
    records = source(topic, {"onRecordFail": "DLQ", "sdk.record.maxBytes": 2**20}).read(6)
    assert bodies(records) == [large] * 3 + [b"not zlib", bomb, b"after"]
    assert "offset 3: the body cannot be decompressed" in records[3].metadata[ERROR]
    assert "sdk.record.maxBytes" in records[4].metadata[ERROR]
    assert records[3].metadata[COLLECTION] == f"{topic}_unreadable"


def test_an_unreadable_message_stops_the_source_just_before_it_unless_skipped(tool, source, group):
    topic = tool.new_topic()
    change = Record(b"1", Operation.DELETE, {COLLECTION: "users"}, {"id": 1})
    good = opencdc.encode_lines(Batch.of([change]))
    tool.send(topic, [good, b"{broken", good])
    reader = source(topic, {"value.format": "opencdc"})
    (record,) = reader.read(1)
    assert (record.operation, record.collection, record.key) == (
        Operation.DELETE,
        "users",
        {"id": 1},
    )
    with pytest.raises(PluginError, match=r"offset 1: the body is not an OpenCDC.*onRecordFail"):
        reader.read(1)
    reader.plugin.teardown()
    assert tool.commits(topic, group) == [0]
    reader = source(topic, {"value.format": "opencdc", "onRecordFail": "SKIP"}, record.position)
    assert reader.read(1)[0].metadata["rocketmq.offset"] == "2"


def test_a_topic_that_was_made_anew_is_a_gap(tool, source):
    topic = tool.new_topic()
    tool.send(topic, [b"0", b"1", b"2"])
    reader = source(topic)
    reader.read(3)
    position = reader.stop()
    tool.delete_topic(topic)
    tool.send(tool.new_topic(name=topic), [b"anew"])
    with pytest.raises(PluginError, match=r"ends before offset 3.*onResumeFail"):
        source(topic, position=position).read(1)
    assert bodies(source(topic, {"onResumeFail": "SKIP"}, position).read(1)) == [b"anew"]
