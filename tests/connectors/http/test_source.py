import threading
import time

import pytest

from headrace.client import PluginError
from headrace.testing import eventually, samples
from tests.support.apis import ACTION, LIST, PAGINATIONS, TIME, Api
from tests.support.host import destination, pipeline, source
from tests.support.http import Raw, Reply, in_turn

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("http")]

HOOKS = """
import json
from headrace import Record

def request(config, previous, position):
    return f"{config['url']}?cursor={int(position or -1)}&from={previous.get('page', 'start')}"

def parse(body):
    answer = json.loads(body)
    records = [Record(b"%d" % row["id"], after=row) for row in answer["data"]["items"]]
    return records, {"page": "later", "more": "next" in answer["meta"]}
"""


def test_as_in_conduit_each_answer_is_a_record(server, reading):
    server.answer = in_turn(Reply(200, b"\xffraw", {"x-rate": "5", "Set-Cookie": "session=1"}))
    own = {"validateConnection": True, "params.a": "b c", "headers": "X-A:1", "pollMs": ""}
    source = reading(own, b"unix-1700000000")
    (record,) = source.read(1) + source.read_for(0.3)
    assert (record.after, record.metadata["X-Rate"]) == (b"\xffraw", "5")
    assert abs(int(record.key) - time.time()) < 100
    assert "Set-Cookie" not in record.metadata
    asked = [
        (request.method, request.target, request.headers["X-A"]) for request in server.requests
    ]
    assert asked == [("HEAD", "/?a=b%20c", "1"), ("GET", "/?a=b%20c", "1")]


def test_hooks(server, reading, tmp_path):
    (tmp_path / "hooks.py").write_text(HOOKS)
    own = {"script.getRequestData": f"{tmp_path}/hooks.py:request", "pollMs": 3_600_000}
    own |= {"script.parseResponse": f"{tmp_path}/hooks.py:parse"}
    server.answer = Api(samples.rows(range(25)))
    records = reading(own, b"2").read(22)  # a position of Conduit's
    assert [record.after["id"] for record in records] == list(range(3, 25))
    assert [request.query["from"] for request in server.requests] == ["start", "later", "later"]
    assert reading(own, records[12].position).read(1)[0].after["id"] == 16
    server.answer = in_turn({})
    with pytest.raises(PluginError, match=r"parseResponse.*KeyError.*hooks.py:10"):
        reading(own).read(1)


def test_an_outage_is_outlasted_and_retry_after_is_kept(server, reading):
    api, times = Api(samples.rows(range(30))), []
    faults = {2: Raw([]), 3: Reply(500), 5: Reply(429, b"", {"Retry-After": "1.2"})}
    server.answer = lambda r: times.append(time.monotonic()) or faults.get(len(times)) or api(r)
    source, records = reading(PAGINATIONS["cursor"] | {"requestRetries": 0}), []
    for _ in range(3):  # it reconnects once all is acked
        records += source.read(10)
        source.ack_through(records[-1].position)
    assert [record.after["id"] for record in records] == list(range(30))
    assert times[5] - times[4] >= 1.2


def test_a_rate_limit_does_not_send_the_source_back_over_pages_without_records(server, reading):
    def answer(request):
        if len(server.requests) % 3 == 0:
            return Reply(429)
        number = int(request.query.get("cursor", 0))
        return {"data": {"items": [{"id": 7}] * (number == 7)}, "meta": {"next": number + 1}}

    server.answer = answer
    reading(PAGINATIONS["cursor"] | {"requestRetries": 0, "commitMs": 3_600_000}).read(1)
    assert [request.query.get("cursor") for request in server.requests].count("1") == 1


def test_a_list_that_ended_with_an_empty_page_stays_ended(server, workspace):
    server.answer = Api(samples.rows(range(5)))
    once = source("builtin:http", url=server.url, afterLastPage="stop", **PAGINATIONS["page"])
    workspace.write(pipeline(once, destination("builtin:file", path="out")))
    workspace.run()
    server.answer = Api(samples.rows(range(15)))
    workspace.run()
    assert len((workspace.folder / "out").read_text().splitlines()) == 5


def test_a_silent_server_does_not_hold_up_a_stop(server, reading):
    stopped = threading.Event()
    server.answer = lambda request: stopped.wait(100)
    source = reading(LIST | {"requestTimeout": "1h"})
    eventually(lambda: server.requests)
    source.stop()
    stopped.set()


def test_a_refused_login_fails_the_start(server, reading):
    server.answer = in_turn(Reply(401))
    with pytest.raises(PluginError, match="validateConnection"):
        reading({"validateConnection": True})


def test_a_list_can_be_asked_for_with_a_body(server, reading):
    server.answer = in_turn([{"id": 1}])
    reading({"records.path": "$", "method": "POST", "body": '{"q":1}'}).read(1)
    assert server.requests[0].json == {"q": 1}


def test_a_position_fits_no_other_endpoint(server, reading):
    server.answer = Api(samples.rows(range(1)))
    position = reading(ACTION).read(1)[0].position
    with pytest.raises(PluginError, match="belongs to another"):
        reading(ACTION | {"source.stream": "other"}, position)


def test_stored_position_and_window(server, reading, tmp_path):
    server.answer = Api([{"id": number, "at": 1000} for number in range(14)])
    own = PAGINATIONS["page"] | TIME
    head = reading(own).read(1)[0].position.partition(b"{")[0]
    seen = '{"version":1,"run":"ab","items":{"e21c08f2900cdb38583e6b25":[1000.0,1]}}'
    (tmp_path / "seen.json").write_text(seen)
    page = b'{"at":"2","marks":["b60a0d49b45bb7893d7bd578"]}'
    token = b'{"run":"ab","serial":1,"page":%b,"since":990.0}' % page
    server.requests.clear()
    records = reading(own, head + token + b":1").read(3)
    assert [record.after["id"] for record in records] == [10, 12, 13]
    assert {"since": "930", "page": "2"} in [request.query for request in server.requests]
