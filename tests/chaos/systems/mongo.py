from pymongo import DeleteOne, UpdateOne

from headrace import Operation
from tests.chaos.checker import Change, Promise
from tests.chaos.systems.base import Origin, Target, change_in
from tests.services import Mongo
from tests.support.host import destination, source


class Collection:
    has_deletes = True

    def __init__(self, site):
        self.server = Mongo()
        self.server.proxy = site.proxy
        site.enter_context(self.server)
        self.db = site.enter_context(self.server.connect(w="majority", journal=True)).chaos
        self.settings = {"uri": self.server.set_address, "database": self.db.name}


class Changing(Collection, Origin):
    start_seconds = 5

    def __init__(self, site):
        super().__init__(site)
        # Without images, an update brings the document's present state, and not every change.
        self.db.create_collection("t", changeStreamPreAndPostImages={"enabled": True})

    def connector(self):
        return source("mongo", **self.settings)

    def put(self, changes):
        self.db.t.bulk_write(list(map(_write, changes)))

    def change_of(self, record):
        is_delete = record.operation == Operation.DELETE
        return Change(record.key["_id"], None if is_delete else record.after["value"])


class Copy(Collection, Target):
    promise = Promise.LATEST_STATE

    def connector(self):
        return destination("mongo", **self.settings)

    def changes(self):
        return list(map(change_in, self.db.t.find()))


def _write(change):
    if change.value is None:
        return DeleteOne({"_id": change.id})
    return UpdateOne({"_id": change.id}, {"$set": {"value": change.value}}, upsert=True)


CAMPAIGNS = {"from-mongo": Changing, "to-mongo": Copy}
