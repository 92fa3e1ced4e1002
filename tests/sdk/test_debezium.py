from decimal import Decimal

import pytest

from headrace import Batch, ConfigError, DestinationConfig, Operation, Record
from headrace.record import READ_AT
from headrace.values import from_json


def spell(record, options=""):
    settings = {"sdk.record.format": "debezium/json", "sdk.record.format.options": options}
    (line,) = DestinationConfig.parse(settings).record_format.encode(Batch.of([record]))
    return from_json(line)


def test_a_delete_with_its_schema():
    row = {"id": 2**53 + 1, "price": Decimal("1.10"), "tags": [None, True], "note": None}
    metadata = {READ_AT: "1700000000123456789"}
    event = spell(Record(b"1", Operation.DELETE, metadata, before=row), "debezium.schema.name=s")
    assert event["payload"] == {
        "before": row,
        "after": None,
        "source": metadata,
        "op": "d",
        "ts_ms": 1700000000123,
        "transaction": None,
    }
    fields = {field["field"]: field for field in event["schema"]["fields"]}
    assert (event["schema"]["name"], list(fields)) == ("s", list(event["payload"]))
    assert fields["after"]["fields"] == fields["before"]["fields"]
    id_, price, tags, note = fields["before"]["fields"]
    assert (id_["type"], tags["items"]["type"], note["type"]) == ("int64", "boolean", "string")
    assert price["parameters"] == {"scale": "2"}


@pytest.mark.parametrize(
    ("data", "options", "after"),
    [
        (b'{"a":1}', "", {"a": 1}),
        (b"\xff", "", {"opencdc.rawData": "/w=="}),
        (b"[]", "debezium.rawData.key=raw", {"raw": "W10="}),
        (b"", "", None),
        ({"a": float("nan")}, "", {"a": "NaN"}),
    ],
)
def test_data_becomes_an_object(data, options, after):
    payload = spell(Record(b"1", Operation.SNAPSHOT, after=data), options)["payload"]
    assert (payload["after"], payload["op"], "ts_ms" in payload) == (after, "r", False)


def test_an_unknown_option_is_refused():
    with pytest.raises(ConfigError, match="takes only"):
        spell(Record(b"1"), "debezium.name=s")
