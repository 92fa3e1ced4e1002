"""Processors in the real host, between real plugin processes."""

import base64
import json
import signal

import pytest

from headrace.testing import eventually
from tests.support.host import destination, pipeline, processor, query, source

A = ".Payload.After"


def is_id(*ids):
    return "{{ eq .Payload.After.id " + " ".join(map(str, ids)) + " }}"


def letters(workspace):
    """The id, the rejecter, the reason and the payload of each."""
    lines = map(json.loads, (workspace.folder / "letters").read_text().splitlines())
    return [
        (
            int(base64.b64decode(line["payload"]["after"]["position"])),
            line["metadata"]["conduit.dlq.nack.node.id"],
            line["metadata"]["conduit.dlq.nack.error"],
            line["payload"]["after"]["payload"]["after"],
        )
        for line in lines
    ]


QUEUE = {"plugin": "file", "settings": {"path": "letters"}}


@pytest.mark.parametrize("plugin", ["puppet", "foreign"], ids=["packed", "plain"])
def test_each_record_meets_its_own_fate_at_each_destination(workspace, plugin):
    """The batches are 0-5, 6-11 (all filtered) and 12-17, whose last is filtered."""
    first = [processor("field.set", field=f"{A}.padding", value="source")]
    second = [
        processor("error", '{{ ne .Payload.After.padding "source" }}', id="order"),
        processor("filter", is_id(1, *range(6, 12), 17)),
        processor("error", is_id(12), message="not twelve"),
    ]
    third = [processor("filter", is_id(13)), processor("error", is_id(14, 1), message="not here")]
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", count=18, batch=6) | {"processors": first},
            workspace.puppet(destination, "out", reject="2,4") | {"processors": third},
            workspace.puppet(destination, "other", plugin),
            processors=second,
            dead_letters=QUEUE,
        )
    )
    assert "finished, 6 written, 4 rejected, 8 filtered" in workspace.run()
    assert workspace.journal("out").items("write") == [0, 3, 5, 15, 16]
    assert workspace.journal("other").items("write") == [0, 2, 3, 4, 5, 13, 14, 15, 16]
    assert letters(workspace) == [
        (number, f"test:{by}", why, {"id": number, "padding": ""})
        for number, by, why in [
            (2, "out", "bad id 2"),
            (4, "out", "bad id 4"),
            (12, "error", "not twelve"),
            (14, "out:error", "not here"),
        ]
    ]
    assert workspace.journal("in").items("ack") == list(map(str, range(18)))
    assert workspace.position() == b"17"


def test_filtered_records_wait_for_earlier_ones_and_stop_names_the_last_one_sent(workspace):
    waiting = {"sdk.batch.size": 100, "sdk.batch.delay": "1h"}  # only Stop makes it write
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", count=9, batch=3, end=False),
            workspace.puppet(destination, "out", "foreign", **waiting),
            processors=[processor("filter", is_id(0, *range(2, 9)))],
        )
    )
    host = workspace.start()
    eventually(lambda: ["read", 6, 8] in workspace.journal("in").events("read"))
    eventually(lambda: workspace.journal("in").items("ack"))
    assert (workspace.journal("in").items("ack"), workspace.position()) == (["0"], b"0")
    host.send_signal(signal.SIGTERM)
    assert "stopped, 1 written, 0 rejected, 8 filtered" in host.finish()
    assert (workspace.journal("out").items("stop"), workspace.position()) == (["1"], b"8")


def test_without_a_queue_a_rejection_stops_the_pipeline_there(workspace):
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", batch=10),
            workspace.puppet(destination, "out"),
            processors=[processor("error", is_id(4))],
        )
    )
    assert "processor \"error\" rejected the record at position '4'" in workspace.run(status=1)
    assert workspace.journal("out").items("write") == [0, 1, 2, 3]
    assert workspace.position() == b"3"


FUNCTION = """
import time

outages = [ConnectionError("down")]

def f(record):
    if outages:
        raise outages.pop()
    if record.after["id"] == 0:
        time.sleep(0.6)
    record.after["padding"] = {1} if record.after["id"] == 2 else "x" * 10**6
    return record
"""


def test_a_function_that_is_down_then_slow_and_makes_large_and_impossible_records(workspace):
    (workspace.folder / "mine.py").write_text(FUNCTION)
    workspace.write(
        pipeline(
            workspace.puppet(source, "in", count=8, batch=4, lockstep=True, unreadable=5),
            workspace.puppet(destination, "out"),
            processors=[processor("custom.python", function="mine.py:f")],
            dead_letters=QUEUE,
        )
    )
    assert "finished, 6 written, 2 rejected, 1 restart" in workspace.run("--until-idle=0.5")
    assert workspace.journal("out").items("write") == [0, 1, 3, 4, 6, 7]
    impossible, unreadable = letters(workspace)
    assert impossible[:2] == (2, "test:custom.python") and "cannot be sent" in impossible[2]
    assert unreadable[:3] == (5, "test:in", "cannot read 5")


def test_neighbouring_large_integers_stay_apart(workspace):
    numbers = [-(2**63), 2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1]
    (workspace.folder / "in").write_text("".join(f'{{"id":{n},"n":"{n}"}}\n' for n in numbers))
    steps = [
        processor("json.decode", field=A),
        processor("filter", is_id(2**53, 2**63 - 2)),
        processor("field.set", field=".Key", value='{"id":{{ .Payload.After.id }}}'),
        processor("parsejsonkey"),
        processor("field.convert", field=f"{A}.n", type="int"),
    ]
    writer = destination("sqlite", path="db", table="t")
    workspace.write(pipeline(source("file", path="in", follow=False), writer, processors=steps))
    workspace.run()
    rows = query(workspace.folder / "db", "SELECT id, n FROM t ORDER BY id")
    assert rows == [(number, number) for number in numbers[::2]]


def test_validate_gives_the_line_of_each_problem(workspace):
    (workspace.folder / "pipeline.yml").write_text("""\
pipelines:
  - id: p
    connectors:
      - {id: in, type: source, plugin: generator}
      - {id: out, type: destination, plugin: log}
    processors:
      - id: a
        plugin: custom.javascript
      - {id: b, plugin: json.decod}
      - id: c
        plugin: json.decode
        settings:
          field: .Position
      - {id: d, plugin: filter, condition: 'eq .Key "a"'}
      - {id: e, plugin: filter, workers: 4}
      - {id: f, type: filter, settings: {sdk.schema.encode.key.enabled: false}}
""")
    log = workspace.run(command="validate", status=2)
    for line in (
        ':8: the processor "custom.javascript" is not supported; write it as a function',
        ':9: no processor is called "json.decod"; did you mean "json.decode"?',
        ':13: processor "c": setting "field": ".Position" must start with',
        ':14: "condition": must print true or false',
        ':15: "workers" has no effect',
        ':16: "sdk.schema.encode.key.enabled" has no effect',
    ):
        assert f"pipeline.yml{line}" in log
