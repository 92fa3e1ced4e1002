"""Avro in Confluent's framing, against a real broker."""

import io
import json
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest

from headrace import Operation, Record
from headrace.client import PluginError
from headrace.record import ERROR
from tests.support.http import serving
from tests.support.kafka import messages, produce
from tests.support.registry import LOGIN, Registry

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]

MONEY = {
    "type": "fixed",
    "name": "Money",
    "size": 8,
    "logicalType": "decimal",
    "precision": 9,
    "scale": 2,
}
ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "id", "type": "long"},
        {"name": "total", "type": "Money"},
        {
            "name": "at",
            "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}],
            "default": None,
        },
    ],
}


@pytest.fixture
def registry():
    registry = Registry()
    with serving(registry) as url:
        registry.settings = {
            "schemaRegistry.url": url,
            **LOGIN,
            "key.format": "avro",
            "value.format": "avro",
        }
        yield registry


def test_avro_goes_out_and_comes_back(kafka, registry, source, destination):
    topic = kafka.new_topic()
    registry.add("money", MONEY)
    registry.add(f"{topic}-value", ORDER, [{"name": "Money", "subject": "money", "version": 1}])
    row = {"id": 2**63 - 1, "total": Decimal("1.10"), "at": datetime(2027, 1, 2, 3, 4, 5, 6, UTC)}
    writer = destination(
        topic, {**registry.settings, "sdk.record.format": "", "key.schema": '"string"'}
    )
    registry.outages = 1
    answers = writer.write(
        [
            Record(b"", key=b"k", after=row),
            Record(b"", key=b"k", after=row | {"id": 1.7}),
            Record(b"", key=b"k", after=row | {"extra": 1}),
            Record(b"", Operation.DELETE, key=b"k"),
        ]
    )
    assert answers == [
        "",
        'the value has a field "id" that is not a whole number',
        'the value has a field "extra" that its Avro schema lacks',
        "",
    ]
    first, _ = messages(kafka, topic)
    assert first.key() == b"\0\0\0\0\x03\x02k"
    inline = json.loads(json.dumps(ORDER).replace('"Money"', json.dumps(MONEY)))
    assert fastavro.schemaless_reader(io.BytesIO(first.value()[5:]), inline) == row

    whole = first.value()
    produce(kafka, topic, [b"plain", b"\0\x80\0\0\0", b"\0\0\0\0\x63", whole[:-2], whole + b"\0"])
    registry.outages = 2
    created, deleted, *bad = source(topic, registry.settings).read(7)
    assert (created.key, created.after, deleted.operation) == (b"k", row, Operation.DELETE)
    reasons = ("schema's id", "schema's id", "99, which is not in the", "not match", "is longer")
    for record, reason in zip(bad, reasons, strict=True):
        assert reason in record.metadata[ERROR]


def test_faults_of_the_registry_are_not_faults_of_a_record(kafka, registry, source, destination):
    topic = kafka.new_topic()
    with pytest.raises(PluginError, match="is not in the schema registry") as raised:
        destination(topic, {**registry.settings, "sdk.record.format": ""}).write(
            [Record(b"", after={})]
        )
    assert raised.value.fatal
    produce(kafka, topic, [b"\0\0\0\0\x01"])
    with pytest.raises(PluginError, match="Unauthorized") as raised:
        source(topic, {**registry.settings, "schemaRegistry.password": "wrong"}).read(1)
    assert raised.value.fatal
