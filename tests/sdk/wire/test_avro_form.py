"""Structured data as Avro between plugins. tests/interop has Go's side of it."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, Operation, Record, Retry
from headrace.formats.avro import AvroSchema
from headrace.record import COLLECTION, SCHEMA_KEYS
from headrace.testing.schemas import MemorySchemas
from headrace.testing.trial import expect_rows
from headrace.wire import run
from headrace.wire.avro import AvroReader, AvroWriter, Subjects
from headrace.wire.avro.dialect import decoder_for
from tests.support.strategies import scalars

names = st.sampled_from(["a", "b", "long", "item"])
rows = st.dictionaries(
    names,
    st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner),
        max_leaves=5,
    ),
)


def on_the_wire(records, schemas):
    form = run.Form(False, AvroWriter(schemas, Subjects("context")).encode)
    return run.read_records([form.records(Batch.of(records))])


def through(records):
    schemas = MemorySchemas()
    batch, reasons = AvroReader(schemas).decode(on_the_wire(records, schemas))
    assert not reasons
    return list(batch)


def afters(*values):
    return [Record(b"1", metadata={COLLECTION: "t"}, after=after) for after in values]


@given(st.lists(st.tuples(rows, st.none() | rows, rows), min_size=1, max_size=3))
def test_every_value_arrives_as_itself_or_its_text(changes):
    records = [Record(b"1", Operation.UPDATE, {"mine": "kept"}, *data) for data in changes]
    for sent, arrived in zip(records, through(records), strict=True):
        assert arrived.metadata == sent.metadata
        for part in ("key", "before", "after"):
            if (wanted := getattr(sent, part)) is not None:
                expect_rows([whole(getattr(arrived, part))], [whole(wanted)], part)


def whole(value):
    """In a Struct, a whole float is the same as an integer."""
    if isinstance(value, dict):
        return {name: whole(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(whole, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def test_types_and_the_order_of_fields_are_kept():
    row = {
        "z": 2**63 - 1,
        "float": 2.0,
        "decimal": Decimal("-1.10"),
        "bytes": b"\xff",
        "uuid": uuid4(),
        "times": {"date": date(1, 1, 1), "time": time(1)},
        "instant": datetime(1969, 1, 1, 0, 0, 0, 1, UTC),
        "list": [1, 1.5, None, "a", True],
        "items": [{"n": 1}, {"n": None}],
    }
    assert repr(through(afters(row))[0].after) == repr(row)


def test_a_null_keeps_the_last_type_of_its_field():
    schemas = MemorySchemas()
    on_the_wire(afters(*[{"n": 1}, {"n": None}] * 3), schemas)
    types = [json.loads(text)["fields"][0]["type"] for text in schemas.texts["context:t.payload"]]
    assert types == ["long", ["null", "long"]]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, {"with space": 1}),
        (None, {"a": "é" * (2**19 + 1)}),
        (None, {"a": [{"b": 1}, {"c": 1}]}),
        ({"id": 1}, {"id": 1, "v": 2}),
        (b"raw", {"id": 1}),
    ],
    ids=range(5),
)
def test_what_avro_or_go_cannot_take_travels_as_a_struct(before, after):
    (record,) = on_the_wire([Record(b"1", before=before, after=after)], MemorySchemas())
    assert (record.before, record.after, record.metadata) == (before, after, {})


def test_names_that_are_data_do_not_flood_the_service(caplog):
    schemas, sent = MemorySchemas(), [{f"n{number}": 1} for number in range(1100)]
    arrived = AvroReader(schemas).decode(on_the_wire(afters(*sent), schemas))[0]
    assert (list(arrived.afters), len(schemas.texts["context:t.payload"])) == (sent, 1000)
    assert caplog.text.count("1000 Avro schemas have been made") == 1


def test_collections_that_are_data_do_not_fill_the_memory():
    writer = AvroWriter(MemorySchemas(), Subjects())
    for number in range(1100):
        record = Record(b"1", metadata={COLLECTION: str(number)}, after={"no name": 1})
        writer.encode(Batch.of([record]))
    assert len(writer._inferences) <= 1001


def test_known_shapes_keep_their_types_through_an_outage():
    schemas = MemorySchemas()
    writer = AvroWriter(schemas, Subjects())
    known = Batch.of(afters({"data": b"\xff"}))
    before = writer.encode(known)
    schemas.is_open = False
    assert writer.encode(Batch.of(afters({"new": 1}))).afters == [{"new": 1}]
    assert writer.encode(known) == before


def test_a_bad_datum_is_the_fault_of_its_record_and_an_outage_is_not():
    schemas = MemorySchemas()
    records = list(on_the_wire(afters(*[{"n": 1}] * 3), schemas))
    records[0].after += b"?"
    records[1].metadata |= {"opencdc.payload.schema.version": "9"}
    batch, reasons = AvroReader(schemas).decode(Batch.of(records))
    assert (sorted(reasons), batch[2].after) == ([0, 1], {"n": 1})
    assert SCHEMA_KEYS.isdisjoint(batch[2].metadata)
    schemas.is_open = False
    with pytest.raises(Retry):
        AvroReader(schemas).decode(Batch.of(records))
    assert on_the_wire(afters({"n": 1}), schemas)[0].after == {"n": 1}


@pytest.mark.parametrize("number", ["0", "-1.5", "100", "1E-50"])
def test_the_padded_decimals_of_conduits_postgres(number):
    scaled = int(Decimal(number).scaleb(50)) * 10 ** (65_531 - 50)
    datum = AvroSchema('"bytes"').encode(scaled.to_bytes(28_000, signed=True))
    schema = {"type": "bytes", "logicalType": "decimal", "precision": 65_535, "scale": 65_531}
    assert str(decoder_for(json.dumps(schema).encode())(datum)) == number


def test_a_decimal_with_more_digits_than_its_schema_says_is_not_rounded():
    schema = {"type": "bytes", "logicalType": "decimal", "precision": 31, "scale": 10}
    datum = AvroSchema('"bytes"').encode((10**40 + 1).to_bytes(20))
    assert decoder_for(json.dumps(schema).encode())(datum) == Decimal(f"{10**40 + 1}E-10")


def test_a_go_duration_may_be_longer_than_a_day():
    field = {"name": "d", "type": {"type": "long", "logicalType": "time-micros"}}
    schema = json.dumps({"type": "record", "name": "record", "fields": [field]}).encode()
    assert decoder_for(schema)(AvroSchema('"long"').encode(10**11)) == {
        "d": timedelta(seconds=10**5)
    }
