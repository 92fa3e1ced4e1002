"""From MongoDB to MongoDB."""

from random import Random

import pytest

from tests.support.host import destination, pipeline, source
from tests.support.mongo import awkward_documents

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mongo")]


@pytest.mark.parametrize("packed", [True, False])
def test_every_type_survives_snapshot_update_and_delete(db, packed):
    db.insert_raw(originals := awkward_documents())
    reader, writer = db.source(packed=packed), db.destination("copy", packed=packed)

    def copy():
        assert set(writer.write(reader.read(len(originals)))) == {""}
        assert db.raw_documents("copy") == db.raw_documents()

    copy()
    db["t"].update_many({}, {"$set": {"added": 1.0}, "$unset": {"z": 1}})
    copy()
    db["t"].delete_many({})
    copy()
    db.insert_raw(originals)
    copy()


def test_the_copy_ends_equal_through_crashes(db, workspace):
    random, t = Random(5), db["t"]
    t.insert_many([{"_id": n, "list": [1, 2, 3], "in": {"a": n}} for n in range(300)])
    updates = [
        {"$inc": {"in.a": 1.0}},
        {"$unset": {"in": 1}},
        {"$push": {"list": {"$each": [0], "$slice": -2}}},
    ]
    reading = source("mongo", **db.settings(more={"batchSize": 5}))
    workspace.write(pipeline(reading, destination("mongo", **db.settings("copy"))))
    for _ in range(3):
        host = workspace.start()
        written = db.raw_documents("copy")
        while db.raw_documents("copy") == written or random.random() < 0.9:
            for _ in range(10):
                key = {"_id": random.randrange(40)}
                match random.randrange(4):
                    case 0:
                        t.delete_one(key)
                    case 1:
                        t.replace_one(key, {"r": random.random()}, upsert=True)
                    case _:
                        t.update_one(key, random.choice(updates), upsert=True)
        host.end()
    workspace.run("--until-idle=1")
    assert db.raw_documents("copy") == db.raw_documents()
