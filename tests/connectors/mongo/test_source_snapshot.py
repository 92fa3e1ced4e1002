import base64
import json

import bson
import pytest
from bson import MaxKey, MinKey, ObjectId, Timestamp

from headrace.client import PluginError
from headrace.record import ERROR
from tests.support.mongo import checkpoint, document, element, ids, not_utf8, outline, string

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mongo")]


def numbers(records):
    return [record.after["n"] for record in records]


def resumes_exactly(db, count, at, collection="t", more=()):
    """Returns the numbers of the whole snapshot."""
    more = {"batchSize": 2, **dict(more)}
    source = db.source(collection, more)
    records = source.read(count)
    source.kill()
    for index in at:
        source = db.source(collection, more, records[index].position)
        rest = source.read(count - index - 1) + source.read_for(0.1)
        assert numbers(rest) == numbers(records[index + 1 :]), index
        source.kill()
    return numbers(records)


def test_ids_of_mixed_types(db):
    keys = [MinKey(), None, -1.5, 2, "a", {"k": 1}, b"x", ObjectId(), ObjectId(), True]
    keys += [Timestamp(1, 1), MaxKey()]
    db["t"].insert_many([{"_id": key, "n": n} for n, key in reversed(list(enumerate(keys)))])
    assert resumes_exactly(db, 12, at=(0, 1, 3, 5, 7, 11)) == list(range(12))


@pytest.mark.parametrize(
    "options",
    [{}, {"clusteredIndex": {"key": {"_id": 1}, "unique": True}}],
    ids=["indexed", "clustered"],
)
def test_ids_under_a_collation(db, options):
    collation = {"locale": "en", "strength": 2, "numericOrdering": True}
    db.driver.create_collection("t", collation=collation, **options)
    keys = [1, "2", "10", "a", "B", "c"]
    db["t"].insert_many([{"_id": key, "n": n} for n, key in enumerate(keys)])
    assert resumes_exactly(db, 6, at=(1, 4)) == list(range(6))


def test_an_ordering_field_with_ties_gaps_and_arrays(db):
    fields = [{}, {"at": None}, {"at": 5}, {"at": 5}, {"at": 5}, {"at": "$x"}, {"at": [9, 1]}]
    keys = [7, 8, 1, 2, "z", 0, -1]
    db["t"].insert_many([{"_id": keys[n], "n": n, **own} for n, own in enumerate(fields)])
    assert resumes_exactly(db, 7, (0, 2, 3, 5), more={"orderingField": "at"}) == list(range(7))


def test_another_ordering_field_starts_the_collection_again(db):
    db["t"].insert_many([{"_id": n, "n": -n} for n in range(3)])
    position = db.source().read(2)[1].position
    assert ids(db.source(more={"orderingField": "n"}, position=position).read(3)) == [2, 1, 0]


def test_the_document_of_the_position_may_be_gone(db):
    db["t"].insert_many([{"_id": n} for n in range(3)])
    position = db.source().read(1)[0].position
    db["t"].delete_one({"_id": 0})
    assert [row[:2] for row in outline(db.source(position=position).read(3))] == [
        ("snapshot", 1),
        ("snapshot", 2),
        ("delete", 0),
    ]


def test_a_whole_database_leaves_out_views_and_time_series(db):
    for n, name in enumerate("aabbc"):
        db[name].insert_one({"n": n})
    db.driver.create_collection("view", viewOn="a")
    db.driver.create_collection("series", timeseries={"timeField": "at"})
    assert resumes_exactly(db, 5, at=(0, 1, 2), collection="*") == list(range(5))
    for name, kind in (("view", "a view"), ("series", "a time series")):
        with pytest.raises(PluginError, match=f'"{name}" is {kind}'):
            db.source(f"a,{name}")


def test_a_collection_that_was_made_during_the_stream_is_not_copied(db):
    source = db.source("")
    checkpoint(source)
    db["new"].insert_one({"_id": 1})
    assert source.read(1)[0].collection == "new"
    position = source.stop()
    db["new"].insert_one({"_id": 2})
    assert outline(db.source("", position=position).read(1)) == [("create", 2, None, {"_id": 2})]


def test_the_list_of_collections_may_change(db):
    db["b"].insert_one({"_id": "b1"})
    source = db.source("a")
    checkpoint(source)
    db["a"].insert_one({"_id": "a1"})
    source = db.source("a,b", position=source.read(1)[0].position)
    assert ids(source.read(1)) == ["b1"]
    for name in "cba":
        db[name].insert_one({"_id": f"{name}2"})
    while (last := source.read(1)[0]).key != {"_id": "a2"}:
        assert last.key == {"_id": "b2"}
    db["b"].insert_one({"_id": "b3"})
    assert ids(db.source("b", position=last.position).read(1)) == ["b3"]


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("count", [0, 3])
def test_a_finished_snapshot_is_not_taken_again(db, count, packed):
    db.driver.create_collection("t")
    for n in range(count):
        db["t"].insert_one({"_id": n})
    source = db.source(packed=packed)
    source.read(count)
    source.read_for(0.3)
    position = source.stop()
    db["t"].insert_one({"_id": 9})
    source = db.source(position=position or None, packed=packed)
    assert outline(source.read(1) + source.read_for(0.2)) == [("create", 9, None, {"_id": 9})]


def test_unreadable_documents_can_be_resumed_after(db):
    bad_id = document(element(2, b"_id", string(b"\xff")))
    db.insert_raw([not_utf8(1), bson.encode({"_id": 2}), bad_id, bson.encode({"_id": True})])
    more = {"onRecordFail": "DLQ"}
    first, _, third, _ = db.source(more=more).read(4)
    assert (first.after, first.key, first.collection) == (not_utf8(1), None, "t_unreadable")
    assert (third.after, third.metadata[ERROR]) == (bad_id, "it has text that is not UTF-8")
    assert ids(db.source(more=more, position=first.position).read(1)) == [2]
    assert ids(db.source(more=more, position=third.position).read(1)) == [True]


@pytest.mark.parametrize(("mode", "wanted"), [("cdc", [2]), ("snapshot", [1, 2, 2])])
def test_conduits_position_is_adopted(db, mode, wanted):
    with db["t"].watch() as changes:
        db["t"].insert_many([{"_id": 1}, {"_id": 2}])
        token = base64.b64encode(bson.encode(next(changes)["_id"])).decode()
    source = db.source(position=json.dumps({"mode": mode, "resumeToken": token}).encode())
    assert ids(source.read(len(wanted)) + source.read_for(0.2)) == wanted
