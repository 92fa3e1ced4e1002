import time

import pytest
from bson import Decimal128, Int64

from headrace.cdc.place import Place
from headrace.client import PluginError
from headrace.record import CREATED_AT, ERROR, IMAGE
from tests.support.mongo import checkpoint, ids, not_utf8, outline

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mongo")]

MB = 2**20


def mark(db, collection="t"):
    """A position that the changes to come will follow."""
    source = db.streaming(collection)
    position = checkpoint(source)
    source.kill()
    return position


def test_every_type_of_change(db):
    source, t = db.streaming(), db["t"]
    t.insert_one({"_id": 1, "gone": 1, "in": {"a": 1, "b": 2}, "list": [1, 2, 3]})
    t.update_one({}, {"$unset": {"gone": 1}, "$set": {"in.a": 5}, "$pop": {"list": 1}})
    records = source.read(2)
    t.replace_one({}, {"new": True})
    t.delete_one({})
    records += source.read(2)
    assert outline(records)[1:] == [
        ("update", 1, None, {"_id": 1, "in": {"a": 5, "b": 2}, "list": [1, 2]}),
        ("update", 1, None, {"_id": 1, "new": True}),
        ("delete", 1, None, None),
    ]
    assert [record.metadata.get(IMAGE) for record in records] == ["full"] * 3 + [None]
    assert all(abs(int(r.metadata[CREATED_AT]) / 1e9 - time.time()) < 60 for r in records)


def test_a_late_update_has_the_present_document_or_is_left_out(db):
    db["t"].insert_many([{"_id": 1}, {"_id": 2}])
    position = mark(db)
    for n in (1, 2):
        db["t"].update_many({}, {"$set": {"n": n}})
    db["t"].delete_one({"_id": 2})
    assert outline(db.streaming(position=position).read(3)) == [
        *[("update", 1, None, {"_id": 1, "n": 2})] * 2,
        ("delete", 2, None, None),
    ]


@pytest.mark.parametrize("is_replaced", [False, True])
def test_an_update_finds_its_document_after_a_rename(db, is_replaced):
    db["t"].insert_one({"_id": 1})
    position = mark(db)
    db["t"].update_one({}, {"$set": {"n": 1}})
    db["t"].rename("u")
    if is_replaced:
        db["t"].insert_one({"_id": 1, "n": "of another collection"})
    (record,) = db.streaming(position=position).read(1)
    assert (record.collection, record.after) == ("t", {"_id": 1, "n": 1})


@pytest.mark.parametrize("kind", ["drop", "dropDatabase"])
def test_an_update_of_a_dropped_collection_is_left_out(db, kind):
    db["t"].insert_one({"_id": 1})
    position = mark(db)
    db["t"].update_one({}, {"$set": {"n": 1}})
    ENDS[kind][0](db)
    db["t"].insert_one({"_id": 1, "n": 2})
    source = db.streaming(more={"ignoreTerminate": True}, position=position)
    assert outline(source.read(1)) == [("create", 1, None, {"_id": 1, "n": 2})]


@pytest.mark.parametrize("pulse", [False, True])
def test_images_are_used_from_when_the_server_keeps_them(db, pulse):
    db["t"].insert_one({"_id": 1, "n": 0})
    source = db.streaming(more={"asPulse": pulse})
    checkpoint(source)
    db.keep_images()
    for _ in range(2):
        db["t"].update_one({}, {"$inc": {"n": 1}})
    db["t"].delete_one({})
    states = [{"_id": 1, "n": n} for n in range(3)]
    records = source.read(3)
    assert [record.after for record in records] == [*states[1:], None]
    assert [record.before for record in records] == ([None] * 3 if pulse else states)


def test_an_event_over_16_mb_comes_whole_wherever_the_stream_breaks(db):
    db["t"].insert_one({"_id": 1, "v": "a" * 10 * MB})
    db.keep_images()
    position = mark(db)
    db["t"].update_one({}, {"$set": {"v": "b" * 10 * MB}})
    db["t"].insert_one({"_id": 2})
    # Each fragment fills an answer, so the second request to fail is the one between them.
    with db.failing(["getMore"], {"skip": 1}, errorCode=6):
        source = db.streaming(more={"commitMs": 0, "backoffSteps": 200}, position=position)
        assert not source.read_for(0.7)
    source.kill()
    update, insert = db.streaming(position=source.last_position or position).read(2)
    assert (update.before["v"], update.after["v"]) == ("a" * 10 * MB, "b" * 10 * MB)
    assert ids(db.streaming(position=update.position).read(1)) == ids([insert]) == [2]


def test_small_updates_of_large_documents_come_in_parts(db):
    db["t"].insert_many([{"_id": n, "v": "x" * 3 * MB} for n in range(7)])
    position = mark(db)
    for n in [*range(7), 0, 0, 0]:
        db["t"].update_one({"_id": n}, {"$inc": {"n": 1}})
    records = db.streaming(position=position).read(10)
    assert ids(records) == [*range(7), 0, 0, 0]
    assert {len(record.after["v"]) for record in records} == {3 * MB}


@pytest.mark.parametrize("offset_type", ["unordered", "comparable"])
def test_tokens_rise_and_resume_inside_a_transaction(db, offset_type):
    keys = [Int64(9), Decimal128("8.0"), 7.0, "z", "a", *range(300, 10, -1)]
    db.driver.create_collection("t")
    more = {"offset.type": offset_type}
    source = db.streaming(more=more)
    with db.client.start_session() as session, session.start_transaction():
        db["t"].insert_many([{"_id": key} for key in keys], session=session)
    records = source.read(len(keys))
    tokens = [Place.parse(record.position).token for record in records]
    assert tokens == sorted(set(tokens))
    for index in (0, 1):
        rest = db.streaming(more=more, position=records[index].position).read(len(keys) - index - 1)
        assert ids(rest) == ids(records[index + 1 :])


ENDS = {
    "drop": (lambda db: db["t"].drop(), '"t" was dropped'),
    "rename": (lambda db: db["t"].rename("u"), '"t" was renamed to "u"'),
    "dropDatabase": (lambda db: db.client.drop_database(db.name), '"t" was dropped'),
}


@pytest.mark.parametrize(
    ("collection", "kind"),
    [*(("t", kind) for kind in ENDS), ("t,other", "dropDatabase"), ("*", "rename")],
)
def test_a_terminate_stops_the_source_until_it_is_ignored(db, collection, kind):
    end, words = ENDS[kind]
    source = db.streaming(collection)
    db["t"].insert_one({"_id": 1})
    end(db)
    db["t"].insert_one({"_id": 2})
    (first,) = source.read(1)
    with pytest.raises(PluginError, match=f"{words}.*ignoreTerminate"):
        source.read(1)
    source = db.streaming(collection, {"ignoreTerminate": True}, position=first.position)
    assert ids(source.read(1)) == [2]


def test_a_rename_onto_a_watched_name_is_a_terminate(db):
    db["draft"].insert_one({})
    source = db.streaming("t,other")
    db["draft"].rename("t")
    with pytest.raises(PluginError, match='"draft" was renamed to "t"'):
        source.read(1)


def test_views_and_indexes_come_and_go_unnoticed(db):
    source = db.streaming("*")
    db["t"].create_index("n")
    db.driver.create_collection("view", viewOn="t").drop()
    db.driver.create_collection("series", timeseries={"timeField": "at"}).drop()
    db["t"].insert_one({"_id": 1})
    assert ids(source.read(1)) == [1]


def test_an_unreadable_document_does_not_hold_up_its_repair(db):
    db.driver.create_collection("t")
    source = db.streaming(more={"onRecordFail": "DLQ"})
    db.insert_raw([not_utf8(1)])
    db["t"].update_one({}, {"$set": {"n": 1}})
    assert [ERROR in record.metadata for record in source.read(2)] == [True, True]
    db.keep_images()
    db["t"].update_one({}, {"$unset": {"v": 1}})
    assert outline(source.read(1)) == [("update", 1, None, {"_id": 1, "n": 1})]


def test_a_position_from_the_future_is_a_gap(db):
    place = Place.parse(mark(db))
    with pytest.raises(PluginError, match="later than the server's last write"):
        db.streaming(position=place._replace(token=b"\x82\xf0" + bytes(7)).position).read(1)


def test_a_change_that_this_oplog_never_had_is_a_gap(db):
    source = db.streaming()
    db["t"].insert_many([{"_id": "ours"}, {"_id": "next"}])
    forged = source.read(2)[0].position.replace(b"ours", b"else")
    with pytest.raises(PluginError, match="the oplog lacks the position"):
        db.streaming(position=forged).read(1)


def test_a_position_of_another_database_is_refused(db):
    with pytest.raises(PluginError, match="another server or object"):
        db.streaming(more={"database": "other"}, position=mark(db))
