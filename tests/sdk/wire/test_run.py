from dataclasses import replace
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import Batch, Operation, Record, Rows
from headrace.columns import DelimitedRows, MetadataColumns, NumberedPositions
from headrace.testing.trial import expect_rows
from headrace.values import as_fields
from headrace.wire import run
from headrace.wire.framing import field_prefix
from headrace.wire.pb.connector.v2.source_pb2 import Source
from headrace.wire.pb.headrace.v1.extensions_pb2 import PackedBatch
from tests.support.strategies import records_of, scalars

PLAIN, PACKED = run.Form(is_packed=False), run.Form(is_packed=True)


def through(form, records):
    return list(run.read_records([form.records(Batch.of(records))]))


@given(records_of(scalars))
def test_the_packed_form_keeps_every_type_and_digit(records):
    def spelled(records):
        return repr([(r.position, r.operation, r.key, r.before, r.after) for r in records])

    arrived = through(PACKED, records)
    assert spelled(arrived).replace(", fold=1", "") == spelled(records).replace(", fold=1", "")
    assert [r.metadata for r in arrived] == [r.metadata for r in records]


@given(records_of(scalars.filter(lambda v: not (isinstance(v, float) and v.is_integer()))))
def test_the_plain_form_keeps_every_value_as_itself_or_its_text(records):
    for sent, arrived in zip(records, through(PLAIN, records), strict=True):
        assert (arrived.position, arrived.operation) == (sent.position, sent.operation)
        assert arrived.metadata == sent.metadata
        for part in ("key", "before", "after"):
            wanted, found = getattr(sent, part), getattr(arrived, part)
            if isinstance(wanted, dict):
                expect_rows([found], [wanted], part)
            else:
                assert found == wanted


@given(records_of(st.none() | st.text(max_size=200)), st.booleans())
def test_the_plain_form_is_what_the_generated_classes_read_and_write(records, all_raw):
    wanted = Source.Run.Response()
    for record in records:
        if all_raw:
            record.key, record.before, record.after = record.position, None, record.position * 50
        out = wanted.records.add(
            position=record.position, operation=int(record.operation), metadata=record.metadata
        )
        out.payload.SetInParent()
        slots = out.key, out.payload.before, out.payload.after
        for slot, data in zip(slots, (record.key, record.before, record.after), strict=True):
            if isinstance(data, dict):
                slot.structured_data.SetInParent()
                slot.structured_data.update(data)
            elif data is not None:
                slot.raw_data = data
    assert list(run.read_records([wanted.SerializeToString()])) == records
    assert Source.Run.Response.FromString(PLAIN.records(Batch.of(records))) == wanted


def test_what_a_double_cannot_hold_travels_as_text():
    after = {"a": 2**53, "b": 2**53 + 1, "c": Decimal("1.10"), "d": b"\xff", "e": 2.0, "f": None}
    (record,) = through(PLAIN, [Record(b"1", after=after)])
    assert repr(record.after) == repr(
        {"a": 2**53, "b": "9007199254740993", "c": "1.10", "d": "/w==", "e": 2, "f": None}
    )


@pytest.mark.parametrize("depth", [29, 30, 31, 200])
def test_data_too_deep_for_protobuf_travels_as_json(depth):
    after = {"leaf": 1}
    for _ in range(depth - 1):
        after = {"in": after}
    assert as_fields(through(PLAIN, [Record(b"1", after=after)])[0].after) == after


@given(
    st.sampled_from(
        [
            st.decimals(),
            st.uuids(),
            st.dates(),
            st.times(),
            st.datetimes(timezones=st.none() | st.timezones()),
        ]
    ).flatmap(lambda values: st.lists(st.none() | values, min_size=1))
)
def test_a_column_of_one_type_arrives_as_its_values_do_singly(values):
    def afters(column):
        blank = [None] * len(values)
        batch = Batch.uniform([b"1"] * len(values), Operation.CREATE, {}, blank, column)
        return repr(list(run.read_records([PACKED.records(batch)]).afters))

    rows = Rows({"value": values})
    assert afters(rows) == afters(list(rows))


def test_rows_stay_columns_when_packed():
    rows = Rows({"a": [1, 2], "b": ["x", None]})
    batch = Batch.uniform([b"1", b"2"], Operation.SNAPSHOT, {}, [None, None], rows)
    arrived = run.read_records([PACKED.records(batch)] * 2)
    assert arrived.afters == Rows({"a": [1, 2, 1, 2], "b": ["x", None, "x", None]})


@pytest.mark.parametrize("form", [PLAIN, PACKED])
def test_delimited_rows_arrive_as_their_cells(form):
    rows = DelimitedRows(["a", "b"], ";", ["1;x,y", ";é"])
    batch = Batch.uniform([b"1", b"2"], Operation.CREATE, {}, [None, None], rows)
    arrived = run.read_records([form.records(batch), form.records(batch), form.records(batch[1:])])
    assert list(arrived.afters) == [{"a": "1", "b": "x,y"}, {"a": "", "b": "é"}] * 2 + [rows[1]]
    assert list(run.read_records([form.records(batch)] * 2).afters) == list(rows) * 2


@pytest.mark.parametrize("form", [PLAIN, PACKED])
@given(st.lists(st.tuples(st.sampled_from([b"", b"a:", b"%d"]), st.integers(0, 2**63)), min_size=2))
def test_numbered_positions_arrive_spelled(form, pairs):
    positions = NumberedPositions(*zip(*pairs, strict=True))
    blank = [None] * len(pairs)
    batch = Batch.uniform(positions, Operation.CREATE, {}, blank, blank)
    arrived = run.read_records([form.records(batch[:1]), form.records(batch[1:])])
    spelled = [prefix + str(number).encode() for prefix, number in pairs]
    assert list(arrived.positions) == spelled
    assert list(arrived.select([1]).positions) == spelled[1:2]


def with_metadata_columns(columns):
    metadata = MetadataColumns(columns)
    return replace(Batch.of([Record(b"1")] * len(metadata)), metadata=metadata)


def metadata_columns(count):
    column = st.lists(st.sampled_from([None, "", "x", "é"]), min_size=count, max_size=count)
    return st.dictionaries(st.sampled_from("abc"), column, min_size=1)


@pytest.mark.parametrize("form", [PLAIN, PACKED], ids=["plain", "packed"])
@settings(max_examples=40)
@given(st.lists(st.integers(1, 3).flatmap(metadata_columns), min_size=1, max_size=3))
def test_metadata_by_column_arrives_as_each_records_own(form, parts):
    wanted = [
        {name: text for name, text in zip(columns, row, strict=True) if text is not None}
        for columns in parts
        for row in zip(*columns.values(), strict=True)
    ]
    arrived = run.read_records([form.records(with_metadata_columns(one)) for one in parts])
    assert isinstance(arrived.metadata, MetadataColumns) == form.is_packed
    assert [record.metadata for record in arrived] == wanted
    assert list(arrived.metadata_values("a")) == [metadata.get("a") for metadata in wanted]
    last = len(wanted) - 1
    assert arrived[last].metadata == arrived.select([last])[0].metadata == wanted[last]


@pytest.mark.parametrize("form", [PLAIN, PACKED], ids=["plain", "packed"])
def test_metadata_by_column_takes_defaults_and_joins_metadata_by_record(form):
    columns = with_metadata_columns({"a": ["1", "2"]}).with_default_metadata({"a": "0", "b": "0"})
    batches = [columns[1:], Batch.of([Record(b"1", metadata={"c": "3"})])]
    arrived = run.read_records(list(map(form.records, batches)))
    assert list(arrived.metadata) == [{"a": "2", "b": "0"}, {"c": "3"}]


@given(records_of(scalars), st.sampled_from([PLAIN, PACKED]))
def test_the_host_sees_positions_without_decoding(records, form):
    message = form.records(Batch.of(records))
    parcel = run.Parcel(message)
    assert [parcel.position(i) for i in range(parcel.count)] == [r.position for r in records]
    assert Source.Run.Response.FromString(message).ByteSize() == len(message)


@given(st.integers(1, 2**22))
def test_framing_agrees_with_protobuf(length):
    columns = bytes(length)
    assert field_prefix(3, length) + columns == PackedBatch(columns=columns).SerializeToString()
