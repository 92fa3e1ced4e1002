import pytest

from headrace.client import PluginError
from headrace.record import COLLECTION, CREATED_AT, ERROR
from headrace.testing import eventually
from headrace.values import as_fields
from tests.support.wiretap import Wiretap

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("redis")]

with_and_without_a_group = pytest.mark.parametrize("group", ["", "g"])


def numbers(records):
    return [int(as_fields(record.after)["n"]) for record in records]


def test_records_have_conduits_shape_and_its_position_is_adopted(site):
    first, second = site.add([1, 2])
    (record,) = site.source("stream", first, pollingPeriod="10ms").read(1)
    assert (record.key, record.after) == (site.name.encode(), b'{"n":"2"}')
    assert record.metadata["key"] == record.metadata[COLLECTION] == site.name
    assert record.metadata["redis.id"] == second.decode()
    assert int(record.metadata[CREATED_AT]) == int(second.split(b"-")[0]) * 10**6


@with_and_without_a_group
def test_a_start_at_the_newest(site, group):
    site.add([1])
    source = site.source("stream", group=group, resumeReset="NEWEST")
    site.add([2])
    assert numbers(source.read(1)) == [2]


@pytest.mark.parametrize("packed", [True, False])
def test_an_entry_stays_pending_until_the_pipeline_acks_it(site, packed):
    site.add(range(3))
    source = site.source("stream", group="g", packed=packed)
    first = source.read(3)
    site.add(range(3, 5))
    second = source.read(2)
    assert site.pending() == 5
    source.ack_through(second[0].position)
    eventually(lambda: site.pending() == 2)
    source.ack_through(second[1].position)
    eventually(lambda: site.pending() == 0)
    assert numbers(first + second) == list(range(5))


@pytest.mark.parametrize("name", ["old", "new"])
def test_pending_entries_are_recovered_and_a_trimmed_one_is_reported(site, name):
    ids = site.add(range(10))
    dead = site.source("stream", group="g", consumer="old")
    dead.read(10)
    dead.kill()
    site.db.xtrim(site.name, maxlen=9, approximate=False)
    settings = {"group": "g", "consumer": name, "claimAfter": "1ms"}
    with pytest.raises(PluginError, match=f"{ids[0].decode()}.* trimmed .*onRecordFail"):
        site.source("stream", **settings).read(1)
    source = site.source("stream", onRecordFail="DLQ", **settings)
    arrived = source.read(10)
    letter, *records = sorted(arrived, key=lambda record: ERROR not in record.metadata)
    assert ids[0].decode() in letter.metadata[ERROR]
    assert numbers(records) == list(range(1, 10))
    assert not source.read_for(1.2 if name == "new" else 0)  # the next round of claims
    source.ack_through(arrived[-1].position)
    eventually(lambda: site.pending() == 0)


def test_a_living_consumer_keeps_its_entries(site):
    site.add([1, 2])
    site.db.xgroup_create(site.name, "g", 0)
    site.db.xreadgroup("g", "other", {site.name: ">"}, count=1)
    assert numbers(site.source("stream", group="g").read(1)) == [2]


@with_and_without_a_group
def test_only_a_trim_of_unread_entries_is_a_gap(site, group):
    site.add(range(5))
    source = site.source("stream", group=group)
    source.read(5)
    site.db.xtrim(site.name, maxlen=0, approximate=False)
    site.add([5])
    assert numbers(source.read(1)) == [5]
    position = source.stop()
    site.add(range(6, 10), maxlen=2, approximate=False)
    for _ in range(2):
        with pytest.raises(PluginError, match=r"lost 2 of its entries.*onResumeFail"):
            site.source("stream", position, group=group).read(1)
    resumed = site.source("stream", position, group=group, onResumeFail="SKIP")
    assert numbers(resumed.read(2)) == [8, 9]


@pytest.mark.parametrize("left", [2, 4])
def test_a_trim_just_before_a_groups_read_hides_no_gap(site, left):
    def trim(request):
        if b"XREADGROUP" in request and request.count(b"\n>\r"):
            site.db.xtrim(site.name, maxlen=left, approximate=False)

    site.add([0])
    source = site.source("stream", group="g")
    source.read(1)
    position = source.stop()
    site.add(range(1, 5))
    wiretap = site.enter_context(Wiretap(site.server.port))
    wiretap.on_request = trim
    uri = site.server.address.replace(str(site.server.port), str(wiretap.port))
    if left == 4:
        assert numbers(site.source("stream", position, group="g", uri=uri).read(4)) == [1, 2, 3, 4]
        return
    for _ in range(2):
        with pytest.raises(PluginError, match="lost 2 of its entries"):
            site.source("stream", position, group="g", uri=uri).read(1)


@pytest.mark.parametrize(
    ("group", "words", "way_out"),
    [
        ("", "was deleted", {"ignoreTerminate": "true"}),
        ("g", "no longer has the group", {"onResumeFail": "SKIP"}),
    ],
)
def test_a_deleted_stream_stops_the_pipeline(site, group, words, way_out):
    site.add(range(3))
    source = site.source("stream", group=group)
    position = source.read(3)[-1].position
    site.db.delete(site.name)
    with pytest.raises(PluginError, match=words):
        source.read(1)
    site.db.xadd(site.name, {"n": 7}, id="1-1")
    assert numbers(site.source("stream", position, group=group, **way_out).read(1)) == [7]


def test_a_stream_replaced_by_a_longer_one_stops_the_pipeline(site):
    site.db.xadd(site.name, {"n": 1}, id="1-1")
    source = site.source("stream")
    source.read(1)
    position = source.stop()
    site.db.delete(site.name)
    site.add(range(3))
    with pytest.raises(PluginError, match="deleted or replaced"):
        site.source("stream", position).read(1)


def test_a_server_that_lost_its_newest_entries_is_followed(site):
    site.add([1])
    earlier = site.db.dump(site.name)
    site.add([2])
    source = site.source("stream")
    source.read(2)
    site.db.restore(site.name, 0, earlier, replace=True)
    source.read_for(0.3)
    site.add([3])
    assert numbers(source.read(1)) == [3]


@with_and_without_a_group
def test_a_full_server_can_still_be_read(site, group):
    site.add([1])
    site.db.xgroup_create(site.name, "g", 0)
    site.db.config_set("maxmemory", 1)
    site.callback(site.db.config_set, "maxmemory", 0)
    assert numbers(site.source("stream", group=group).read(1)) == [1]


def test_a_position_of_another_stream_is_refused(site):
    site.add([1])
    position = site.source("stream").read(1)[0].position
    with pytest.raises(PluginError, match="belongs to another"):
        site.source("stream", position, key="other")


@pytest.mark.parametrize(
    ("group", "position"),
    [
        ("", b"cdc1:8cbe649ffab6:fa14b27e5f09:c:1-1/1:1"),
        ("g", b"cdc1:7f970970e220:fa14b27e5f09:c:2:1"),
    ],
)
def test_stored_positions(site, group, position):
    for number in (1, 2):
        site.db.xadd("orders", {"n": number}, id=f"{number}-1")
    site.db.xgroup_create("orders", "g", "1-1")
    assert numbers(site.source("stream", position, key="orders", group=group).read(1)) == [2]


def test_channels_by_pattern(site):
    source = site.source("pubsub", key="news.*", pattern="true")
    for channel in ("news.a", "other", "news.b"):
        site.db.publish(channel, b"\xff")
    records = source.read(2)
    assert [(r.key, r.collection, r.after) for r in records] == [
        (b"news.a", "news.a", b"\xff"),
        (b"news.b", "news.b", b"\xff"),
    ]
    site.db.publish("news.c", large := b"x" * 5_000_000)
    assert source.read(1)[0].after == large
    assert {"type": "message", "channel": "news.a"}.items() <= records[0].metadata.items()
