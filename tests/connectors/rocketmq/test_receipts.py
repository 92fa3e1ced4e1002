"""Answers that a lone healthy broker does not give."""

from types import SimpleNamespace

import pytest

from headrace import Fatal, Reject, Retry
from headrace_rocketmq.client import Client, Route, refusal
from headrace_rocketmq.config import RocketDestinationConfig
from headrace_rocketmq.position import Queue
from headrace_rocketmq.producer import Producer
from headrace_rocketmq.routing import Target

STORED, BUSY, FLUSH_TIMEOUT, NO_REPLICA, REPLICA_TIMEOUT, ILLEGAL, DENIED = 0, 2, 10, 11, 12, 13, 16


class Scripted(Producer):
    """Two queues with a message each. It notes each send, and each wait for a receipt."""

    def __init__(self, *codes, **settings):
        settings = {"nameserver.address": "127.0.0.1:9876"} | settings
        super().__init__(None, RocketDestinationConfig.parse(settings))
        self.codes, self.events = list(codes), []

    def run(self):
        self.write([b"0", b"1"], {Target("t", Queue("a", n), "here"): [n] for n in (0, 1)})

    def _send(self, lane, packed):
        code, number = self.codes.pop(0), lane.target.queue.number
        self.events.append(f"send {number}")

        def join():
            self.events.append(f"wait {number}")
            if code is None:
                raise Retry("timed out")
            return SimpleNamespace(getCode=lambda: code, getRemark=lambda: "remark")

        return SimpleNamespace(join=join)


@pytest.mark.parametrize(
    ("is_async", "events"),
    [
        ("true", ["send 0", "send 1", "wait 0", "wait 1"]),
        ("false", ["send 0", "wait 0", "send 1", "wait 1"]),
    ],
)
def test_only_an_asynchronous_producer_sends_before_the_last_receipt(is_async, events):
    producer = Scripted(STORED, STORED, **{"async": is_async})
    producer.run()
    assert producer.events == events


@pytest.mark.parametrize("code", [BUSY, FLUSH_TIMEOUT, NO_REPLICA, REPLICA_TIMEOUT])
def test_anything_short_of_stored_is_tried_again_and_then_an_outage(code):
    retries = {"producer.retry.times": "2"}
    Scripted(STORED, code, code, STORED, **retries).run()
    with pytest.raises(Retry) as raised:
        Scripted(STORED, code, code, code, **retries).run()
    assert raised.value.written == 1


def test_a_send_with_no_answer_is_not_repeated_on_its_connection():
    producer = Scripted(STORED, None)
    with pytest.raises(Retry) as raised:
        producer.run()
    assert (raised.value.written, producer.events.count("send 1")) == (1, 1)


def test_a_rejection_beside_an_outage_acks_nothing_that_is_unconfirmed():
    with pytest.raises(Reject) as raised:
        Scripted(BUSY, ILLEGAL, **{"producer.retry.times": "0"}).run()
    assert (list(raised.value.reasons), raised.value.written) == ([1], 0)


def test_a_refused_login_stops_the_pipeline():
    with pytest.raises(Fatal, match="accessKey"):
        Scripted(DENIED, DENIED).run()


@pytest.mark.parametrize(
    "remark", ["subscription group no permission, g", "the topic[t] pulling message is forbidden"]
)
def test_a_group_or_topic_that_an_operator_has_paused_is_an_outage(remark):
    assert isinstance(refusal(DENIED, remark), Retry)


def test_a_known_route_outlasts_the_name_servers():
    known = Route({"a": "127.0.0.1:1"}, {"a": 1}, {"a": 1})

    class AnsweredOnce(Client):
        def __init__(self):
            self._routes, self.answers = {}, [known]

        def _find_route(self, topic):
            if not self.answers:
                raise Retry("no name server answers")
            return self.answers.pop()

    client = AnsweredOnce()
    assert client.route("t") == client.route("t") == known
    with pytest.raises(Retry):
        client.route("other")
