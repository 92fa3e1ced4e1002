import time
from datetime import datetime, timedelta
from typing import ClassVar

import pytest

from headrace import ConfigError, Operation
from headrace.client import PluginError
from headrace.record import CREATED_AT
from headrace.testing import Replay, RunningSource, SourceDriver, checks_for, eventually
from headrace.values import from_json
from headrace.wire.pb.headrace.v1.extensions_pb2 import SOURCE_STATE_ENDED
from headrace_generator.config import GeneratorConfig
from headrace_generator.records import BLOCK, Maker
from tests.support.plugins import as_text, builtin

TYPES = {
    "int": int,
    "string": str,
    "time": datetime,
    "bool": bool,
    "duration": timedelta,
    "float": float,
}
ALL_TYPES = {"format.type": "structured"} | {f"format.options.{name}": name for name in TYPES}


class Driver(SourceDriver):
    """Putting rows raises the count, and what is expected is what the seed gives in process."""

    command = builtin("generator")
    replay = Replay.SEEKS
    follows = False
    settings: ClassVar = ALL_TYPES

    def put(self, rows):
        start = int(self.settings.get("recordCount", 0))
        stop = start + len(rows)
        self.settings = {**ALL_TYPES, "recordCount": str(stop)}
        maker = Maker(GeneratorConfig.parse(self.settings))
        return [row for index in range(stop // BLOCK + 1) for row in maker.block(index).afters][
            start:stop
        ]


@pytest.mark.parametrize("check", checks_for(Driver), ids=str)
def test_conformance(check):
    check.run(Driver())


def generate(count, settings, position=None):
    with RunningSource(Driver.command, as_text(settings)) as source:
        return source.start(position).read(count)


def test_fields_have_their_types_and_the_source_ends_after_its_count():
    with RunningSource(Driver.command, ALL_TYPES | {"recordCount": "3"}) as source:
        source.start()
        eventually(lambda: source.receive(1) and source.state == SOURCE_STATE_ENDED)
        records = source.read_for(0)
    assert [{name: type(value) for name, value in r.after.items()} for r in records] == [TYPES] * 3
    assert abs(int(records[0].metadata[CREATED_AT]) - time.time_ns()) < 60e9


def test_the_seed_decides_the_records():
    one, same, other = ([r.after for r in generate(5, ALL_TYPES | {"seed": s})] for s in (1, 1, 2))
    assert one == same != other


def test_updates_and_deletes_refer_to_live_rows_also_after_a_resume():
    settings = {
        "collections.a.format.type": "raw",
        "collections.a.format.options.n": "int",
        "collections.a.operations": "create,update,delete",
        "collections.b.format.type": "structured",
        "collections.b.format.options.s": "string",
        "collections.b.operations": "snapshot,update",
    }
    records = generate(1500, settings)
    records += generate(1500, settings, records[-1].position)
    rows = {}
    for record in records:
        assert rows.pop((record.collection, record.key), None) == record.before
        assert (record.before is None) == (
            record.operation in (Operation.CREATE, Operation.SNAPSHOT)
        )
        if record.after:
            rows[record.collection, record.key] = record.after
    assert {record.operation for record in records} == set(Operation)
    assert all(set(from_json(row)) == {"n"} for (name, _), row in rows.items() if name == "a")


def test_a_file_is_every_payload(tmp_path):
    (tmp_path / "payload").write_bytes(b"\xff\n")
    records = generate(2, {"format.type": "file", "format.options.path": tmp_path / "payload"})
    assert [record.after for record in records] == [b"\xff\n"] * 2


def test_ms_gives_a_rising_id_at_each_interval_and_goes_on_after_a_restart():
    records = generate(4, {"ms": 100})
    times = [int(record.metadata[CREATED_AT]) for record in records]
    assert times[-1] - times[0] > 0.25e9
    records += generate(1, {"ms": 100}, records[-1].position)
    assert [(r.key, r.after) for r in records] == [({"id": n}, {"id": n}) for n in range(1, 6)]


@pytest.mark.parametrize(
    "pace",
    [
        {"rate": 100},
        {"readTime": "10ms"},
        {"rate": 1000, "burst.generateTime": "1ms", "burst.sleepTime": "1s"},
    ],
)
def test_the_pace_is_kept(pace):
    with RunningSource(Driver.command, as_text(ALL_TYPES | pace)) as source:
        started = time.monotonic()
        count = len(source.start().read_for(0.5))
        assert count <= 100 * (time.monotonic() - started) + 55


def test_a_position_of_something_else_is_refused():
    with pytest.raises(PluginError, match="not a generator's"):
        generate(1, ALL_TYPES, b"f1:0")


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({}, "format.type"),
        ({"format.type": "raw"}, "format.options.*"),
        ({"format.type": "file"}, "format.options.path"),
        ({"format.type": "raw", "format.options.a": "list"}, "format.options.a"),
        ({"collections.a.operations": "create"}, "collections.a.format.type"),
        (ALL_TYPES | {"ms": "5"}, "ms"),
        (ALL_TYPES | {"rate": "5", "readTime": "1s"}, "rate"),
    ],
)
def test_bad_settings(settings, name):
    with pytest.raises(ConfigError) as raised:
        GeneratorConfig.parse(settings)
    assert list(raised.value.problems) == [name]
