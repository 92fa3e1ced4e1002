import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import Batch, Fatal, Record
from headrace.columns import MetadataColumns, NumberedPositions
from headrace.kafka import headers, position

header = st.tuples(st.text("ab", max_size=1), st.none() | st.binary(max_size=2))
header_lists = st.lists(st.lists(header, max_size=3), min_size=1, max_size=4)


def with_metadata(*metadata):
    return Batch.of([Record(b"1", metadata=one) for one in metadata])


@given(header_lists)
def test_headers_round_trip(all_headers):
    found, problems = headers.from_records(with_metadata(*map(headers.to_metadata, all_headers)))
    assert not problems
    for before, after in zip(all_headers, found, strict=True):
        assert sorted(after or [], key=lambda h: h[0]) == sorted(before, key=lambda h: h[0])


@settings(max_examples=30)
@given(header_lists.filter(any))
def test_headers_by_column_are_those_by_record(all_headers):
    by_record = with_metadata(*map(headers.to_metadata, all_headers))
    by_column = with_metadata(*[{}] * len(all_headers))
    by_column.metadata = MetadataColumns(headers.to_columns([one or None for one in all_headers]))
    assert list(by_column) == list(by_record)
    assert headers.from_records(by_column) == headers.from_records(by_record)


def test_the_whole_list_is_added_only_where_names_and_text_would_lose_something():
    assert headers.to_metadata([("a", b"1"), ("b", b"")]) == {
        "kafka.header.a": "1",
        "kafka.header.b": "",
    }
    assert headers.to_metadata([("a", b"1"), ("a", b"2"), ("b", b"\xff"), ("c", None)]) == {
        "kafka.header.a": "2",
        "kafka.headers": '[["a","MQ=="],["a","Mg=="],["b","/w=="],["c",null]]',
    }


@pytest.mark.parametrize("text", ["[", '{"a":"MQ=="}', '[["a","not base64"]]', '[["a"]]'])
def test_a_malformed_list_is_the_fault_of_its_record_alone(text):
    records = with_metadata({"other": "x"}, {"kafka.headers": text}, {"kafka.header.a": "1"})
    found, problems = headers.from_records(records)
    assert (found, list(problems)) == ([None, None, [("a", b"1")]], [1])


@given(st.text(min_size=1), st.integers(0, 2**63))
def test_position_round_trip(group, offset):
    encoded = NumberedPositions([position.prefix(group, "a.topic", 7)], [offset])[0]
    assert (position.group_of(encoded), position.last_offsets([encoded])) == (
        group,
        {("a.topic", 7): offset},
    )


def test_the_last_offset_of_each_partition_counts():
    places = [("a", 0, 9), ("a", 1, 3), ("b", 0, 1), ("a", 0, 10)]
    prefixes = [position.prefix("g:%d", topic, n) for topic, n, _ in places]
    positions = NumberedPositions(prefixes, [offset for *_, offset in places])
    for spelled in (positions, list(positions)):
        assert position.last_offsets(spelled) == {("a", 0): 10, ("a", 1): 3, ("b", 0): 1}


def test_conduits_position_gives_its_group():
    stored = {"GroupID": "old", "Topic": "t", "Partition": 0, "Offset": 5}
    assert position.group_of(json.dumps(stored).encode()) == "old"


@pytest.mark.parametrize("stored", [b"k2:g:t:0:1", b"k1:g:t:0", b"17", b"{}", b"\xff"])
def test_another_position_is_never_taken_for_none(stored):
    with pytest.raises(Fatal, match="not a Kafka source's"):
        position.group_of(stored)
