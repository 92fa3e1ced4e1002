"""A message is read as whole records, or refused."""

import contextlib
from dataclasses import replace
from datetime import date
from decimal import Decimal
from uuid import UUID

import ormsgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, Operation, Record, Rows
from headrace.columns import DelimitedRows, MetadataColumns, NumberedPositions
from headrace.wire import packed, run
from headrace.wire.errors import Malformed
from headrace.wire.pb.connector.v2.source_pb2 import Source
from tests.support.damage import briefly, chances, cuts, mutations, within_bounds
from tests.support.strategies import records_of, scalars

PLAIN, PACKED = run.Form(is_packed=False), run.Form(is_packed=True)
COMPACT = Batch(
    NumberedPositions([b"a", b"a", b"b"], [1, 2, 300]),
    [Operation.UPDATE] * 3,
    MetadataColumns({"same": ["x"] * 3, "own": ["1", None, "3"]}),
    Rows({"id": [UUID(int=1), None, UUID(int=2)], "day": [date(2024, 1, 2)] * 3}),
    Rows({"price": [Decimal("1.10")] * 3, "any": [2**70, "", {"a": [b""]}]}),
    DelimitedRows(["a", "b"], ";", ["1;x", ";", "3;é"]),
)
LOOSE = Batch.of([Record(b"%d" % n, metadata={"n": str(n % 2)}, key=b"k") for n in range(3)])
JUNK = [None, True, -1, 0, 2, 2**40, 1.5, "", ";", b"", b"\x01", [], [None], {}, {"a": []}]
JUNK += [
    ormsgpack.Ext(code, data) for code in (1, 2, 7, 8, 9) for data in (b"", b"\x04[]", b"9" * 30)
]

batches = records_of(scalars).map(Batch.of) | st.sampled_from([COMPACT, LOOSE])


def read_or_refuse(message):
    with contextlib.suppress(Malformed):
        batch = run.read_records([message])
        parcel = run.Parcel(message)
        assert parcel.count == len(batch) or parcel.is_checkpoint
        assert not batch or parcel.last_position == batch.positions[-1]
        for column in batch.columns:
            fields = column.columns.values() if isinstance(column, Rows) else ()
            assert set(map(len, [column, list(column), *fields])) == {len(batch)}
        for index, record in enumerate(batch):
            assert repr(record) == repr(batch[index])
            assert type(record.position) is bytes
            assert type(record.operation) is Operation
            assert {*map(type, record.metadata), *map(type, record.metadata.values())} <= {str}
            for data in (record.key, record.before, record.after):
                assert isinstance(data, bytes | dict | None)
                assert not isinstance(data, dict) or set(map(type, data)) <= {str}


def message_with(batch, columns, **header):
    header = {"count": len(batch), "last_position": batch.positions[-1]} | header
    return Source.Run.Response(packed={"columns": columns, **header}).SerializeToString()


def tree_of(batch):
    return ormsgpack.unpackb(packed.pack(batch), ext_hook=ormsgpack.Ext)


def variants(tree):
    """The tree with each of its parts in turn replaced, left out or doubled."""
    yield from JUNK
    if isinstance(tree, list):
        for at, part in enumerate(tree):
            for parts in ([], [part, part], *([other] for other in variants(part))):
                yield tree[:at] + parts + tree[at + 1 :]
    elif isinstance(tree, dict):
        for name, part in tree.items():
            yield {other: value for other, value in tree.items() if other != name}
            yield from (tree | {name: other} for other in variants(part))


@pytest.mark.parametrize("form", [PLAIN, PACKED], ids=["plain", "packed"])
@briefly
@given(batches, chances)
def test_damaged_records(form, batch, chance):
    message = form.records(batch)
    spoiled = [*cuts(message, chance), *mutations(message, chance)]
    if form.is_packed:
        columns = packed.pack(batch)
        spoiled += [message_with(batch, other) for other in mutations(columns, chance)]
        for cut in cuts(columns, chance):
            with pytest.raises(Malformed):
                run.read_records([message_with(batch, cut)])
    with within_bounds():
        for other in spoiled:
            read_or_refuse(other)


@pytest.mark.parametrize("batch", [COMPACT, LOOSE], ids=["compact", "loose"])
def test_damaged_layouts(batch):
    for tree in variants(tree_of(batch)):
        read_or_refuse(message_with(batch, ormsgpack.packb(tree)))


@pytest.mark.parametrize("form", [PLAIN, PACKED], ids=["plain", "packed"])
@briefly
@given(st.dictionaries(st.integers(0, 2), st.just("why")), chances)
def test_damaged_acks(form, rejections, chance):
    for message in mutations(form.destination_acks(LOOSE.positions, rejections), chance):
        with contextlib.suppress(Malformed):
            acks = run.read_destination_acks(message)
            assert set(acks.rejections) <= set(range(acks.size))
        with contextlib.suppress(Malformed):
            run.read_source_acks(message)


@pytest.mark.parametrize(
    "message",
    [
        message_with(LOOSE, packed.pack(LOOSE), count=0),
        message_with(LOOSE, packed.pack(LOOSE), count=2),
        message_with(LOOSE, packed.pack(LOOSE), last_position=b"9"),
        message_with(LOOSE, packed.pack(replace(LOOSE, afters=[b"one", b"two"]))),
        message_with(LOOSE, ormsgpack.packb([*tree_of(LOOSE)[:3], [0, -1, 0], None, None, None])),
        PLAIN.records(LOOSE) + PACKED.records(LOOSE),
        PACKED.records(replace(LOOSE, afters=DelimitedRows([*"ab"], ";", ["1;2;3", "4", "5;6"]))),
    ],
    ids=["none", "count", "position", "short", "index", "both forms", "shifted cells"],
)
def test_a_message_that_contradicts_itself_is_refused(message):
    with pytest.raises(Malformed):
        run.read_records([message])
