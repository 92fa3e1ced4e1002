"""Each processor by itself. Results are compared as text, so that types and digits count."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from headrace import ConfigError, Operation
from headrace.record import READ_AT
from tests.support.processors import FILTERED, fates, record, step

A = ".Payload.After"
BIG = [2**53 + 1, 2**63 - 1, -(2**63), 10**30]
DELETE = Operation.DELETE
NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


def on(field, **more):
    return {"field": field, **more}


def to(kind):
    return "field.convert", on(f"{A}.n", type=kind)


def n(value):
    return record({"n": value})


def event(**payload):
    return json.dumps({"schema": {}, "payload": payload}).encode()


CHANGE = {"op": "u", "before": {"n": 1}, "after": {"n": BIG[0]}, "ts_ms": 5, "transaction": None}
SOURCE = {"db": "d", "at": {"lsn": BIG[1]}, READ_AT: "1", "opencdc.key.schema.version": "1"}
WRAPPED = {
    "position": "OQ==",
    "operation": "delete",
    "metadata": {"a": "b", READ_AT: "1"},
    "key": "aw==",
    "payload": {"before": {"n": BIG[0]}, "after": None},
}

CASES = [
    ("json.decode", on(A), record(json.dumps({"n": BIG}).encode()), n(BIG)),
    ("json.decode", on(A), record(b'{"n":1.10}'), n(Decimal("1.10"))),
    ("json.decode", on(A), n(1), n(1)),
    ("json.decode", on(A), record(b""), record()),
    ("json.decode", on(A), record(), record()),
    ("json.decode", on(A), record(b"{"), f"{A} is not JSON"),
    ("json.decode", on(A), record(b"[" * 10**5), "nested too deeply"),
    ("json.decode", on(A), record(b"[1]"), "only raw or structured data, and not a list"),
    ("json.decode", on(f"{A}.n"), n("[1]"), n([1])),
    ("json.decode", on(f"{A}.n"), n(1), "is a number"),
    ("json.decode", on(f"{A}.other"), n(1), n(1)),
    ("json.decode", on(".payload.before"), record(before=b"{}"), record(before={})),
    ("parsejsonpayload", {}, record(b'{"n":1}', key=b"{}"), record({"n": 1}, key=b"{}")),
    ("parsejsonkey", {}, record(b"{}", key=b'{"n":1}'), record(b"{}", key={"n": 1})),
    ("json.encode", on(A), n(Decimal("1.10")), record(b'{"n":1.10}')),
    ("json.encode", on(f"{A}.n"), n({"a": BIG[0]}), n('{"a":9007199254740993}')),
    ("json.encode", on(f"{A}.n"), n(None), n(None)),
    ("base64.encode", on(".Key"), record(key=b"\xff"), record(key=b"/w==")),
    ("base64.encode", on(f"{A}.n"), n(True), n("dHJ1ZQ==")),
    ("base64.encode", on(A), n(1), "is structured data"),
    ("base64.decode", on(f"{A}.n"), n("aG\nk="), n("hi")),
    ("base64.decode", on(f"{A}.n"), n("/w=="), n(b"\xff")),
    ("base64.decode", on(f"{A}.n"), n("a!"), "is not base64"),
    ("base64.decode", on(".Metadata.a"), record(metadata={"a": "/w=="}), "holds only text"),
    ("field.set", on(f"{A}.n", value="{{ .Key.id }}"), record(key={"id": BIG[0]}),
     record({"n": "9007199254740993"}, key={"id": BIG[0]})),
    ("field.set", on(f'{A}.n["a.b"]', value="x"), n(None), n({"a.b": "x"})),
    ("field.set", on(f"{A}.n.a", value="x"), n(1), "looks for a field in a number"),
    ("field.set", on(f"{A}.n", value="x"), record(b"{}"), "as with json.decode"),
    ("field.set", on(f"{A}.n", value="{{ .Key.id }}"), n(1), "`.Key.id` is missing"),
    ("field.set", on(".Key", value="{{ .Payload.After }}"), record(b"\xff"),
     record(b"\xff", key=b"\xff")),
    ("field.set", on('.Metadata["a.b"]', value="x"), record(), record(metadata={"a.b": "x"})),
    ("field.set", on(".Operation", value="delete"), record(), record(operation=DELETE)),
    ("field.set", on(".Operation", value="{{ .Payload.After.n }}"), n("x"), "must be one of"),
    ("field.exclude", {"fields": f"{A}.n.a,{A}.b.c,.Key.x"}, n({"a": 1, "b": 2}), n({"b": 2})),
    ("field.exclude", {"fields": ".Metadata,.Payload,.Key"},
     record({}, before={}, key=b"k", metadata={"a": "b"}), record()),
    ("field.exclude", {"fields": ".Metadata.a"}, record(metadata={"a": "b"}), record()),
    ("field.rename", {"mapping": f"{A}.a:b, {A}.b:n"}, record({"a": None}), n(None)),
    ("field.rename", {"mapping": f"{A}.a:n,.Key.a:b"}, n(1), n(1)),
    ("field.rename", {"mapping": f"{A}.a:n"}, record({"a": 1, "n": 2}), '"n", which exists'),
    ("field.rename", {"mapping": ".Metadata.a:b"}, record(metadata={"a": "1"}),
     record(metadata={"b": "1"})),
    (*to("string"), n(Decimal("1.10")), n("1.10")),
    (*to("string"), n(None), n(None)),
    *((*to("int"), n(str(number)), n(number)) for number in BIG),
    (*to("int"), n(b"-007"), n(-7)),
    (*to("int"), n(True), n(1)),
    (*to("int"), n(1.5), "is not a whole number"),
    (*to("float"), n("1.5"), n(1.5)),
    (*to("float"), n(BIG[0]), "more digits than a double holds"),
    (*to("bool"), n("T"), n(True)),
    (*to("bool"), n(0), n(False)),
    (*to("bool"), n("maybe"), "neither true nor false"),
    (*to("time"), n("2027-01-01T12:00:00Z"), n(NOON)),
    (*to("time"), n(1798804800 * 10**9), n(NOON)),
    (*to("time"), n(1), "nanoseconds"),
    (*to("time"), n("2027-01-01T12:00:00"), "has no time zone"),
    ("filter", {}, n(1), FILTERED),
    ("builtin:error@latest", {}, n(1), "error processor triggered"),
    ("error", {"message": "bad {{ .Payload.After.n }}"}, n(1), "bad 1"),
    ("unwrap.debezium", {},
     record(event(**CHANGE, source=SOURCE), key=event(id=1), metadata={READ_AT: "7"}),
     record({"n": BIG[0]}, before={"n": 1}, key={"id": 1}, operation=Operation.UPDATE,
            metadata={READ_AT: "7", "debezium.ts_ms": "5", "db": "d", "at.lsn": str(BIG[1])})),
    ("unwrap.debezium", {}, record(event(op="c", after='{"a":1}', source={})), record(b'{"a":1}')),
    ("unwrap.debezium", {}, record(event(**CHANGE)), 'it has no "source"'),
    ("unwrap.debezium", {}, record(event(op="t", after=None, source={})), 'an "op" that'),
    ("unwrap.debezium", {}, record(key=event(id=1), operation=DELETE),
     record(key={"id": 1}, operation=DELETE)),
    ("unwrap.kafkaconnect", {}, record(event(n=1), key=b'{"payload":7}'),
     record({"n": 1}, key=b"7")),
    ("unwrap.kafkaconnect", {}, n(1), 'no object called "payload"'),
    ("unwrap.kafkaconnect", {}, record(), "is null"),
    ("unwrap.opencdc", on(f"{A}.n"), record({"n": WRAPPED}, metadata={READ_AT: "7", "x": "y"}),
     record(before={"n": BIG[0]}, key=b"k", operation=DELETE, metadata={READ_AT: "7", "a": "b"})),
    ("unwrap.opencdc", {}, record(b"{}"), "not an OpenCDC record"),
]  # fmt: skip


@pytest.mark.parametrize(("plugin", "settings", "given", "expected"), CASES)
def test_one_record(plugin, settings, given, expected):
    before = repr(given)
    (fate,) = fates(step(plugin, **settings), [given])
    if isinstance(expected, str):
        assert isinstance(fate, str) and expected in fate
    else:
        assert repr(fate) == repr(expected)
    assert repr(given) == before


def test_a_condition_picks_records_and_one_that_fails_rejects_only_its_own():
    marking = step("field.set", "{{ .Payload.After.n }}\n", field=f"{A}.n", value="x")
    results = fates(marking, [n(False), n("maybe"), n(True), record({}), n(0), n("T")])
    assert results[::2] == [n(False), n("x"), n(0)] and results[5] == n("x")
    assert results[1] == "the condition printed neither true nor false"
    assert results[3].startswith("condition:") and "is missing" in results[3]


@pytest.mark.parametrize(
    ("plugin", "settings", "problem"),
    [
        ("json.decode", {}, '"field": is required'),
        ("json.decode", on(".Payload"), "must start with one of .Key"),
        ("json.decode", on(".Metadata.a"), "must start with one of .Key"),
        ("json.decode", on("Key"), "is not a reference"),
        ("field.set", on(".Position", value="x"), "must start with"),
        ("field.set", on(".Metadata.a.b", value="x"), "must name one item"),
        ("field.set", on('.Metadata["opencdc.key.schema.version"]', value="1"), "how a record"),
        ("field.set", on(".Operation", value="upsert"), "must be one of create"),
        ("field.set", on(A, value="{{ now }}"), "not a supported template"),
        ("field.exclude", {"fields": ".Operation"}, "must start with"),
        ("field.rename", {"mapping": ".Key:id"}, "renames a part"),
        ("field.rename", {"mapping": ".Key.id"}, "is not a pair"),
        ("field.convert", on(".Key", type="int"), "must name a field in .Key"),
        ("filter", {"sdk.schema.decode.enabled": "false"}, "is not known"),
        ("avro.decode", {}, '"schemaRegistry.url": is required'),
        ("avro.encode", {"schema.strategy": "autoRegister"}, 'autoRegister.subject": is needed'),
        ("custom.python", {"function": "missing.py:f"}, "FileNotFoundError"),
        ("custom.python", {"function": "json:nothing"}, "no attribute 'nothing'"),
        ("custom.python", {"function": "copy:copy", "args.a": "1"}, "keyword argument 'a'"),
    ],
)
def test_bad_settings(plugin, settings, problem):
    with pytest.raises(ConfigError) as raised:
        step(plugin, **settings)
    assert problem in str(raised.value)
