import os
import signal
import time

import pytest

from headrace import Record
from headrace.client import PluginError
from headrace.testing import eventually
from headrace.testing.harness import in_background
from tests.services.rocketmq import ACCESS_KEY, SECRET_KEY, WITH_LOGIN, RocketMQ
from tests.services.rocketmq_client import Message
from tests.support import host

pytestmark = [
    pytest.mark.integration,
    pytest.mark.xdist_group("rocketmq"),
    pytest.mark.timeout(600),
]

PAYLOAD = {"sdk.record.format": "payload"}
LOGIN = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}


@pytest.fixture
def broker(own_broker):
    yield own_broker
    if own_broker.process.poll() is not None:
        own_broker.start()


def versions(count, keys=50):
    return [Record(b"", key=b"%d" % (n % keys), after=b"%d" % n) for n in range(count)]


def test_a_pipeline_loses_nothing_when_it_and_then_the_broker_are_killed_in_mid_stream(
    broker, tool, connection, workspace, source, group
):
    quiet = tool.new_topic()
    tool.send(quiet, [b"before the start"])
    eventually(lambda: tool.count(quiet))
    reader = source(quiet, {"consumer.offset.reset.to": "latest", "consumer.group": f"q{group}"})
    inlet, outlet = tool.new_topic(3), tool.new_topic(4)
    sent = [Message(b"%d" % n, str(n % 48), queue=n % 3) for n in range(12_000)]
    tool.send(inlet, sorted(sent, key=lambda message: message.queue))
    reading = {"consumer.topic": inlet, "consumer.group": group}
    reading |= {"consumer.offset.reset.to": "earliest"}
    writing = PAYLOAD | {"topic": outlet, "sdk.rate.perSecond": 4000, "sdk.rate.burst": 500}
    workspace.write(
        host.pipeline(
            host.source("builtin:rocketmq", **connection, **reading),
            host.destination("builtin:rocketmq", **connection, **writing),
        )
    )
    running = workspace.start()
    eventually(lambda: tool.count(outlet) >= 1000, 60)
    running.end()
    count, running = tool.count(outlet), workspace.start()
    eventually(lambda: tool.count(outlet) >= count + 1000, 60)

    tool.send(quiet, [b"acked", b"unacked"])
    acked, _ = reader.read(2)
    reader.ack_through(acked.position)
    eventually(lambda: tool.commits(quiet, f"q{group}") == [2])
    broker.kill()
    started = time.monotonic()
    reader.stream.cancel()
    reader.plugin.teardown()
    assert time.monotonic() - started < 2
    offsets = broker.folder / "data/config"
    for file in offsets.glob("consumerOffset.json*"):  # as if they had not been saved yet
        file.unlink()
    broker.start()
    eventually(lambda: tool.count(quiet))
    settings = {"consumer.offset.reset.to": "latest", "consumer.group": f"q{group}"}
    assert source(quiet, settings, acked.position).read(1)[0].after == b"unacked"

    eventually(lambda: len({message.body for message in tool.read(outlet)}) == len(sent), 90)
    running.terminate()
    assert "trying again" in running.finish()
    newest = {message.key: message.body for message in tool.read(outlet)}
    assert newest == {message.key: message.body for message in sent}


def test_a_frozen_broker_gives_no_receipt_and_so_no_ack(broker, tool, destination, caplog):
    topic = tool.new_topic()
    hasty = {"producer.timeout": 100, "producer.retry.times": 0}
    writer = destination(PAYLOAD | hasty | {"topic": topic})
    assert writer.write(versions(1)) == [""]
    caplog.clear()
    os.kill(broker.process.pid, signal.SIGSTOP)
    try:
        writing = in_background(lambda: writer.write(versions(2)[1:]))
        eventually(lambda: "trying again" in caplog.text)
        assert not writing.done()
    finally:
        os.kill(broker.process.pid, signal.SIGCONT)
    assert writing.result(60) == [""]
    eventually(lambda: {message.body for message in tool.read(topic)} == {b"0", b"1"})


def test_with_a_second_broker_that_asks_for_a_login_dies_and_expires_messages(
    broker, tool, source, destination
):
    small = {"maxMessageSize": 100_000, "mappedFileSizeCommitLog": 2**20}
    properties = WITH_LOGIN | small | {"autoCreateTopicEnable": "false"}
    with RocketMQ(beside=broker, properties=properties) as second:
        topic = tool.new_topic(1, brokers=["first", "second"])
        with pytest.raises(PluginError, match="accessKey") as refused:
            source(topic, LOGIN | {"secretKey": "wrong-horse"})
        assert "horse" not in str(refused.value)

        # Batches shrink to what this broker takes, and fill more than one of its files.
        writer = destination(PAYLOAD | LOGIN | {"topic": topic})
        records = [Record(b"", key=b"%d" % n, after=b"%04d" % n * 250) for n in range(3000)]
        assert not any(writer.write(records))
        eventually(lambda: tool.count(topic) == 3000)
        queues = {message.key: message.queue for message in tool.read(topic)}
        assert set(queues.values()) == {0, 1}
        reader = source(topic, LOGIN)
        assert {record.after for record in reader.read(3000)} == {r.after for r in records}
        reader.kill()
        writer.kill()

        second.kill()
        min((second.folder / "data/commitlog").iterdir()).unlink()  # as its retention does
        writer = destination(PAYLOAD | LOGIN | {"topic": topic})
        writer.send(versions(50))
        second.start()
        assert not any(writer.answers(50))
        eventually(lambda: sum(len(m.body) < 3 for m in tool.read(topic)) >= 50)
        assert all(queues[message.key] == message.queue for message in tool.read(topic))

        with pytest.raises(PluginError, match=r"0 to \d+ of the queue second/0.*onResumeFail"):
            source(topic, LOGIN).read(3050)
        left = tool.read(topic)
        reader = source(topic, LOGIN | {"onResumeFail": "SKIP"})
        assert sorted(r.after for r in reader.read(len(left))) == sorted(m.body for m in left)

    writer = destination(PAYLOAD | {"topic": topic, "reroute": True})
    assert not any(writer.write(versions(50)))
