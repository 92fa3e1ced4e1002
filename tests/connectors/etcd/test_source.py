import pytest

from headrace.cdc.place import Place
from headrace.client import PluginError
from headrace.testing import eventually
from headrace_etcd.source.records import last_whole_revision, token_after
from tests.connectors.etcd.namespace import changes, numbered
from tests.services.etcd import encoded

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("etcd")]

SMALL_REPLIES = {"maxReplyBytes": 4 * 2**20}


def test_a_snapshot_and_then_changes_with_what_they_replaced(space):
    binary = b"\0:\xff"
    space.write({b"": b"root", b"a": b"", binary: binary})
    space.etcd.write([(space.prefix[:-1], b"before"), (space.prefix[:-1] + b"0", b"beyond")])
    source = space.source(collection="flags")
    for change in ({b"a": b"1"}, {b"b": b"2", binary: None}):
        space.write(change)
    revision = space.etcd.revision()
    lease = space.etcd.call("lease/grant", TTL=600)["ID"]
    space.etcd.call("kv/put", key=encoded(space.prefix + b"lock"), lease=lease)
    space.etcd.call("lease/revoke", ID=lease)
    records = source.read(8)
    assert changes(records) == [
        ("snapshot", b"", None, b"root"),
        ("snapshot", binary, None, binary),
        ("snapshot", b"a", None, b""),
        ("update", b"a", b"", b"1"),
        ("create", b"b", None, b"2"),
        ("delete", binary, binary, None),
        ("create", b"lock", None, b""),
        ("delete", b"lock", b"", None),
    ]
    wanted = {"opencdc.collection": "flags", "headrace.image": "full", "etcd.version": "2"}
    assert records[3].metadata.items() >= (wanted | {"etcd.revision": str(revision - 1)}).items()
    assert [record.metadata.get("etcd.lease") for record in records[5:]] == [None, lease, None]


def test_without_a_namespace_every_key_is_read(space):
    source = space.source(namespace="", snapshot=False)
    space.etcd.write([(b"\0", b"first"), (b"\xff\xff", b"last")])
    assert [record.key for record in source.read(2)] == [b"\0", b"\xff\xff"]


def test_a_resumed_snapshot_keeps_to_its_revision(space):
    space.write(numbered(10))
    first = space.source(batchSize=3)
    position = first.read(4)[-1].position
    first.kill()
    space.write({b"00005": b"new", b"00006": None, b"00007x": b"added"})
    assert changes(space.source(position, batchSize=3).read(9)) == [
        *(("snapshot", b"%05d" % number, None, b"v") for number in range(4, 10)),
        ("update", b"00005", b"v", b"new"),
        ("delete", b"00006", b"v", None),
        ("create", b"00007x", None, b"added"),
    ]


def test_compaction_while_stopped_is_a_gap(space):
    space.write({b"kept": b"1", b"gone": b"1"})
    source = space.source()
    source.read(2)
    position = source.stop()
    for change in ({b"new": b"2"}, {b"gone": None}, {b"kept": b"2"}):
        space.write(change)
    space.etcd.compact()
    with pytest.raises(PluginError, match=r"compacted.*onResumeFail"):
        space.source(position).read(1)
    source = space.source(position, onResumeFail="SKIP")
    assert changes(source.read(2)) == [("snapshot", key, None, b"2") for key in (b"kept", b"new")]
    space.write({b"new": None})
    assert changes(source.read(1)) == [("delete", b"new", b"2", None)]


def test_compaction_is_a_gap_only_once_it_reaches_an_undelivered_change(space):
    source = space.source()
    space.write({b"a": b"1", b"b": b"1"})
    position = source.read(2)[-1].position
    source.kill()
    space.etcd.compact()
    space.write({b"a": None})
    assert changes(space.source(position).read(1)) == [("delete", b"a", b"1", None)]
    space.etcd.compact()  # a watch from that very revision is accepted, and lacks the delete
    with pytest.raises(PluginError, match="compacted"):
        space.source(position).read(1)


def test_compaction_in_mid_snapshot(space):
    space.write(numbered(6))
    first = space.source(batchSize=2)
    position = first.read(3)[-1].position
    first.kill()
    space.write({b"00000": b"new"})
    space.etcd.compact()
    with pytest.raises(PluginError, match=r"snapshot is taken.*compacted.*onResumeFail"):
        space.source(position).read(1)
    records = space.source(position, onResumeFail="MUTE").read(6)
    assert {record.key: record.after for record in records} == space.read()


def test_a_start_at_the_oldest_revision(space):
    space.write({b"a": b"1"})
    space.etcd.compact()
    space.write({b"a": b"2"})
    space.write({b"a": None})
    assert changes(space.source(resumeReset="OLDEST").read(3)) == [
        ("snapshot", b"a", None, b"1"),
        ("update", b"a", b"1", b"2"),
        ("delete", b"a", b"2", None),
    ]


def test_a_quiet_namespace_keeps_up_with_the_cluster(space):
    source = space.source(commitMs=0)
    space.etcd.write([(b"elsewhere", b"1")])
    space.etcd.write([(b"elsewhere", b"2")])
    revision = space.etcd.revision()

    def has_caught_up():
        place = source.receive(0.1) and Place.parse(source.last_position)
        return place and last_whole_revision(place.token) == revision

    eventually(has_caught_up)
    position = source.stop()
    space.etcd.compact()
    space.write({b"a": b"1"})
    assert changes(space.source(position).read(1)) == [("create", b"a", None, b"1")]


def test_positions_that_do_not_fit_the_cluster(space):
    source = space.source()
    space.write({b"a": b"1"})
    position = source.read(1)[0].position
    with pytest.raises(PluginError, match="another server or object"):
        space.source(position, namespace="/other/")
    restored = Place.parse(position)._replace(token=token_after(10**9)).position
    with pytest.raises(PluginError, match="ahead of the cluster"):
        space.source(restored).read(1)


def test_replies_over_the_limit_come_in_parts(space):
    values = {b"%d" % number: b"%d" % number * 700_000 for number in range(8)}
    for key, value in values.items():
        space.write({key: value})
    source = space.source(**SMALL_REPLIES)
    assert {record.key: record.after for record in source.read(8)} == values
    space.write(dict.fromkeys(values))
    deletes = source.read(8)
    assert {record.key: record.before for record in deletes} == values
    source.kill()
    space.write({b"next": b"1"})
    rest = space.source(deletes[2].position, **SMALL_REPLIES).read(6)
    assert [record.key for record in rest] == [*list(values)[3:], b"next"]
    assert [record.position for record in rest[:5]] == [record.position for record in deletes[3:]]
