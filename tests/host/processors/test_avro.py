from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest

from headrace_host.errors import PipelineError
from tests.support.http import serving
from tests.support.processors import fates, record, step
from tests.support.registry import LOGIN, Registry

PRE_REGISTERED = {
    "schema.strategy": "preRegistered",
    "schema.preRegistered.subject": "s",
    "schema.preRegistered.version": 1,
}


@pytest.fixture
def registry():
    registry = Registry()
    with serving(registry) as url:
        registry.settings = {"schemaRegistry.url": url, **LOGIN}
        yield registry


def test_a_registered_schema(registry):
    registry.add("s", {"type": "record", "name": "R", "fields": [{"name": "n", "type": "long"}]})
    encode = step("avro.encode", **registry.settings, **PRE_REGISTERED)
    good, raw, bad = fates(encode, [record({"n": 1}), record(b'{"n":2}'), record({"n": 1.5})])
    assert (good.after, raw.after) == (b"\0\0\0\0\1\2", b"\0\0\0\0\1\4")
    assert 'has a field "n" that is not a whole number' in bad

    decode = step("avro.decode", **registry.settings)
    decoded, unknown, unframed = fates(decode, [good, record(b"\0\0\0\0\x09\2"), record(b"{}")])
    assert decoded.after == {"n": 1}
    assert "is not in the schema registry" in unknown and "does not start with" in unframed


def test_an_inferred_schema_keeps_types_and_digits(registry):
    row = {
        "at": datetime(2027, 1, 1, tzinfo=UTC),
        "big": 2**53 + 1,
        "day": date(2027, 1, 1),
        "id": UUID(int=1),
        "inner": {"items": [{"a": b"\xff"}, {"a": None}], "mixed": [1, "1", 1.5, True]},
        "local": datetime(2027, 1, 1),
        "price": Decimal("1.10"),
    }
    settings = {"schema.strategy": "autoRegister", "schema.autoRegister.subject": "s"}
    given = [record(row), record(dict.fromkeys(row))]
    encode = step("avro.encode", **registry.settings, **settings)
    *encoded, bad = fates(encode, [*given, record({"a-b": 1})])
    assert repr(fates(step("avro.decode", **registry.settings), encoded)) == repr(given)
    assert "not a name that Avro allows" in bad
    assert len(registry.schemas) == 1


@pytest.mark.parametrize(("outages", "fatal"), [(1, False), (0, True)])
def test_an_outage_or_a_missing_subject_rejects_nothing(registry, outages, fatal):
    registry.outages = outages
    with pytest.raises(PipelineError) as raised:
        fates(step("avro.encode", **registry.settings, **PRE_REGISTERED), [record({})])
    assert raised.value.fatal is fatal
