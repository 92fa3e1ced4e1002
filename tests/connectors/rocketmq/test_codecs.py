import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace_rocketmq import properties
from headrace_rocketmq.stored import MOST_BYTES, Run

plain = st.text(st.characters(codec="utf-8", exclude_characters="\1\2"), min_size=1, max_size=4)
names = st.sampled_from(["KEYS", "a.b", "%s", "(", "é"])
messages = st.tuples(
    st.binary(max_size=9),
    st.binary(max_size=9),
    st.sampled_from([0, 0x10, 0x20, 0x30]),
    st.booleans(),
)


def stored(offset, body, spelled=b"", flags=0, long_topic=False):
    """Field by field, as the broker's MessageExtEncoder writes it."""
    sender, broker = (bytes(20 if flags & bit else 8) for bit in (0x10, 0x20))
    magic, length = (-626843477, ">h") if long_topic else (-626843481, ">b")
    data = struct.pack(">iiiiqqiq", magic, 1, 2, 3, offset, 4, flags, 1000 + offset)
    data += sender + struct.pack(">q", 5) + broker + struct.pack(">iqi", 6, 7, len(body)) + body
    data += struct.pack(length, 5) + b"topic" + struct.pack(">h", len(spelled)) + spelled
    return struct.pack(">i", 4 + len(data)) + data


def parsed(data, inflate=None):
    run = Run(0)
    run.add(data, 99, inflate)
    return run


@given(st.lists(messages, min_size=1, max_size=4))
def test_a_reply_gives_its_messages_in_any_of_the_layouts(wanted):
    run = parsed(b"".join(stored(offset, *message) for offset, message in enumerate(wanted)))
    assert list(zip(run.bodies, run.properties, strict=True)) == [m[:2] for m in wanted]
    assert (run.offsets, run.times[0], run.next) == (list(range(len(wanted))), 1000, 99)


@given(messages, st.data())
def test_a_torn_reply_is_an_error(message, data):
    whole = stored(0, *message)
    with pytest.raises(ValueError, match=r"ends within|do not add up"):
        parsed(whole[: data.draw(st.integers(1, len(whole) - 1))])


def test_a_reply_that_inflates_greatly_is_taken_in_parts():
    data = b"".join(stored(offset, b"small", flags=1) for offset in (3, 5, 8))
    run = parsed(data, lambda body, flags: bytes(MOST_BYTES // 2))
    assert (run.offsets, run.next) == ([3, 5], 8)


def test_a_nested_batch_is_not_passed_off_as_one_message():
    assert "nested" in parsed(stored(0, b"inner", flags=0xC0)).problems[0]


@given(st.lists(st.dictionaries(names, plain), min_size=1, max_size=4), st.booleans())
def test_properties_survive_a_round_trip(rows, is_terminated):
    columns = {name: [row.get(name) for row in rows] for row in rows for name in row}
    columns["UNIQ_KEY"] = ["id"] * len(rows)
    encoded = {name: [(v or "").encode() for v in values] for name, values in columns.items()}
    texts = [
        data.decode()[: None if is_terminated else -1] for data in properties.from_columns(encoded)
    ]
    found = properties.to_columns(texts)
    assert {name: list(values) for name, values in found.items()} == columns


def test_messages_may_have_no_properties():
    assert properties.to_columns(["", ""]) == {}
