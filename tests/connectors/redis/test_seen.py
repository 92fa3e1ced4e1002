"""The list of seen keys, without a server."""

import contextlib
import sqlite3
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace import Fatal
from headrace_redis.source import seen
from headrace_redis.source.seen import SeenKeys
from headrace_redis.source.values import Values

KEYS = [b"", b"\0", b"a", b"a\0", b"\xff"]
BATCHES = st.lists(
    st.dictionaries(st.sampled_from(KEYS), st.sampled_from([None, 1, -(2**63)]), min_size=1),
    max_size=6,
)


@settings(max_examples=40)
@given(BATCHES, st.integers(0, 6), st.sampled_from([0, 400, 10**9]))
def test_after_a_crash_only_acked_digests_count(batches, acked, merge_bytes):
    acked = min(acked, len(batches))
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(seen, "_MERGE_BYTES", merge_bytes)
        told = dict.fromkeys(KEYS)
        with contextlib.closing(SeenKeys(Path(folder))) as keys:
            list_id = keys.renew("origin")
            for number, batch in enumerate(batches):
                keys.acked = min(number, acked)
                keys.record(number, list(batch), list(batch.values()))
                told |= batch
                assert keys.digests(KEYS) == list(told.values())
        told |= {key: 0 for batch in batches[acked:] for key in batch}
        with contextlib.closing(SeenKeys(Path(folder))) as keys:
            assert not keys.resume(list_id, len(batches) + 1)
            assert keys.resume(list_id, acked)
            assert keys.digests(KEYS) == list(told.values())
            listed = [key for page in keys.pages(2) for key in page]
            assert listed == [key for key in KEYS if told[key] is not None]


def test_a_fresh_start_keeps_the_keys_of_the_same_origin(tmp_path):
    with contextlib.closing(SeenKeys(tmp_path)) as keys:
        first = keys.renew("origin")
        keys.record(0, [b"a"], [7])
        keys.renew("origin")
        assert keys.digests([b"a"]) == [0]
        assert not keys.resume(first, 0)
        keys.renew("another")
        assert keys.digests([b"a"]) == [None]


def test_stored_list(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "keys.db")) as db:
        db.executescript("""
            CREATE TABLE about (origin TEXT, id TEXT, next_batch INTEGER, era TEXT);
            CREATE TABLE journal (batch INTEGER, changes BLOB);
            CREATE TABLE keys (key BLOB PRIMARY KEY, digest INTEGER, batch INTEGER) WITHOUT ROWID;
            INSERT INTO about VALUES ('origin', 'id', 3, 'run_id:1');
            INSERT INTO keys VALUES (x'61', 5, 1);
            INSERT INTO journal VALUES (2, x'9291c401629106');
            PRAGMA user_version = 1;
        """)
        with contextlib.closing(SeenKeys(tmp_path)) as keys:
            assert keys.resume("id", 3)
            assert keys.digests([b"a", b"b"]) == [5, 6]
            assert keys.era == "run_id:1"
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(Fatal, match="later version"):
        SeenKeys(tmp_path)


def test_stored_digests():
    values = Values("hash", [b"a", b"b"], [["f", "v"], ["f", "\udcff"]], [-1, 5])
    assert values.digests() == [-1004170946084670064, 2978496130946959182]
    assert values.select([0]).digests() == values.digests()[:1]


def test_a_damaged_list_is_named(tmp_path):
    (tmp_path / "keys.db").write_text("not a database" * 100)
    with pytest.raises(Fatal, match=r"keys\.db cannot be used"):
        SeenKeys(tmp_path)
