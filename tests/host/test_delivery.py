"""Acks, positions and dead letters, through the real host and plugin processes."""

import base64
import json
import signal

import pytest

from headrace.testing import eventually
from tests.support.host import destination, pipeline, source

both_forms = pytest.mark.parametrize("plugin", ["puppet", "foreign"], ids=["packed", "plain"])


def queue(workspace, settings=(), **window):
    connector = workspace.puppet(destination, "dlq", **dict(settings))
    return {"plugin": "puppet", "settings": connector["settings"], **window}


def letter_ids(workspace):
    return [
        int(base64.b64decode(letter["position"]))
        for letter in workspace.journal("dlq").items("write")
    ]


@both_forms
def test_every_destination_gets_every_source_in_order(workspace, plugin):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", count=3000),
            workspace.puppet(source, "in2", count=2000, batch=7),
            workspace.puppet(destination, "out"),
            workspace.puppet(destination, "out2", plugin),
        )
    )
    assert "test: finished, 5,000 written, 0 rejected" in workspace.run()
    written = workspace.journal("out").items("write")
    assert written == workspace.journal("out2").items("write")
    assert sorted(written) == sorted([*range(3000), *range(2000)])
    assert workspace.journal("in2").items("ack") == list(map(str, range(2000)))
    assert (workspace.position("in"), workspace.position("in2")) == (b"2999", b"1999")
    assert "finished, 0 written" in workspace.run()


def test_nothing_is_acked_until_every_destination_has_written(workspace):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in"),
            workspace.puppet(destination, "quick"),
            workspace.puppet(destination, "slow", gate="gate"),
        )
    )
    host = workspace.start()
    eventually(lambda: len(workspace.journal("quick").items("write")) == 10)
    eventually(lambda: workspace.journal("in").events("tick"))
    assert workspace.position() is None
    assert not workspace.journal("in").events("ack")
    (workspace.folder / "gate").touch()
    host.finish()
    assert len(workspace.journal("in").items("ack")) == 10


def test_part_of_a_batch_is_stored_and_acked_during_an_outage(workspace):
    outage = {"fault": "retry", "faultAt": 3, "once": False}
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", batch=10),
            workspace.puppet(destination, "out", **outage),
            dead_letters=queue(workspace),
        )
    )
    host = workspace.start("--stop-timeout=0.2")
    eventually(lambda: workspace.journal("in").items("ack") == ["0", "1", "2"])
    host.send_signal(signal.SIGTERM)
    host.finish(1)
    assert workspace.position() == b"2"
    assert workspace.journal("out").items("write") == [0, 1, 2]
    assert not letter_ids(workspace)


@both_forms
def test_exactly_the_rejected_records_are_dead_lettered_before_their_ack(workspace, plugin):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", plugin, count=6, batch=6, unreadable=2, end=False),
            workspace.puppet(destination, "out", reject="1,4"),
            dead_letters=queue(workspace, {"gate": "gate"}, **{"window-size": 0}),
        )
    )
    host = workspace.start("--until-idle=0.2")
    eventually(lambda: workspace.journal("out").items("write") == [0, 3, 5])
    eventually(lambda: workspace.journal("in").events("tick"))
    assert workspace.journal("in").items("ack") in ([], ["0"])
    (workspace.folder / "gate").touch()
    assert "3 written, 3 rejected" in host.finish()
    assert letter_ids(workspace) == [1, 2, 4]
    assert workspace.journal("in").items("ack") == list("012345")


def test_a_dead_letter_has_conduits_shape_and_its_own_reason(workspace):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", count=3, unreadable=2),
            workspace.puppet(destination, "out", reject=1),
            dead_letters={"plugin": "builtin:file", "settings": {"path": "letters"}},
        )
    )
    workspace.run()
    first, second = map(json.loads, (workspace.folder / "letters").read_text().splitlines())
    assert base64.b64decode(first["position"]) == b"test:in/1"
    assert first["metadata"]["conduit.dlq.nack.error"] == "bad id 1"
    assert first["metadata"]["conduit.dlq.nack.node.id"] == "test:out"
    assert first["payload"]["after"]["payload"]["after"] == {"id": 1, "padding": ""}
    assert second["metadata"]["conduit.dlq.nack.error"] == "cannot read 2"
    assert base64.b64decode(second["payload"]["after"]["payload"]["after"]) == b"\xff?"


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        (({}, {"reject": 4}), "\"out\" rejected the record at position '4': bad id 4"),
        (({"unreadable": 4}, {}), '"in" could not read a record: cannot read 4'),
    ],
)
def test_without_a_queue_a_rejection_stops_the_pipeline_just_before_it(workspace, faults, message):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", batch=10, **faults[0]),
            workspace.puppet(destination, "out", **faults[1]),
        )
    )
    log = workspace.run(status=1)
    assert message in log
    assert "restarting" not in log
    assert workspace.position() == b"3"


def test_the_default_queue_is_logged_at_any_level_and_takes_the_deepest_record(workspace):
    (workspace.folder / "in").write_text('{"a":' * 251 + '"core"' + "}" * 251)
    reader = source("file", path="in", format="jsonl", follow=False)
    rejecting = destination("sqlite", path="db", table="{{ .Payload.After.none }}")
    workspace.write(pipeline(reader, rejecting, dead_letters={}))
    assert "record delivery failed" in workspace.run("--log-level=error")


def test_the_window_limits_dead_letters(workspace):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", count=30),
            workspace.puppet(destination, "out", reject="1,2,6,11,12,15"),
            dead_letters=queue(workspace, **{"window-size": 5, "window-nack-threshold": 2}),
        )
    )
    assert "allows 2 among the last 5" in workspace.run(status=1)
    assert letter_ids(workspace) == [1, 2, 6, 11, 12]
    assert workspace.position() == b"14"


def test_a_foreign_nack_may_be_an_outage_so_it_restarts_the_pipeline(workspace):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in"),
            workspace.puppet(destination, "out", "foreign", reject=4),
            dead_letters=queue(workspace),
        )
    )
    assert "giving up after 1 restarts" in workspace.run("--max-restarts=1", status=1)
    assert not letter_ids(workspace)


def test_a_record_that_the_queue_refuses_is_not_acked(workspace):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", unreadable=0),
            destination("log"),
            dead_letters={"plugin": "builtin:sqlite", "settings": {"path": "letters.db"}},
        )
    )
    assert "the dead-letter queue refused a record" in workspace.run(status=1)
    assert workspace.position() is None


@both_forms
def test_checkpoints_are_stored_but_neither_forwarded_nor_counted_as_activity(workspace, plugin):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", count=3, end=False, checkpoints=True),
            workspace.puppet(destination, "out", plugin),
        )
    )
    assert "stopped, 3 written" in workspace.run("--until-idle=0.3")
    assert workspace.position().startswith(b"2+")
    assert workspace.journal("out").items("write") == [0, 1, 2]


def test_twenty_megabyte_records_pass(workspace):
    content = b"".join(
        bytes([65 + n]) * size + b"\n" for n, size in enumerate([5_000_000, 20_000_000, 1])
    )
    (workspace.folder / "in").write_bytes(content)
    out = destination("file", path="out", **{"sdk.record.format": "payload"})
    workspace.write(pipeline(source("file", path="in", follow=False), out))
    workspace.run()
    assert (workspace.folder / "out").read_bytes() == content
