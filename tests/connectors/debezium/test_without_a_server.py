import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headrace import ConfigError
from headrace_debezium import offsets
from headrace_debezium.config import DebeziumConfig
from headrace_debezium.endings import renamed_tables
from headrace_debezium.history import History
from headrace_debezium.properties import properties

MYSQL = {"connector.class": "io.debezium.connector.mysql.MySqlConnector"}


def test_settings_pass_through_in_every_spelling():
    spelled = {
        "database.hostname": "a",
        "debezium.database.port": "1",
        "manager.parameter.snapshot.mode": "no_data",
        "manager.parameter.onResumeFail": "SKIP",
        "transforms": "b",
        "skipped.operations": "d",
    }
    config = DebeziumConfig.parse(MYSQL | spelled)
    told = properties(config, "shop:in")
    assert (told["database.hostname"], told["database.port"]) == ("a", "1")
    assert (told["transforms"], told["skipped.operations"]) == ("b", "d")
    assert (config.on_resume_fail, config.takes_snapshot) == ("SKIP", False)
    assert "io.debezium:debezium-connector-mysql" in config.libraries.artifacts


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("offset.storage.file.filename", "x", "position"),
        ("value.converter", "x", "sdk.record.format"),
        ("errors.max.retries", "3", "backoffSteps"),
        ("heartbeat.interval.ms", "0", "more than 0"),
        ("resumeReset", "OLDEST", "snapshot.mode"),
        ("tombstones.on.delete", "TRUE", "one record"),
        ("connector.class", "io.debezium.connector.mongodb.MongoDbConnector", '"mongo"'),
        ("connector.class", "mysql", "full name"),
        ("onResumeFial", "SKIP", "onResumeFail"),
    ],
)
def test_refusals(name, text, advice):
    with pytest.raises(ConfigError) as error:
        DebeziumConfig.parse(MYSQL | {name: text})
    assert advice in error.value.problems[name]


@given(st.lists(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 2**63)), min_size=1)))
def test_a_token_has_the_latest_offset_of_every_partition(batches):
    token, latest = offsets.NO_OFFSETS, {}
    for batch in batches:
        partitions = [b'{"p":"%b"}' % name.encode() for name, _ in batch]
        tokens = offsets.Offsets(token).follow(partitions, [b'{"n":%d}' % n for _, n in batch])
        for (name, number), token in zip(batch, tokens, strict=True):
            latest[name] = number
            assert {p["p"]: offset["n"] for p, offset in json.loads(token)} == latest


@given(st.lists(st.integers(1, 3), min_size=1), st.booleans())
def test_no_token_skips_an_event_that_follows_it(sizes, last_is_unfinished):
    changes = [change for change, size in enumerate(sizes, 1) for _ in range(size)]
    safe = offsets.without_ties([b"%d" % change for change in changes], b"0", last_is_unfinished)
    following = [*changes[1:], changes[-1] + (not last_is_unfinished)]
    assert [int(token) + 1 for token in safe] == following


@pytest.mark.parametrize(
    ("statement", "names"),
    [
        ("RENAME TABLE a TO b, `x.y` . `c``d` TO t", [["a"], ["b"], ["x.y", "c`d"], ["t"]]),
        ("alter ignore table d.old add n int, rename to t", [["d", "old"], ["t"]]),
        ("ALTER TABLE `T` RENAME COLUMN a TO b", []),
        ("CREATE TABLE t (`rename` int)", []),
    ],
)
def test_renames(statement, names):
    assert list(renamed_tables(statement, "t")) == names


def test_stored_token_and_history_1(tmp_path):
    token = b'[[{"server":"headrace"},{"file":"bin.000001","pos":1013}]]'
    assert offsets.parse(token) == [({"server": "headrace"}, {"file": "bin.000001", "pos": 1013})]
    line = '{"source":{"server":"headrace"},"position":{"pos":4},"ts_ms":1,"ddl":"DROP TABLE t"}\n'
    (tmp_path / "schema-history-1.jsonl").write_text(line)
    History(tmp_path).mend(token)
    path = History(tmp_path).properties["schema.history.internal.file.filename"]
    assert Path(path).read_text() == line
