import pytest

from headrace import Batch, Operation, Record, Rows
from headrace.client import PluginError
from headrace.record import COLLECTION, IMAGE
from headrace.testing import eventually
from headrace.values import from_json

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("redis")]

CREATE, UPDATE, DELETE = Operation.CREATE, Operation.UPDATE, Operation.DELETE


def change(operation, key, after=None, before=None, **metadata):
    return Record(b"", operation, {COLLECTION: "t", **metadata}, key, before, after)


def stored(site, mode, key):
    if mode == "keys":
        return from_json(site.db.get(key))
    return {name.decode(): value.decode() for name, value in site.db.hgetall(key).items()}


@pytest.mark.parametrize("mode", ["keys", "hashes"])
def test_names_moves_images_and_expiry(site, mode):
    write = site.destination(mode).write
    keys = [b"raw", {"b": "y:z", "a": "x"}, {"a": "x:y", "b": "z"}, {"id": 1}]
    assert not any(write([change(CREATE, key, {"v": "1", "w": "1"}) for key in keys]))
    assert set(site.db.keys()) == {b"t:raw", rb"t:x:y\:z", rb"t:x\:y:z", b"t:1"}

    move = change(UPDATE, {"id": "2"}, {"id": "2", "v": "2"}, {"id": 1})
    for _ in range(2):
        assert write([move]) == [""]
        assert stored(site, mode, "t:2") == {"id": "2", "v": "2", "w": "1"}
        assert not site.db.exists("t:1")

    full = {IMAGE: "full", "redis.expiresAt": str(4 * 10**12), "redis.type": "hash"}
    assert write([change(UPDATE, b"t:raw", {"v": "3"}, **full)]) == [""]
    assert stored(site, mode, "t:raw") == {"v": "3"}
    assert site.db.pexpiretime("t:raw") == 4 * 10**12

    bad = [
        change(CREATE, None, {"v": "1"}),
        change(CREATE, b"k"),
        change(CREATE, b"k", {"v": "1"}, **{"redis.expiresAt": "soon"}),
    ]
    reasons = write([*bad, change(DELETE, b"raw")])
    for reason, word in zip(reasons, ("no key", "payload", "expiresAt", ""), strict=True):
        assert word in reason
    assert not reasons[-1]
    assert not site.db.exists("t:raw", "t:k")


@pytest.mark.parametrize("mode", ["keys", "hashes"])
def test_a_template_and_a_ttl(site, mode):
    write = site.destination(mode, key="user:{{ .Key.id }}", ttl="1h").write
    records = [change(CREATE, {"id": n}, {"v": "a"}) for n in (1, 2)]
    assert not any(write([*records, change(DELETE, {"id": 2})]))
    assert site.db.keys() == [b"user:1"]
    assert 3000 < site.db.ttl("user:1") <= 3600


@pytest.mark.parametrize("ttl", ["", "1h"])
def test_a_key_of_another_type_is_rejected_and_left_alone(site, ttl):
    site.db.set("t:2", "text")
    records = [change(CREATE, {"id": n}, {"v": n}) for n in (1, 2, 3)]
    first, second, third = site.destination("hashes", ttl=ttl).write(records)
    assert (first, third) == ("", "")
    assert "another type" in second
    assert (site.db.get("t:2"), site.db.ttl("t:2")) == (b"text", -1)


def test_entries(site):
    write = site.destination("stream", maxLength=10).write
    columns = {"i": [10**30, 1], "f": [1e16, float("nan")], "b": [True, False], "o": [{"a": 1}, []]}
    write(Batch.uniform([b""] * 2, CREATE, {}, [None] * 2, Rows(columns)))
    write([change(CREATE, None, b"not JSON")])
    assert [list(fields.values()) for _, fields in site.db.xrange(site.name)] == [
        [b"%d" % 10**30, b"1e16", b"true", b'{"a":1}'],
        [b"1", b"NaN", b"false", b"[]"],
        [b"not JSON"],
    ]
    write([change(CREATE, None, {"n": n}) for n in range(500)])
    assert 10 <= site.db.xlen(site.name) <= 110


def test_whole_records_go_to_the_stream_of_their_collection(site):
    key = '{{ index .Metadata "opencdc.collection" }}'
    writer = site.destination("stream", key=key, sdk__record__format="opencdc/json")
    assert writer.write([change(DELETE, {"id": 1})]) == [""]
    ((_, fields),) = site.db.xrange("t")
    assert from_json(fields[b"record"])["operation"] == "delete"


def test_a_stream_that_is_no_stream_stops_the_pipeline(site):
    site.db.set(site.name, 1)
    with pytest.raises(PluginError, match="WRONGTYPE"):
        site.destination("stream").write([change(CREATE, None, {"n": 1})])


def test_a_full_server_is_an_outage(site):
    writer = site.destination("stream")
    site.db.config_resetstat()
    site.db.config_set("maxmemory", 1)
    try:
        writer.send([change(CREATE, None, {"n": n}) for n in range(3)])
        eventually(lambda: "errorstat_OOM" in site.db.info("errorstats"))
    finally:
        site.db.config_set("maxmemory", 0)
    assert writer.answers(3) == [""] * 3
    assert [fields[b"n"] for _, fields in site.db.xrange(site.name)] == [b"0", b"1", b"2"]
