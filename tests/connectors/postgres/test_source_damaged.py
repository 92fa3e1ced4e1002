"""The replication stream is read as whole records, or refused. No server is needed."""

import contextlib
import struct
from types import SimpleNamespace as Stub

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, Rows
from headrace_postgres.source.decoder import Decoder
from headrace_postgres.source.pgoutput import Malformed
from tests.support.damage import briefly, chances, cuts, mutations, within_bounds

TABLE, INTEGER, INTEGERS = 256, 23, 1007
SAMPLES = {
    16: b"t",
    17: b"\\x00ff",
    25: "é".encode(),
    701: b"1.5",
    1082: b"2024-01-02",
    1184: b"2024-01-02 03:04:05+00",
    1266: b"03:04:05+01",
    1700: b"1.10",
    2950: b"00000000-0000-0000-0000-000000000001",
    3802: b'{"a": [1]}',
    INTEGERS: b'{{1,NULL},{"3",4}}',
}


def decoded(messages):
    def execute(query, oid):
        return Stub(fetchone=lambda: (0, INTEGER, ",") if oid == [INTEGERS] else None)

    # For a table that has departed, the decoder looks no row up.
    decoder = Decoder(Stub(execute=execute), {}, {TABLE: "t"}, Stub(of=lambda oid: None), 0)
    records = []
    for event in decoder.decode(messages):
        if isinstance(event, Batch):
            for column in event.columns:
                fields = column.columns.values() if isinstance(column, Rows) else ()
                assert set(map(len, [column, *fields])) == {len(event)}
            records += event
    return records


def cell(text):
    return b"t" + len(text).to_bytes(4) + text


def transaction(types, changes):
    """A table with an integer key and these further types. A change is its kind and its tuples."""
    relation = b"R" + TABLE.to_bytes(4) + b"public\0t\0d" + (1 + len(types)).to_bytes(2)
    for index, oid in enumerate([INTEGER, *types]):
        relation += bytes([not index]) + b"c%d" % index + struct.pack(">xIi", oid, -1)
    bodies = [b"B" + struct.pack(">QqI", 100, 0, 7), relation]
    for kind, *tuples in changes:
        spelled = (part + len(cells).to_bytes(2) + b"".join(cells) for part, cells in tuples)
        bodies.append(kind + TABLE.to_bytes(4) + b"".join(spelled))
    bodies += [b"T" + struct.pack(">IxI", 1, TABLE), b"C" + struct.pack(">xQQq", 100, 101, 0)]
    return [*(b"w" + bytes(24) + body for body in bodies), b"k" + bytes(17)]


@st.composite
def transactions(draw):
    types = draw(st.lists(st.sampled_from(list(SAMPLES)), max_size=3))

    def row(*absent):
        key = st.sampled_from([cell(b"1"), cell(b"2")])
        return st.tuples(key, *(st.sampled_from([cell(SAMPLES[oid]), *absent]) for oid in types))

    old = st.tuples(st.sampled_from([b"K", b"O"]), row(b"n"))
    new = st.tuples(st.just(b"N"), row(b"n", b"u"))
    change = st.one_of(
        st.tuples(st.just(b"I"), st.tuples(st.just(b"N"), row(b"n"))),
        st.tuples(st.just(b"U"), new),
        st.tuples(st.just(b"U"), old, new),
        st.tuples(st.just(b"D"), old),
    )
    return transaction(types, draw(st.lists(change, min_size=1, max_size=4)))


@briefly
@given(transactions(), chances)
def test_damaged_messages(messages, chance):
    assert decoded(messages)
    with within_bounds():
        for at, message in enumerate(messages):
            before, after = messages[:at], messages[at + 1 :]
            for cut in cuts(message, chance, 2):
                with pytest.raises(Malformed):
                    decoded([*before, cut, *after])
            for others in ([], *([other] for other in mutations(message, chance, 4))):
                with contextlib.suppress(Malformed):
                    decoded([*before, *others, *after])


@briefly
@given(st.sampled_from(list(SAMPLES)), chances)
def test_damaged_values_spoil_no_other_row(oid, chance):
    def afters(*texts):
        rows = [(b"I", (b"N", [cell(b"1"), cell(text)])) for text in texts]
        return [record.after for record in decoded(transaction([oid], rows))]

    good = SAMPLES[oid]
    for text in [b"", *cuts(good, chance, 3), *mutations(good, chance, 6)]:
        _, second = afters(text, good)
        assert [second] == afters(good)


@pytest.mark.parametrize(
    "change",
    [
        (b"I", (b"N", [cell(b"1"), b"b"])),
        (b"I", (b"N", [cell(b"1"), b"n", b"n"])),
        (b"I", (b"O", [cell(b"1"), b"n"]), (b"N", [cell(b"1"), b"n"])),
        (b"D", (b"N", [cell(b"1"), b"n"])),
        (b"X", (b"N", [cell(b"1"), b"n"])),
    ],
    ids=["kind of cell", "width", "old row", "new row", "kind of message"],
)
def test_a_change_that_the_protocol_does_not_allow_is_refused(change):
    with pytest.raises(Malformed):
        decoded(transaction([25], [change]))
