import http.client
import time
from concurrent.futures import wait

import pytest

from headrace import Record
from headrace.client import PluginError
from headrace.record import ERROR
from headrace.testing import eventually
from headrace.testing.harness import in_background
from tests.services.activemq import PASSWORD
from tests.services.base import free_ports
from tests.support import stomp
from tests.support.camel import (
    PAYLOAD,
    QUICK,
    drop,
    reading,
    seconds_to_tear_down,
    visible,
    writing,
)
from tests.support.host import destination, pipeline, source
from tests.support.wiretap import Wiretap

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("camel")]


def files(folder, options=""):
    folder.mkdir(exist_ok=True)
    return {"camelRoute": f"file:{folder}?initialDelay=0&delay=50{options}"}


def test_a_file_is_consumed_by_its_ack_and_by_nothing_else(tmp_path):
    for name in "abc":
        drop(tmp_path, name, b"" if name == "b" else b"\xff" + name.encode())
    settings = files(tmp_path, "&moveFailed=failed")
    with reading(settings) as running:
        a, b, _ = running.start().read(3)
        assert (a.key, a.after, b.after or b"") == (b"a", b"\xffa", b"")
        assert (a.collection, a.metadata["camel.header.CamelFileLength"]) == ("file", "2")
        assert not running.read_for(0.3)
        assert visible(tmp_path) == ["a", "b", "c"]
        running.ack_through(a.position)
        eventually(lambda: visible(tmp_path) == ["b", "c"])
        assert seconds_to_tear_down(running) < 2
    assert visible(tmp_path) == ["b", "c"]
    with reading(settings) as running:
        assert [record.key for record in running.start(a.position).read(2)] == [b"b", b"c"]
        started = time.monotonic()
        running.stop()
        assert time.monotonic() - started < 2
    assert visible(tmp_path) == []


def test_a_file_that_is_replaced_before_its_ack_is_read_again(tmp_path):
    drop(tmp_path, "ž", b"old")
    with reading(files(tmp_path, "&delete=true")) as running:
        (old,) = running.start().read(1)
        drop(tmp_path, "ž", b"new")
        running.ack_through(old.position)
        (new,) = running.read(1)
        assert (old.after, new.after, new.key) == (b"old", b"new", "ž".encode())
        running.ack_through(new.position)
        eventually(lambda: not visible(tmp_path))


def test_files_that_change_or_vanish_while_they_wait_are_not_sent_as_they_were(tmp_path):
    for name in "abcd":
        drop(tmp_path, name, b"old")
    with reading(files(tmp_path)) as running:
        running.plugin.open(None)  # nothing is taken before Run
        time.sleep(1)
        (tmp_path / "b").unlink()
        drop(tmp_path, "c", b"newer")
        running.plugin.open = lambda position: None
        records = running.start().read(3)
        assert {r.key: r.after for r in records} == {b"a": b"old", b"c": b"newer", b"d": b"old"}
        assert all(r.metadata["camel.header.CamelFileLength"] == str(len(r.after)) for r in records)


def test_a_growing_file_is_waited_for_and_a_huge_one_stops_the_pipeline(tmp_path):
    with reading(
        files(tmp_path, "&readLockMinAge=2000&moveFailed=failed") | {"sdk.record.maxBytes": "5000"}
    ) as running:
        running.start()
        with (tmp_path / "slow").open("wb", buffering=0) as file:
            for _ in range(5):
                file.write(b"part")
                time.sleep(0.1)
        assert running.read(1)[0].after == b"part" * 5
        drop(tmp_path, "huge", bytes(100_000))
        with pytest.raises(PluginError, match=r"sdk\.record\.maxBytes"):
            running.read(1)
    assert visible(tmp_path) == ["huge", "slow"]


def test_a_stalled_second_destination_keeps_the_file(workspace, tmp_path):
    inbox, port = tmp_path / "inbox", free_ports(1)[0]
    reader = source("builtin:camel", **files(inbox), **QUICK)
    drop(inbox, "a", b"content")
    stalled = destination(
        "builtin:camel", "stalled", camelRoute=f"http://127.0.0.1:{port}", **QUICK
    )
    workspace.write(pipeline(reader, destination("builtin:file", path="out"), stalled))
    host = workspace.start()
    eventually(lambda: host.log.count("Connection refused") > 2, 120)
    eventually(lambda: (tmp_path / "out").read_bytes())
    assert visible(inbox) == ["a"]


def test_a_jms_message_is_delivered_again_until_it_is_acked(activemq):
    queue = stomp.new_name()
    settings = activemq.settings(f"jms:queue:{queue}?selector=colour%3D'red'")
    stomp.put(activemq, queue, ["žluť", b"\0\xff"], {"colour": "red", "correlation-id": "c1"})
    stomp.put(activemq, queue, ["other"], {"colour": "blue"})
    with reading(settings) as running:
        text, data = running.start().read(2)
        assert (text.after, data.after) == ("žluť".encode(), b"\0\xff")
        assert text.metadata["camel.header.colour"] == "red"
        assert text.metadata["camel.header.JMSCorrelationID"] == "c1"
        assert text.metadata["camel.binaryHeader.JMSCorrelationIDAsBytes"] == "YzE="
        running.ack_through(text.position)
        running.read_for(0.2)
        running.kill()
    with reading(settings) as running:
        assert running.start(text.position).read(2)[1].key == data.key
        assert seconds_to_tear_down(running) < 2
    with reading(settings) as running:
        assert running.start().read(2)[1].after == b"\0\xff"
        started = time.monotonic()
        running.stop()
        assert time.monotonic() - started < 2
    eventually(lambda: activemq.size(queue) == 1)


def test_no_jms_message_overtakes_those_that_a_lost_connection_holds(activemq, tmp_path, caplog):
    queue = stomp.new_name()
    settings = activemq.settings(f"jms:{queue}") | {"stateDir": str(tmp_path)}
    stomp.put(activemq, queue, ["0"])
    with Wiretap(activemq.port) as wiretap, reading(settings) as second:
        url = {"component.connectionFactory.brokerURL": f"tcp://127.0.0.1:{wiretap.port}"}
        with reading(settings | url) as first:
            first.start().read(1)
            wiretap.go_silent()
            starting = in_background(second.start)
            eventually(lambda: starting.done() or "trying again" in caplog.text, 120)
            stomp.put(activemq, queue, ["1", "2"])
            first.kill()
        wiretap.cut()
        assert [record.after for record in starting.result(120).read(3)] == [b"0", b"1", b"2"]


def test_a_jms_message_that_cannot_be_mapped_is_an_unreadable_record(activemq):
    queue = stomp.new_name()
    stomp.put(activemq, queue, ["before"])
    as_objects = activemq.settings(f"jms:{queue}?jmsMessageType=Object&objectMessageEnabled=true")
    with writing(as_objects | PAYLOAD) as running:
        assert running.start().write([Record(b"", after=b"inside")]) == [""]
    stomp.put(activemq, queue, ["after"])
    with reading(activemq.settings(f"jms:{queue}")) as running:
        before, bad, after = running.start().read(3)
        assert (before.after, after.after, bad.key) == (b"before", b"after", None)
        assert [ERROR in record.metadata for record in (before, bad, after)] == [False, True, False]
        assert bad.after.startswith(b"\xac\xed")  # Java's serialization
        assert b"inside" in bad.after
        running.ack_through(after.position)
        eventually(lambda: activemq.size(queue) == 0)


def test_a_durable_subscription_is_read_past_the_window(activemq):
    topic, bodies = stomp.new_name(), [b"%d" % number for number in range(2500)]
    route = f"jms:topic:{topic}?clientId={topic}&durableSubscriptionName=s"
    with reading(activemq.settings(route)) as running:
        running.start()
        stomp.put(activemq, topic, bodies, kind="topic")
        records = running.read(2000)
        assert not running.read_for(0.2)
        running.ack_through(records[-1].position)
        assert [record.after for record in records + running.read(500)] == bodies


def test_an_http_request_is_answered_after_its_ack():
    (port,) = free_ports(1)
    route = f"netty-http:http://127.0.0.1:{port}/in"

    def post(body):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("POST", "/in", body, {"X-Order": "7", "Authorization": "Bearer b"})
        with connection.getresponse() as response:
            return response.status // 100, response.read()

    settings = {"camelRoute": route, "jvm.dependencies": "org.apache.camel:camel-netty-http"}
    with reading(settings) as running:
        running.start()
        answered = in_background(lambda: post(b"\xfforder"))
        (record,) = running.read(1)
        assert (record.after, record.metadata["camel.header.X-Order"]) == (b"\xfforder", "7")
        assert "Bearer b" not in record.metadata.values()
        assert not wait([answered], 0.3).done
        running.ack_through(record.position)
        assert answered.result(60) == (2, b"")
        unanswered = in_background(lambda: post(b"second"))
        running.read(1)
        assert seconds_to_tear_down(running) < 2
    assert isinstance(unanswered.exception(60), OSError)


def sql(query, options=""):
    return {
        "camelRoute": f"sql:{query}?initialDelay=0&repeatCount=1{options}",
        "jvm.dependencies": "org.apache.camel:camel-sql,com.h2database:h2:2.3.232",
        "component.dataSource": "#class:org.h2.jdbcx.JdbcDataSource",
        "component.dataSource.url": "jdbc:h2:mem:",
    }


def test_a_body_that_is_no_data_is_an_unreadable_record():
    with reading(sql("select 1 n", "&outputClass=java.lang.Object")) as running:
        (record,) = running.start().read(1)
        assert "cannot be read" in record.metadata[ERROR]
        assert record.after.startswith(b"java.lang.Object@")


def test_rows_keep_their_types():
    query = (
        "select 9007199254740993 n, cast(1.10 as decimal(3,2)) d, date '2027-01-02' t,"
        " true b, x'00ff' r, cast(null as int) z, 'ž' s,"
        " date '12345-01-02' far, time '01:02:03.045' ms"
    )
    with reading(sql(query)) as running:
        (first,) = running.start().read(1)
        assert list(map(repr, first.after.values())) == [
            *("9007199254740993", "Decimal('1.10')", "datetime.date(2027, 1, 2)"),
            *("True", r"b'\x00\xff'", "None", "'ž'"),
            *("'+12345-01-02'", "datetime.time(1, 2, 3, 45000)"),
        ]
        assert seconds_to_tear_down(running) < 2


@pytest.mark.parametrize(
    ("route", "words"),
    [
        ("imaps://me:hunter22@127.0.0.1", 'add org.apache.camel:camel-mail to "jvm.dependencies"'),
        ("mock:out", "can only be a destination"),
        ("file:in?pasword=1&secretKey=hunter22", "pasword"),
    ],
)
def test_a_route_that_cannot_work_says_why(route, words):
    with reading({"camelRoute": route}) as running, pytest.raises(PluginError) as raised:
        running.start()
    assert words in str(raised.value)
    assert "hunter22" not in str(raised.value)


@pytest.mark.parametrize(
    ("route", "more", "words"),
    [
        ("jms:topic:news", {}, "durableSubscriptionName"),
        ("jms:a?concurrentConsumers=2", {}, "concurrentConsumers is not used"),
        ("jms:a", {"component.password": PASSWORD[::-1]}, "password is invalid"),
    ],
)
def test_a_jms_route_that_cannot_work_says_why(activemq, route, more, words):
    with (
        reading(activemq.settings(route) | more) as running,
        pytest.raises(PluginError, match=words),
    ):
        running.start()


def test_stored_position(tmp_path):
    drop(tmp_path, "a", b"content")
    with reading(files(tmp_path)) as running:
        assert running.start(b"camel1:file:0f5c1a9be277:41").read(1)[0].key == b"a"
    with reading(files(tmp_path)) as running, pytest.raises(PluginError, match="new id"):
        running.start(b"camel1:jms:0f5c1a9be277:41")
