from datetime import UTC, date, datetime, time
from decimal import Decimal
from random import Random
from uuid import UUID

import pytest
from bson import Binary, Decimal128, ObjectId

from headrace import Operation, Record
from headrace.client import PluginError
from headrace.record import COLLECTION, IMAGE

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mongo")]

MATCHES = pytest.mark.parametrize("match_by", ["id", "fields"])


def change(operation, key, after=None, before=None, **metadata):
    names = {"image": IMAGE, "collection": COLLECTION}
    metadata = {names[name]: text for name, text in metadata.items()}
    return Record(b"", Operation[operation.upper()], metadata, key, before, after)


def write(destination, *records):
    assert not any(answers := destination.write(records)), answers


def without_ids(db):
    return list(db["t"].find({}, {"_id": 0}, sort=[("id", 1)]))


@MATCHES
def test_any_changes_end_as_if_applied_one_by_one(db, match_by):
    destination, random, model = db.destination(more={"matchBy": match_by}), Random(1), {}
    for _ in range(25):
        records = []
        for _ in range(random.randrange(1, 30)):
            key, new_key = random.sample(range(25), 2)
            fields = {name: random.randrange(9) for name in random.sample(["a", "b.c", "$d"], 1)}
            after = {"id": key} | fields
            match random.choice(["create", "update", "full", "delete"] * 3 + ["move"]):
                case "delete":
                    records.append(change("delete", {"id": key}))
                    model.pop(key, None)
                case "full":
                    records.append(change("update", {"id": key}, after, image="full"))
                    model[key] = after
                case "move":
                    records.append(change("update", {"id": key}, moved := after | {"id": new_key}))
                    old = model.pop(key, {})
                    model[new_key] = model.get(new_key, old) | moved
                case operation:
                    records.append(change(operation, {"id": key}, after))
                    model[key] = model.get(key, {}) | after
        write(destination, *records)
        assert without_ids(db) == [model[key] for key in sorted(model)]


@MATCHES
def test_a_replayed_change_of_key_takes_nothing_from_the_old_keys_next_owner(db, match_by):
    destination = db.destination(more={"matchBy": match_by})
    write(destination, change("create", {"id": 1}, {"toast": "first"}))
    history = change("update", {"id": 1}, {"id": 2}), change("create", {"id": 1}, {"toast": "next"})
    for _ in range(2):
        write(destination, *history)
        assert without_ids(db) == [{"id": 1, "toast": "next"}, {"id": 2, "toast": "first"}]


def test_a_batch_over_16_mb_goes_in_parts(db):
    """The small documents fill the first part to the brim."""
    destination = db.destination()
    write(destination, change("create", {"_id": "first"}, {}))
    large = [change("create", {"_id": "large"}, {"v": "x" * (16 * 2**20 - 100)})]
    small = [change("create", {"_id": n}, {}) for n in range(2000)]
    write(destination, *large, *small)
    assert db["t"].count_documents({}) == 2002


def test_a_key_and_its_payload_may_spell_a_value_differently(db):
    key, spelled = {"id": UUID(int=1)}, {"id": str(UUID(int=1))}
    destination = db.destination()
    write(destination, change("create", key, spelled), change("update", key, spelled | {"n": 1}))
    stored = Binary.from_uuid(UUID(int=1))
    assert db.documents() == [{"_id": stored, "id": stored, "n": 1}]
    assert (
        "in the key and another" in destination.write([change("create", {"k": 1}, {"k": "1"})])[0]
    )


@MATCHES
def test_a_look_up_that_cannot_be_made_rejects_its_record(db, match_by):
    db.driver.create_collection("view", viewOn="t")
    bad = [
        change("delete", None, None, {"nul\0": 1}, collection="t"),
        change("create", {"nul\0": 1}, {}, collection="t"),
        change("create", {"id": 1}, {}, collection="n" * 300),
        change("create", {"id": 1}, {}, collection="view"),
    ]
    good = change("create", {"id": 1}, {}, collection="t")
    answers = db.destination("", {"matchBy": match_by}).write([*bad, good])
    assert list(map(bool, answers)) == [True] * len(bad) + [False], answers
    assert without_ids(db) == [{"id": 1}]


def test_a_database_that_differs_only_in_case_rejects_no_record(db):
    db["t"].insert_one({})
    with pytest.raises(PluginError, match="different case"):
        db.destination(more={"database": db.name.upper()}).write([change("create", {"_id": 1}, {})])


def test_inserts_give_way_to_upserts_when_documents_exist(db):
    destination = db.destination()
    for keys, name in (([0], "a"), ([1, 2], "a"), ([2, 3], "b")):
        write(destination, *(change("create", {"_id": key}, {name: 1}) for key in keys))
    assert db.documents()[2:] == [{"_id": 2, "a": 1, "b": 1}, {"_id": 3, "b": 1}]


def test_rows_of_postgres(db):
    key = {"tenant": UUID(int=1), "at": datetime(2027, 1, 2, 3, 4, 5, 6, UTC)}
    row = key | {
        "price": Decimal("1.10"),
        "day": date(2027, 1, 2),
        "time": time(3, 4),
        "toast": "x",
    }
    destination = db.destination()
    write(destination, change("create", key, row))
    write(destination, change("update", dict(reversed(key.items())), key | {"big": 2**64}))
    stored = {"at": "2027-01-02T03:04:05.000006Z", "tenant": Binary.from_uuid(UUID(int=1))}
    assert db.documents() == [
        {"_id": stored, **stored, "price": Decimal128("1.10"), "big": Decimal128(str(2**64))}
        | {"day": "2027-01-02", "time": "03:04:00", "toast": "x"}
    ]


def test_timestamps_may_be_cut_but_never_in_a_key(db):
    moments = [datetime(2027, 1, 2, 0, 0, 0, micro, UTC) for micro in (1001, 1002)]
    records = [change("create", {"k": at}, {"k": at, "at": at}) for at in moments]
    write(db.destination(more={"timestamps": "date"}), *records)
    assert [own["at"] for own in db.documents()] == [datetime(2027, 1, 2, 0, 0, 0, 1000)] * 2


@MATCHES
def test_a_key_is_never_a_query(db, match_by):
    destination = db.destination(more={"matchBy": match_by})
    write(
        destination,
        change("create", {"id": 1}, {"n": 1}),
        change("create", {"_id": 0}, {"id": [2]}),
    )
    stored = db.documents()
    for key in ({"id": {"$gt": 0}}, {"_id": {"$ne": None}}, {"id": 2}, {"$where": "true"}):
        destination.write([change("delete", key)])
    write(destination, change("delete", None, before={"n": {"$gt": 0}, "$or": "$n"}))
    assert db.documents() == stored


def test_matching_by_fields_uses_an_index_and_keeps_generated_ids(db):
    db["t"].insert_many([{"a": n, "b": n} for n in range(50)])
    stored = db.documents()
    update = change("update", {"b": 49, "a": 49}, {"v": 1})
    with pytest.raises(PluginError, match='set "matchBy" to fields'):
        db.destination().write([update])
    db.driver.command("profile", 2)
    write(db.destination(more={"matchBy": "fields"}), update, change("delete", {"a": 0, "b": 0}))
    db.driver.command("profile", 0)
    assert db.documents() == [*stored[1:49], stored[49] | {"v": 1}]
    profile = db["system.profile"].find({"op": {"$in": ["update", "remove"]}})
    assert [entry["docsExamined"] for entry in profile] == [1, 1]


def test_records_without_a_structured_key(db):
    destination = db.destination()
    write(destination, change("create", b"raw", b'{"n":1}'), change("create", b"k", {"_id": 5}))
    assert db.documents() == [{"_id": 5}, {"_id": "raw", "n": 1}]
    write(destination, change("delete", b"raw"), change("delete", None, before={"_id": 5}))
    twin, changed = {"id": 1, "a.b": None}, {"id": 2, "a.b": 1}
    update = change("update", None, changed, twin)
    write(
        destination, *[change("create", None, twin)] * 3, update, change("delete", None, None, twin)
    )
    assert without_ids(db) == [twin, changed]
    assert all(isinstance(own["_id"], ObjectId) for own in db.documents())
    write(destination, change("delete", None, None, twin), update)
    assert without_ids(db) == [changed]


def test_bad_records_are_rejected_alone(db):
    schema = {"$jsonSchema": {"properties": {"n": {"bsonType": "int"}}}}
    db.driver.create_collection("t", validator=schema).create_index("u", unique=True, sparse=True)
    db.driver.create_collection("view", viewOn="t")
    deep = {}
    for _ in range(190):
        deep = {"in": deep}
    bad = {
        "'n'": change("update", {"_id": 0}, {"n": "text"}),
        "index: u_1": change("create", {"_id": "twin"}, {"u": 1}),
        "16 MB": change("create", {"_id": "large"}, {"v": "x" * 17 * 2**20}),
        "nest": change("create", {"_id": "deep"}, deep),
        "JSON object": change("create", {"_id": "raw"}, b"text"),
        "in the key and another": change("create", {"id": 1}, {"id": 2}),
        "is null": change("create", {"id": None}, {}),
        "not what the key makes it": change("create", {"id": 1}, {"_id": 2}),
        "only a part": change("create", {"_id": 1, "zone": 2}, {}),
        "array": change("create", {"_id": [1]}, {}),
        "neither a key": change("delete", None),
        "no document matches": change("update", None, {"x": 2}, {"x": 1}),
        "not possible": change("create", {"_id": 1}, {}, collection="system.js"),
        "view": change("create", {"_id": 1}, {}, collection="view"),
    }
    records = []
    for n, record in enumerate(bad.values()):
        record.metadata = {COLLECTION: "t"} | record.metadata
        records += [change("create", {"_id": n}, {"u": n}, collection="t"), record]
    answers = db.destination("").write(records)
    assert not any(answers[::2])
    assert {
        words: why for words, why in zip(bad, answers[1::2], strict=True) if words not in why
    } == {}
    assert db.documents() == [{"_id": n, "u": n} for n in range(len(bad))]


def test_documents_can_swap_a_unique_value(db):
    db["t"].create_index("u", unique=True)
    db["t"].insert_many([{"_id": 1, "u": "a"}, {"_id": 2, "u": "b"}])
    steps = (1, "spare"), (2, "a"), (1, "b")
    write(db.destination(), *(change("update", {"_id": key}, {"u": u}) for key, u in steps))
    assert db.documents() == [{"_id": 1, "u": "b"}, {"_id": 2, "u": "a"}]


def test_the_collection_is_a_template(db):
    records = [change("create", {"_id": n}, {}, collection=name) for n, name in enumerate("aba")]
    write(db.destination('copy_{{ index .Metadata "opencdc.collection" }}'), *records)
    assert [db.documents("copy_a"), db.documents("copy_b")] == [
        [{"_id": 0}, {"_id": 2}],
        [{"_id": 1}],
    ]
    assert "no collection" in db.destination("").write([change("create", {"_id": 1}, {})])[0]


@pytest.mark.parametrize(
    "failure",
    [
        {"errorCode": 10107},
        {"errorCode": 211},
        {"closeConnection": True},
        {"writeConcernError": {"code": 64, "errmsg": "timed out"}},
    ],
    ids=["election", "starting", "network", "unconfirmed"],
)
def test_an_outage_is_retried_from_where_it_struck(db, failure):
    db["t"].insert_many([{"id": 1}, {"id": 1}])
    destination = db.destination()
    with db.failing(["update"], {"times": 1}, **failure):
        write(
            destination,
            change("delete", None, None, {"id": 1}),
            change("update", {"_id": 2}, {"id": 2}),
        )
    assert without_ids(db) == [{"id": 1}, {"id": 2}]


def test_a_write_that_is_not_confirmed_is_not_acked(db):
    destination = db.destination(more={"uri": db.mongo.address + "&w=0"})
    db.driver.command("profile", 2)
    with db.failing(["update"], {"times": 1}, writeConcernError={"code": 64, "errmsg": "late"}):
        write(destination, change("create", {"_id": 1}, {}))
    db.driver.command("profile", 0)
    assert db["system.profile"].count_documents({"op": "update"}) == 2
