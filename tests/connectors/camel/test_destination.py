import threading
import time

import pytest

from headrace import Record
from headrace.client import PluginError
from headrace.testing import eventually
from tests.services.base import free_ports
from tests.support import stomp
from tests.support.camel import PAYLOAD, QUICK, seconds_to_tear_down, visible, writing
from tests.support.host import destination, pipeline, source
from tests.support.http import serving

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("camel")]


def record(body, **headers):
    return Record(b"", metadata={f"camel.header.{k}": v for k, v in headers.items()}, after=body)


def test_mock_takes_everything_and_stops_in_time():
    with writing({"camelRoute": "mock:out"}) as running:
        assert running.start().write([record(b"a"), record({"n": 1}), record(None)]) == [""] * 3
        started = time.monotonic()
        running.stop()
        assert time.monotonic() - started < 2


def test_http_tells_bad_records_from_outages():
    seen, release = [], threading.Event()

    def answer(method, path, headers, body):
        seen.append((method, path, headers["X-Order"], headers["Authorization"], body))
        is_first = [request[-1] for request in seen].count(body) == 1
        if body == b"silent" and is_first:
            release.wait(60)
        return {b"bad": 422, b"busy": 503 if is_first else 200, b"lost": 404}.get(body, 200), {}

    with serving(answer) as url:
        settings = {"camelRoute": f"{url}/in?q=1", "header.Authorization": "Bearer ours"}
        with writing(settings | PAYLOAD | {"timeout": "2s"}) as running:
            steering = {"CamelHttpUri": f"{url}/else", "CamelHttpPath": "x", "Authorization": "no"}
            first = record(b"first", **{"X-Order": "7"}, **steering, CamelHttpMethod="GET")
            answers = running.start().write([first, *map(record, [b"bad", b"busy", b"silent"])])
            release.set()
            assert [bool(answer) for answer in answers] == [False, True, False, False]
            assert "422" in answers[1]
            assert seen[0] == ("POST", "/in", "7", "Bearer ours", b"first")
            assert [request[-1] for request in seen[1:]] == [
                b"bad",
                *[b"busy"] * 2,
                *[b"silent"] * 2,
            ]
            with pytest.raises(PluginError, match='add 404 to "rejectStatuses"'):
                running.write([record(b"lost")])


def test_an_exchange_that_hangs_does_not_hold_teardown():
    arrived, release = threading.Event(), threading.Event()

    def answer(*request):
        arrived.set()
        release.wait(60)
        return 200, {}

    with serving(answer) as url, writing({"camelRoute": url}) as running:
        running.start().send([record(b"a")])
        assert arrived.wait(60)
        try:
            assert seconds_to_tear_down(running) < 2
        finally:
            release.set()


def test_records_are_not_blamed_for_a_folder_that_is_a_file(tmp_path):
    (tmp_path / "out").touch()
    with (
        writing({"camelRoute": f"file:{tmp_path}/out/sub"}) as running,
        pytest.raises(PluginError, match="out is a file, not a folder"),
    ):
        running.start()


def test_a_record_does_not_name_its_file_unless_asked(tmp_path):
    with writing({"camelRoute": f"file:{tmp_path}/out", **PAYLOAD}) as running:
        chosen = record(b"a", CamelFileName="../chosen", CamelOverruleFileName="chosen")
        assert running.start().write([chosen]) == [""]
    (file,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert (file.parent.name, file.read_bytes()) == ("out", b"a")
    assert "chosen" not in file.name


def test_a_name_from_the_record_stays_in_the_folder(tmp_path):
    names = ["sub/a", "../b", "../out-too/c", "sub/a", "x" * 300, "sub", "${date:now:yyyy}", "n\0l"]
    names += ["sub/a/b", "sub/a/b/c"]
    settings = {
        "camelRoute": f"file:{tmp_path}/out?fileExist=Fail",
        "header.CamelFileName": '{{ index .Metadata "camel.header.name" }}',
    }
    with writing(settings | PAYLOAD) as running:
        answers = running.start().write([record(name.encode(), name=name) for name in names])
    written = [name for name, answer in zip(names, answers, strict=True) if not answer]
    assert written == ["sub/a", "${date:now:yyyy}"]
    assert visible(tmp_path) == ["out"]
    assert [(tmp_path / "out" / name).read_text() for name in written] == written


def test_a_broker_that_is_not_there_is_an_outage(activemq, workspace):
    nowhere = {"component.connectionFactory.brokerURL": f"tcp://127.0.0.1:{free_ports(1)[0]}"}
    settings = activemq.settings("jms:a") | nowhere | QUICK
    (workspace.folder / "in").write_text("a\n")
    connectors = source("builtin:file", path="in"), destination("builtin:camel", **settings)
    workspace.write(pipeline(*connectors, dead_letters={}))
    host = workspace.start()
    eventually(lambda: host.log.count("trying again") > 2, 120)
    assert workspace.position() is None


def test_jms_to_jms_loses_nothing_through_kills(own_activemq, workspace):
    broker, inbox, outbox = own_activemq, stomp.new_name(), stomp.new_name()
    bodies = [f"ž{number}" for number in range(6000)]
    stomp.put(broker, inbox, bodies, {"colour": "red", "correlation-id": "c1"})
    target = broker.settings(f"jms:{outbox}?jmsMessageType=Text") | PAYLOAD
    reader = source("builtin:camel", **broker.settings(f"jms:{inbox}"), **QUICK)
    workspace.write(pipeline(reader, destination("builtin:camel", **target, **QUICK)))
    host = workspace.start()
    eventually(lambda: broker.size(outbox) > 300, 120)
    host.end()
    host, before = workspace.start(), broker.size(outbox)
    eventually(lambda: broker.size(outbox) > before + 300, 120)
    broker.restart()
    eventually(lambda: broker.size(inbox) == 0, 120)
    host.terminate()
    host.finish()
    messages = stomp.take_all(broker, outbox)
    assert list(dict.fromkeys(body.decode() for _, body in messages)) == bodies
    wanted = {"colour": "red", "correlation-id": "c1", "persistent": "true"}
    assert messages[0][0].items() >= wanted.items()
