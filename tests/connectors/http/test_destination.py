import random
import threading
import time
from collections import Counter

import pytest

from headrace import ConfigError, Operation, Record
from headrace.client import PluginError
from headrace.testing import samples
from headrace.values import to_json
from headrace_http.destination.config import HttpDestinationConfig
from tests.support.http import Reply, in_turn

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("http")]


def records(count):
    return list(map(samples.record, samples.rows(range(count))))


def test_keys_are_sent_side_by_side(server, writing):
    together = threading.Barrier(16, timeout=30)
    server.answer = lambda request: together.wait()
    assert writing({}).write(records(32)) == [""] * 32
    assert not together.broken


@pytest.mark.parametrize("own", [{}, {"batch.format": "array", "batch.size": 3}])
def test_each_key_keeps_its_order_through_outages_and_nothing_repeats(own, server, writing):
    chance, taken = random.Random(1), []

    def answer(request):
        time.sleep(chance.random() / 200)
        if len(server.requests) % 37 == 0:
            return Reply(503, b"", {"Retry-After": "0.01"})
        taken.extend(request.json if own else [request.json])
        return Reply()

    server.answer = answer
    rows = [{"key": chance.randrange(12), "step": step} for step in range(300)]
    spellings = (lambda k: {"a": k, "b": 0}, lambda k: to_json({"b": 0, "a": k}))
    keys = [chance.choice(spellings)(row["key"]) if row["key"] else None for row in rows]
    sent = [Record(b"", key=key, after=row) for key, row in zip(keys, rows, strict=True)]
    assert not any(writing(own | {"requestRetries": 0}).write(sent))
    assert sorted(taken, key=lambda row: row["key"]) == sorted(rows, key=lambda row: row["key"])


def test_keyless_records_can_be_freed(server, writing):
    together = threading.Barrier(4, timeout=30)
    server.answer = lambda request: together.wait()
    assert not any(writing({"keyless": "concurrent"}).write([Record(b"", after=b"text")] * 4))
    assert server.requests[0].headers["Content-Type"] == "application/octet-stream"


def test_a_rejection_outlasts_an_outage(server, writing):
    server.answer = in_turn(Reply(), Reply(422, b"too dear"), Reply(503), Reply())
    answers = writing({"concurrency": 1, "requestRetries": 0}).write(records(4))
    assert ["too dear" in answer for answer in answers] == [False, True, False, False]
    assert [request.json["id"] for request in server.requests] == [0, 1, 2, 2, 3]


def test_a_record_is_never_syntax_in_the_url(server, writing):
    own = {"url": server.url + "/v1/{{ .Key.id }}/x?q={{ .Key.id }}", "params.p": "1"}
    ids = ["a/../b?c#d&e=%41 é", "", ".", "..", None]
    answers = writing(own).write([Record(b"", key={"id": text}, after={}) for text in ids])
    assert ['"url"' in answer for answer in answers] == [False, True, True, True, True]
    escaped = "a%2F..%2Fb%3Fc%23d%26e%3D%2541%20%C3%A9"
    assert [request.target for request in server.requests] == [f"/v1/{escaped}/x?q={escaped}&p=1"]


def test_batches_are_split_by_count_bytes_and_address(server, writing):
    own = {"url": server.url + "/{{ .Metadata.to }}", "concurrency": 1, "batch.format": "array"}
    own |= {"batch.size": 3, "batch.maxBytes": 20}
    bodies = [b"1", b"2", b"[\n1.10 ]", b"4", b'"%b"' % (b"x" * 20), b"6", b"7,8", b"\xff", b"9"]
    sent = [Record(b"", metadata={"to": "ab"[body == b"9"]}, after=body) for body in bodies]
    answers = writing(own).write(sent)
    assert [index for index, answer in enumerate(answers) if "not JSON" in answer] == [6, 7]
    wanted = [b"[1,2,[1.10]]", b"[4]", b"[%b]" % bodies[4], b"[6]", b"[9]"]
    assert [request.body for request in server.requests] == wanted
    assert Counter(request.path for request in server.requests) == {"/a": 4, "/b": 1}


def test_a_delete_is_never_sent_as_an_empty_write(server, writing):
    delete = [samples.record({"id": 1}, Operation.DELETE)]
    assert "deleteMethod" in writing({"url": server.url + "/{{ .Key.id }}"}).write(delete)[0]
    assert writing({"sdk.record.format": "opencdc/json"}).write(delete) == [""]
    (request,) = server.requests
    assert (request.json["operation"], request.json["key"]) == ("delete", {"id": 1})


def test_a_delete_never_goes_to_the_whole_collection(server, writing):
    delete = [samples.record({"id": ""}, Operation.DELETE)]
    for url in (server.url, server.url + "/?id={{ .Key.id }}"):
        assert '"url"' in writing({"url": url, "method": "DELETE"}).write(delete)[0]
    assert not server.requests
    with pytest.raises(ConfigError, match="deleteMethod"):
        HttpDestinationConfig.parse({"url": server.url, "deleteMethod": "DELETE"})


def test_a_replayed_record_does_not_vouch_for_the_rest_of_its_batch(server, writing):
    stored = {1}

    def answer(request):
        ids = {row["id"] for row in request.json}
        return Reply(409) if ids & stored else stored.update(ids)

    server.answer = answer
    assert not any(writing({"batch.format": "array", "acceptStatus": 409}).write(records(6)))
    assert stored == set(range(6))


@pytest.mark.parametrize("status", [207, 302, 403, 404])
def test_an_answer_that_any_record_would_get_stops_the_pipeline(status, server, writing):
    server.answer = in_turn(Reply(409), Reply(status, b"", {"Location": "/login"}))
    destination = writing({"acceptStatus": 409})
    assert destination.write(records(1)) == [""]
    with pytest.raises(PluginError, match=f"status {status}"):
        destination.write(records(1))
