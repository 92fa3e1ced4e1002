"""Conduit's Go plugins in our host."""

import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from headrace import Batch, Record
from headrace.testing import RunningDestination, eventually
from headrace.testing.schemas import MemorySchemas
from headrace.values import from_json
from headrace.wire.avro import AvroWriter, Subjects
from tests.support.host import destination, pipeline, query, source
from tests.support.postgres import Database

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]


def test_file_to_file_resumes(workspace, go_plugins):
    go_plugins("file")
    lines = workspace.folder / "in"
    payload = {
        "sdk.record.format": "template",
        "sdk.record.format.options": '{{ printf "%s" .Payload.After }}',
    }
    workspace.write(
        pipeline(
            source("standalone:file", path=lines),
            destination("standalone:file", path="out", **payload),
        )
    )
    for run in range(2):
        with lines.open("a") as file:
            file.writelines(f"{run} {number}\n" for number in range(1000))
        workspace.run("--until-idle=1")
    assert (workspace.folder / "out").read_text() == lines.read_text()


def test_the_generators_avro_is_decoded(workspace, go_plugins):
    go_plugins("generator")
    kinds = ("int", "string", "time", "bool", "duration")
    fields = {"format.type": "structured", **{f"format.options.{kind}": kind for kind in kinds}}
    out = destination("builtin:file", path="out")
    workspace.write(pipeline(source("standalone:generator", recordCount=3, **fields), out))
    workspace.run("--until-idle=1")
    records = list(map(from_json, (workspace.folder / "out").read_text().splitlines()))
    assert len(records) == 3
    row = records[0]["payload"]["after"]
    assert (type(row["int"]), row["time"][-1], row["duration"][0]) == (int, "Z", "P")
    assert not [name for name in records[0]["metadata"] if "schema" in name]


def test_postgres_with_its_schemas_across_a_restart(workspace, go_plugins, postgres):
    go_plugins("postgres")
    with Database(postgres, workspace.folder) as db:
        db(
            "CREATE TABLE t (id bigint PRIMARY KEY, price numeric(10, 2));"
            "INSERT INTO t VALUES (1, 1.10)"
        )
        reader = source(
            "standalone:postgres", url=db.url, tables="t", **{"logrepl.slotName": db.slot}
        )
        workspace.write(pipeline(reader, destination("builtin:sqlite", path="db")))
        host = workspace.start()
        eventually(lambda: db.slot_has("active") and workspace.position())
        db("INSERT INTO t VALUES (2, 2.20)")
        eventually(lambda: b"last_lsn" in workspace.position())
        host.terminate()
        host.finish()
        db("INSERT INTO t VALUES (9007199254740993, 3)")
        workspace.run("--until-idle=2")
    rows = query(workspace.folder / "db", "SELECT * FROM t ORDER BY id")
    assert rows == [(1, "1.10"), (2, "2.20"), (2**53 + 1, "3.00")]


def test_a_go_destination_decodes_our_avro(workspace, go_plugins):
    go_plugins("file")
    (workspace.folder / "in").write_text('{"id":9007199254740993,"tags":["a",null]}\n')
    reader = source("builtin:file", path="in", format="jsonl", keyFields="id", follow=False)
    workspace.write(pipeline(reader, destination("standalone:file", path="out")))
    workspace.run()
    record = from_json((workspace.folder / "out").read_text())
    assert record["key"] == {"id": 2**53 + 1}
    assert record["payload"]["after"] == {"id": 2**53 + 1, "tags": ["a", None]}


AN_ID = "0f8fad5b-d9cb-469f-a165-70867728950e"
# Each value, and how Go's SDK then spells it as JSON.
LEAVES = [
    *[(value, value) for value in (None, None, True, 2**53 + 1, 1.5, "text")],
    (b"\xff", "/w=="),
    (Decimal("1.10"), "11/10"),
    (Decimal("-1.28"), "-32/25"),
    (Decimal("9" * 76), "9" * 76),
    (date(9999, 12, 31), "9999-12-31T00:00:00Z"),
    (time(23, 59, 59, 1), 86_399_000_001_000),
    (datetime(1, 1, 1, 0, 0, 0, 1, UTC), "0001-01-01T00:00:00.000001Z"),
    (UUID(AN_ID), AN_ID),
    (datetime(2027, 1, 2, tzinfo=UTC), "2027-01-02T00:00:00Z"),
    (datetime(2027, 1, 2), "2027-01-02T00:00:00"),
]


def random_value(chance, depth, kind=None):
    kind = kind or chance.choice([None, None, list, dict][: 2 + 2 * (depth < 3)])
    if kind is None:
        return chance.choice(LEAVES)
    inner = [random_value(chance, depth + 1) for _ in range(chance.randrange(kind is dict, 3))]
    sides = [[pair[side] for pair in inner] for side in (0, 1)]
    return [side if kind is list else dict(zip("ab", side, strict=False)) for side in sides]


def test_go_reads_every_shape_that_we_send_as_avro(workspace, go_plugins):
    go_plugins("file")
    chance, schemas, out = random.Random(0), MemorySchemas(), workspace.folder / "out"
    pairs = [random_value(chance, 0, dict) for _ in range(1500)]
    batch = AvroWriter(schemas, Subjects()).encode(
        Batch.of([Record(b"", after=row) for row, _ in pairs])
    )
    as_avro = [index for index, after in enumerate(batch.afters) if isinstance(after, bytes)]
    assert len(as_avro) > 800
    with RunningDestination(
        [str(workspace.folder / "plugins/file")], {"path": str(out)}, False
    ) as go:
        go.schemas.texts = schemas.texts
        go.start()
        refusals = [(pairs[i][0], why) for i in as_avro for why in go.write([batch[i]]) if why]
    assert refusals == []
    found = [from_json(line)["payload"]["after"] for line in out.read_text().splitlines()]
    assert [
        (pairs[i][1], row) for i, row in zip(as_avro, found, strict=True) if row != pairs[i][1]
    ] == []


def test_a_processor_sees_into_avro(workspace, go_plugins):
    go_plugins("generator", "file")
    fields = {"format.type": "structured", "format.options.n": "int", "format.options.gone": "int"}
    copy = pipeline(
        source("standalone:generator", recordCount=1, **fields),
        destination("standalone:file", path="out"),
    )
    step = {"id": "drop", "plugin": "field.exclude", "settings": {"fields": ".Payload.After.gone"}}
    workspace.write(copy | {"processors": [step]})
    workspace.run("--until-idle=1")
    after = from_json((workspace.folder / "out").read_text())["payload"]["after"]
    assert {name: type(value) for name, value in after.items()} == {"n": int}
