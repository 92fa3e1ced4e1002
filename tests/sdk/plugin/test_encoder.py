import functools
from datetime import datetime, timedelta, timezone

import pytest

from headrace import Batch, Fatal, Operation, Record, Rows
from headrace.plugin.encoder import Encoder
from headrace.record import ERROR
from headrace.wire import run

DEEP = functools.reduce(lambda inner, _: {"in": inner}, range(3000), {})
BEFORE_YEAR_1 = {"a": datetime.min.replace(tzinfo=timezone(timedelta(seconds=61)))}


def send(records, packed=True):
    messages = [
        message for _, message in Encoder(run.Form(packed), 0, 2**20).encode(Batch.of(records))
    ]
    return list(run.read_records(messages))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    "after",
    [
        {"a": object()},
        {"a": "\ud800"},
        {1: "a"},
        "text",
        {"a": {1}},
        {"a": 10**5000},
        DEEP,
        BEFORE_YEAR_1,
    ],
    ids=range(8),
)
def test_a_record_that_cannot_travel_is_set_apart_alone(after, packed):
    records = [Record(b"1", after=b"a"), Record(b"2", after=after), Record(b"3", after=b"c")]
    arrived = send(records, packed)
    assert [record.position for record in arrived] == [b"1", b"2", b"3"]
    assert [ERROR in record.metadata for record in arrived] == [False, True, False]


def test_schema_keys_from_user_data_are_dropped():
    (record,) = send([Record(b"1", metadata={"opencdc.key.schema.subject": "s", "mine": "kept"})])
    assert ("opencdc.key.schema.subject" in record.metadata, record.metadata["mine"]) == (
        False,
        "kept",
    )


def test_an_empty_position_is_never_sent():
    with pytest.raises(Fatal, match="empty position"):
        send([Record(b"")])


@pytest.mark.parametrize("afters", [[], [b"a"], [b"a"] * 3, Rows({"a": [1, 2], "b": [1]})])
def test_columns_of_unequal_length_are_fatal(afters):
    with pytest.raises(Fatal, match=r"2 positions, and a column of \d in its afters"):
        send(Batch.uniform([b"1", b"2"], Operation.CREATE, {}, [], afters))
