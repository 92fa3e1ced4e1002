from headrace.record import Operation
from tests.chaos.checker import Change, Promise
from tests.chaos.systems.base import Origin, Target
from tests.services.redis import Redis
from tests.support.host import destination, source


class Database:
    def __init__(self, site):
        self.server = site.enter_context(Redis())
        self.uri = f"redis://:{self.server.password}@127.0.0.1:{site.proxy(self.server.port)}"
        self.db = site.enter_context(self.server.connect(decode_responses=True))


class Stream(Database, Origin):
    def connector(self):
        return source("redis", uri=self.uri, mode="stream", group="g", **{"redis.key": "t"})

    def put(self, changes):
        with self.db.pipeline() as transaction:
            for change in changes:
                transaction.xadd("t", change.row)
            transaction.execute()


class Hashes(Database):
    promise, has_deletes = Promise.LATEST_STATE, True


class ChangingHashes(Hashes, Origin):
    def connector(self):
        return source("redis", uri=self.uri, mode="keys")

    def put(self, changes):
        with self.db.pipeline() as transaction:
            for change in changes:
                if change.value is None:
                    transaction.delete(change.id)
                else:
                    transaction.hset(change.id, mapping=change.row)
            transaction.execute()

    def change_of(self, record):
        if record.operation == Operation.DELETE:
            return Change(int(record.key), None)
        return super().change_of(record)


class Copy(Hashes, Target):
    def connector(self):
        return destination("redis", uri=self.uri, mode="hashes")

    def changes(self):
        keys = self.db.keys()
        with self.db.pipeline() as transaction:
            for key in keys:
                transaction.hget(key, "value")
            values = transaction.execute()
        return [Change(int(k.removeprefix("t:")), v) for k, v in zip(keys, values, strict=True)]


CAMPAIGNS = {"from-redis-stream": Stream, "from-redis-keys": ChangingHashes, "to-redis": Copy}
