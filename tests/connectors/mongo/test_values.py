from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import bson
import pytest
from bson import Binary, DatetimeMS, Decimal128, Int64, MaxKey, ObjectId, Regex, Timestamp
from hypothesis import given
from hypothesis import strategies as st

from headrace import Batch, Operation, Rows
from headrace.formats import opencdc
from headrace.testing.schemas import MemorySchemas
from headrace.wire import run
from headrace.wire.avro import AvroReader, AvroWriter, Subjects
from headrace_mongo.config import MongoDestinationConfig
from headrace_mongo.destination.writes import Planner
from headrace_mongo.source import tokens
from headrace_mongo.source.records import Documents
from headrace_mongo.values.decimals import from_decimal128, to_decimal128
from headrace_mongo.values.natural import naturalize
from headrace_mongo.values.raw import Broken, decode_all, encode, identity, salvage
from headrace_mongo.values.typed import Typer
from tests.support.mongo import awkward_documents, document, element, not_utf8, string

OID = "65f0c0ffee0123456789abcd"

int64s = st.integers(-(2**63), 2**63 - 1)
decimals = st.builds(
    "{}{}E{}".format,
    st.sampled_from(["", "-"]),
    st.integers(0, 10**34 - 1),
    st.integers(-9, 9) | st.integers(-6176, 6111),
).map(Decimal)
scalars = st.one_of(
    st.sampled_from([None, True, OID]),
    st.text(max_size=5),
    int64s,
    int64s.map(Int64),
    int64s.map(DatetimeMS),
    st.datetimes(),
    st.floats(allow_nan=False),
    decimals.map(Decimal128),
    st.binary(min_size=12, max_size=12).map(ObjectId),
    st.builds(Binary, st.binary(max_size=5), st.sampled_from([0, 1, 2, 5, 128, 255])),
    st.uuids().map(Binary.from_uuid),
)
names = st.sampled_from(["b", "a", "", "$ref", "$id", "a.b", '"', "é"])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner), max_leaves=6
)
documents = st.fixed_dictionaries({"_id": scalars, "z": values}, optional={"a": values})


def through_avro(batch):
    schemas = MemorySchemas()
    form = run.Form(False, AvroWriter(schemas, Subjects()).encode)
    return AvroReader(schemas).decode(run.read_records([form.records(batch)]))[0]


WAYS = {
    "avro": through_avro,
    "packed": lambda batch: run.read_records([run.Form(is_packed=True).records(batch)]),
    "plain": lambda batch: run.read_records([run.Form(is_packed=False).records(batch)]),
    "json": lambda batch: Batch.of(
        list(map(opencdc.decode, opencdc.encode_lines(batch).split(b"\n")[:-1]))
    ),
}


def there_and_back(originals, way):
    count = len(originals)
    columns = ([own] * count for own in (b"p", Operation.CREATE, "t", None, None))
    batch = WAYS[way](Documents(*columns, decode_all(b"".join(originals))).to_batch())
    reasons = {}
    writes = Planner(MongoDestinationConfig.parse({"database": "d"})).plan(batch, reasons)
    assert not reasons
    return [encode(write.fields) for write in writes]


@pytest.mark.parametrize("way", WAYS)
@given(st.lists(documents, min_size=1, max_size=4))
def test_any_documents_come_back_byte_for_byte(way, originals):
    originals = list(map(bson.encode, originals))
    assert there_and_back(originals, way) == originals


@pytest.mark.parametrize("way", WAYS)
def test_awkward_documents_come_back_together_and_alone(way):
    originals = awkward_documents()
    assert there_and_back(originals, way) == originals
    assert [there_and_back([own], way)[0] for own in originals] == originals


@pytest.mark.parametrize("way", WAYS)
def test_documents_that_differ_only_in_their_order_keep_it(way):
    inner = {"a": 1, "b": 2}, {"b": 2, "a": 1}
    originals = [bson.encode({"_id": n, "in": own}) for n, own in enumerate(inner)]
    assert there_and_back(originals, way) == originals


def test_an_id_as_avro_agrees_with_its_payload_as_a_struct():
    ids = Int64(2**60), b"id", datetime(2027, 1, 2), {"z": Decimal128("1.10"), "a": [b"", 1.0]}
    originals = [bson.encode({"_id": own, "no Avro name": 1}) for own in ids]
    assert there_and_back(originals, "avro") == originals


@given(decimals)
def test_decimals_agree_with_the_driver(number):
    assert to_decimal128(number).bid == Decimal128(number).bid
    assert from_decimal128(Decimal128(number)).as_tuple() == number.as_tuple()


@pytest.mark.parametrize(
    ("value", "natural"),
    [
        (ObjectId(OID), OID),
        (Int64(1), 1),
        (Decimal128("1.10"), Decimal("1.10")),
        (datetime(2027, 1, 2), datetime(2027, 1, 2, tzinfo=UTC)),
        (DatetimeMS(2**50), 2**50),
        (Binary(bytes(16), 4), UUID(int=0)),
        (Binary(b"x", 128), b"x"),
        (Regex("a", "mi"), "/a/im"),
        (Timestamp(1, 2), {"t": 1, "i": 2}),
        (MaxKey(), "MaxKey"),
    ],
)
def test_natural_forms(value, natural):
    assert repr(naturalize([{"v": value}])[0][0]) == repr({"v": natural})


def test_like_documents_are_rows_with_one_hint_despite_nulls():
    rows, hint = naturalize([{"_id": ObjectId(), "n": 1.0}, {"_id": ObjectId(), "n": None}])
    assert (type(rows), hint) == (Rows, '{"_id":"o","n":"d"}')


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        ("masked", "o"),
        (OID.upper(), "o"),
        ("5", "l"),
        (1.5, "l"),
        (True, "d"),
        ("1.5", "d"),
        (2**53 + 1, "d"),
        (1.25, "m-1"),
        ("2027-01-02T03:04:05.000006Z", "t"),
        ({"t": 1, "i": 2, "more": 3}, "ts"),
        ("text", "v"),
        (b"\x01", "x15"),
        (7, "js"),
        ([1], {"a": "l"}),
        ({"a": 1}, ["l"]),
        ([1, 2, 3], ["l", "d"]),
        (1, "unknown"),
    ],
)
def test_a_hint_that_no_longer_fits_is_ignored(value, hint):
    assert repr(Typer("exact").value(value, hint)) == repr(value)


def test_fields_that_a_processor_added_follow_the_hinted_ones():
    typed = Typer("exact").document({"a": 1, "new": 2, "z": 3}, {"z": "d", "gone": "o", "a": 0})
    assert repr(typed) == "{'z': 3.0, 'a': 1, 'new': 2}"


WHOLE, FINE = datetime(2027, 1, 2, tzinfo=UTC), datetime(2027, 1, 2, 0, 0, 0, 1001, UTC)


@pytest.mark.parametrize(
    ("timestamps", "value", "stored"),
    [
        ("exact", 2**63, Decimal128(str(2**63))),
        ("exact", 10**34, str(10**34)),
        ("exact", Decimal("0." + "1" * 35), "0." + "1" * 35),
        ("exact", UUID(int=1), Binary.from_uuid(UUID(int=1))),
        ("exact", time(1, 2), "01:02:00"),
        ("exact", WHOLE, WHOLE),
        ("exact", FINE, "2027-01-02T00:00:00.001001Z"),
        ("exact", WHOLE.replace(tzinfo=None), "2027-01-02T00:00:00"),
        ("exact", WHOLE.astimezone(timezone(timedelta(hours=1))), "2027-01-02T01:00:00+01:00"),
        ("exact", date(2027, 1, 2), "2027-01-02"),
        ("date", FINE, FINE),
        ("date", date(2027, 1, 2), WHOLE),
        ("text", WHOLE, "2027-01-02T00:00:00Z"),
    ],
)
def test_values_of_other_systems(timestamps, value, stored):
    assert Typer(timestamps).value(value, None) == stored


def test_a_document_that_cannot_be_read_is_broken_alone():
    twice = document(element(2, b"a", string(b"1")), element(2, b"a", string(b"2")))
    bad, good, doubled = decode_all(not_utf8(7) + bson.encode({"_id": 8}) + twice)
    assert bad == Broken(3, not_utf8(7), "it has text that is not UTF-8")
    assert (salvage(bad)["_id"], good) == (7, {"_id": 8})
    assert doubled.reason == 'it has the field "a" twice'


def test_identities_are_the_servers():
    assert len(set(map(identity, [1, 1.0, Int64(1), Decimal128("1.00")]))) == 1
    assert len(set(map(identity, [float("nan"), float("nan"), Decimal128("NaN")]))) == 1
    apart = [1, True, "1", b"1", [1], None, OID, ObjectId(OID), {"a": 1, "b": 2}, {"b": 2, "a": 1}]
    assert len(set(map(identity, apart))) == len(apart)


@given(st.binary(min_size=12), st.binary(max_size=300))
def test_resume_tokens_come_back(data, bits):
    token = {"_data": (data + b"\4").hex().upper()} | ({"_typeBits": bits} if bits else {})
    assert tokens.stream_options(tokens.of_resume_token(token)) == {"startAfter": token}
