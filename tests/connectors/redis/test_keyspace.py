import shutil
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.client import PluginError
from headrace.component import Context
from headrace.record import ERROR, IMAGE
from headrace_redis.config import RedisSourceConfig
from headrace_redis.source.keyspace import KeyspaceReader
from headrace_redis.source.patterns import compile_pattern, literal_prefix

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("redis")]


def changes(source, count):
    return {record.key: (str(record.operation), record.after) for record in source.read(count)}


def fill(db):
    db.set(b"string\xff", b"\0\xff")
    db.set("empty", "")
    db.hset("hash", mapping={"text": "é", "bytes": b"\xff"})
    db.rpush("list", "b", "a", b"\xff")
    db.sadd("set", "b", "a")
    db.zadd("zset", {"a": 0.1, "b": float("inf")})
    db.xadd("stream", {"f": "v"}, id="1-1")
    return {
        b"string\xff": b"\0\xff",
        b"empty": b"",
        b"hash": {"text": "é", "bytes": b"\xff"},
        b"list": {"members": ["b", "a", b"\xff"]},
        b"set": {"members": ["a", "b"]},
        b"zset": {
            "members": [{"member": "a", "score": 0.1}, {"member": "b", "score": float("inf")}]
        },
        b"stream": {"entries": [{"id": "1-1", "fields": {"f": "v"}}]},
    }


def test_every_type_in_the_snapshot_and_as_a_change(site):
    wanted = fill(site.db)
    rights = "~* +@read +@connection +subscribe +info &__redis__:invalidate"
    site.db.execute_command(f"ACL SETUSER reader on >its-password {rights}")
    source = site.source("keys", redis__username="reader", redis__password="its-password")
    assert changes(source, 7) == {key: ("snapshot", value) for key, value in wanted.items()}
    site.db.delete(*wanted)
    assert changes(source, 7) == dict.fromkeys(wanted, ("delete", None))
    fill(site.db)
    assert changes(source, 7) == {key: ("create", value) for key, value in wanted.items()}
    site.db.hdel("hash", "bytes")
    (record,) = source.read(1)
    assert (str(record.operation), record.after) == ("update", {"text": "é"})
    assert (record.metadata[IMAGE], record.metadata["redis.type"]) == ("full", "hash")
    site.db.rename("list", "moved")
    assert [(str(r.operation), r.key) for r in source.read(2)] == [
        ("delete", b"list"),
        ("create", b"moved"),
    ]
    site.db.pexpireat("set", 4 * 10**12)
    assert source.read(1)[0].metadata["redis.expiresAt"] == str(4 * 10**12)
    site.db.pexpireat("set", site.db.time()[0] * 1000 + site.db.time()[1] // 1000 + 20)
    while (record := source.read(1)[0]).after:
        assert record.key == b"set"
    assert (str(record.operation), record.key) == ("delete", b"set")


def test_only_matching_keys_of_its_database_count_and_a_swap_is_noticed(site):
    other = site.enter_context(site.server.connect(db=1))
    site.db.mset({"user:1:name": "a", "user:1:mail": "b"})
    source = site.source("keys", key="user:*:name", collection="users")
    assert [(r.key, r.collection) for r in source.read(1)] == [(b"user:1:name", "users")]
    other.mset({"user:1:name": "other", "user:3:name": "other"})
    site.db.mset({"user:2:mail": "c", "user:2:name": "d"})
    assert changes(source, 1) == {b"user:2:name": ("create", b"d")}
    site.db.swapdb(0, 1)
    assert changes(source, 3) == {
        b"user:1:name": ("update", b"other"),
        b"user:2:name": ("delete", None),
        b"user:3:name": ("create", b"other"),
    }


@pytest.mark.parametrize("packed", [True, False])
def test_a_restart_brings_just_what_was_missed(site, packed):
    site.db.mset({"same": 1, "changed": 1, "deleted": 1})
    source = site.source("keys", packed=packed)
    source.read(3)
    site.db.set("last", 1)
    source.read(1)
    position = source.stop()
    site.db.mset({"changed": 2, "new": 1})
    site.db.delete("deleted")
    resumed = site.source("keys", position, packed=packed)
    found = changes(resumed, 3)
    assert found.pop(b"deleted") == ("delete", None)
    assert {key: after for key, (_, after) in found.items()} == {b"changed": b"2", b"new": b"1"}
    assert not resumed.read_for(0.2)


def test_what_was_sent_and_not_acked_is_put_right(site):
    site.db.mset({"reverted": 1, "deleted": 1})
    source = site.source("keys")
    position = source.read(2)[-1].position
    source.ack_through(position)
    site.db.mset({"reverted": 2, "fleeting": 1})
    site.db.delete("deleted")
    source.read(3)  # any of them may have reached the destination
    source.kill()
    site.db.set("reverted", 1)
    site.db.delete("fleeting")
    for _ in range(2):
        resumed = site.source("keys", position)
        found = {key: after for key, (_, after) in changes(resumed, 3).items()}
        assert found == {b"reverted": b"1", b"fleeting": None, b"deleted": None}
        resumed.kill()


def test_a_lost_subscription_is_made_up_for(site):
    site.db.mset({"a": 1, "b": 1})
    source = site.source("keys")
    source.ack_through(source.read(2)[-1].position)
    with site.db.pipeline() as pipeline:
        pipeline.client_kill_filter(_type="pubsub").delete("a").set("b", 2).execute()
    found = {key: after for key, (_, after) in changes(source, 2).items()}
    assert found == {b"a": None, b"b": b"2"}


def empty_by_restart(site):
    site.server.kill()
    shutil.rmtree(site.server.folder / "appendonlydir")
    site.server.start()


@pytest.mark.parametrize(
    ("empty", "is_running"),
    [
        (lambda site: site.db.flushall(), True),
        (lambda site: site.db.flushdb() and site.db.config_resetstat(), False),
        (lambda site: site.db.swapdb(0, 1), True),
        (empty_by_restart, True),
    ],
    ids=["flush", "flush while stopped", "swap", "restart"],
)
def test_an_emptied_database_stops_the_pipeline_and_deletes_nothing(site, empty, is_running):
    site.db.mset({"a": 1, "b": 1, "c": 1})
    source = site.source("keys")
    position = source.read(3)[-1].position
    source.ack_through(position)
    if not is_running:
        source.kill()
    empty(site)
    db = site.enter_context(site.server.connect())
    db.set("a", 1)  # an application fills its cache again
    for is_first in (True, False):
        stopping = source if is_first and is_running else site.source("keys", position)
        with pytest.raises(PluginError, match=r"of 3 keys are gone.*ignoreTerminate"):
            stopping.read(1)
    source = site.source("keys", position, ignoreTerminate="true")
    assert [(record.key, record.after) for record in source.read(1)] == [(b"a", b"1")]
    position = source.stop()
    db.set("d", 1)
    assert list(changes(site.source("keys", position), 1)) == [b"d"]


def test_a_flush_during_a_scan_deletes_nothing(site):
    site.db.mset(dict.fromkeys(range(100), 1))
    config = RedisSourceConfig.parse(site.settings("keys"))
    context = Context("id", site.folder / "state")
    source = SimpleNamespace(config=config, context=context, limit=10, timeout=0.1)
    reader = KeyspaceReader(source)
    site.callback(reader.disconnect)
    reader.connect()
    events = filter(None, reader.stream(reader.begin("NEWEST")))
    assert len(next(events)) == 10
    site.db.flushdb()
    assert next(events).what.startswith("10 of 10 keys are gone")


def test_a_flush_of_another_database_and_a_restart_with_the_data_stop_nothing(site):
    site.db.mset({"a": 1, "b": 1, "c": 1})
    source = site.source("keys")
    source.read(3)
    site.enter_context(site.server.connect(db=1)).flushdb()
    site.db.delete("a")
    assert changes(source, 1) == {b"a": ("delete", None)}
    position = source.stop()
    site.server.restart()
    site.enter_context(site.server.connect()).delete("b")
    assert changes(site.source("keys", position), 1) == {b"b": ("delete", None)}


def test_a_user_who_cannot_see_flushes_is_refused(site):
    site.db.execute_command("ACL SETUSER blind on >its-password ~* &* +@all -info")
    with pytest.raises(PluginError, match="needs INFO"):
        site.source("keys", redis__username="blind", redis__password="its-password")


def test_a_lost_list_of_keys_stops_the_pipeline(site):
    site.db.set("a", 1)
    source = site.source("keys")
    source.read(1)
    position = source.stop()
    shutil.rmtree(site.folder / "state")
    with pytest.raises(PluginError, match="list of seen keys"):
        site.source("keys", position).read(1)
    assert changes(site.source("keys", position, onResumeFail="SKIP"), 1) == {
        b"a": ("snapshot", b"1")
    }


def test_keys_that_no_record_can_hold(site):
    site.db.hset("bad", b"\xff", "v")
    site.db.mset({"huge": "x" * 10_000, "ok": 1})
    source = site.source("keys", onRecordFail="DLQ", sdk__record__maxBytes=5000)
    bad, huge, good = source.read(3)
    assert '"bad" has a field whose name' in bad.metadata[ERROR]
    assert bad.after == b"*2\r\n$1\r\n\xff\r\n$1\r\nv\r\n"
    assert "sdk.record.maxBytes" in huge.metadata[ERROR]
    assert good.key == b"ok"


def test_patterns_match_as_the_servers_do(site):
    signs = "ab-]^\\*\n"
    keys = [(a + b + c).encode() for a in signs for b in ("", *signs) for c in ("", "a", "]")]
    site.db.mset(dict.fromkeys(keys, 1))

    @settings(max_examples=600)
    @given(st.text("ab*?[]^-\\", min_size=1, max_size=7).map(str.encode))
    def check(pattern):
        wanted = set(site.db.keys(pattern))
        assert set(filter(compile_pattern(pattern).fullmatch, keys)) == wanted
        assert all(key.startswith(literal_prefix(pattern)) for key in wanted)

    check()
