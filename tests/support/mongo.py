"""A database to change, and the plugins that read and write it."""

import contextlib
import uuid
from datetime import datetime
from functools import reduce

from bson import (
    Binary,
    Code,
    CodecOptions,
    DatetimeMS,
    Decimal128,
    Int64,
    MaxKey,
    MinKey,
    ObjectId,
    Regex,
    Timestamp,
    encode,
)
from bson.raw_bson import RawBSONDocument

from headrace.testing import RunningDestination, RunningSource
from tests.support.plugins import as_text, builtin


class Database(contextlib.ExitStack):
    """`db["t"]` is the driver's collection."""

    def __init__(self, mongo, folder):
        super().__init__()
        self.mongo, self.folder = mongo, folder
        self.name = f"test_{uuid.uuid4().hex[:12]}"
        self.client = self.enter_context(mongo.connect())
        self.callback(self.client.drop_database, self.name)
        self.driver = self.client[self.name]

    def __getitem__(self, name):
        return self.driver[name]

    def settings(self, collection="t", more=()):
        settings = {"uri": self.mongo.address, "database": self.name, "collection": collection}
        return as_text(settings | {"stateDir": self.folder, **dict(more)})

    def source_settings(self, collection="t", more=()):
        return self.settings(collection, {"commitMs": 20, **dict(more)})

    def source(self, collection="t", more=(), position=None, packed=True):
        """Once it has started, it misses no change."""
        running = RunningSource(builtin("mongo"), self.source_settings(collection, more), packed)
        return self.enter_context(running).start(position)

    def streaming(self, collection="t", more=(), **options):
        return self.source(collection, {"snapshot": False, **dict(more)}, **options)

    def destination(self, collection="t", more=(), packed=True):
        running = RunningDestination(builtin("mongo"), self.settings(collection, more), packed)
        return self.enter_context(running).start()

    def documents(self, name="t"):
        return list(self[name].find(sort=[("_id", 1)]))

    def raw_documents(self, name="t"):
        """The very bytes, which tell types and the order of fields apart."""
        collection = self[name].with_options(CodecOptions(RawBSONDocument))
        return [bytes(document.raw) for document in collection.find(sort=[("_id", 1)])]

    def insert_raw(self, documents, name="t"):
        raw = list(map(RawBSONDocument, documents))
        reply = self.driver.command("insert", name, documents=raw, bypassEmptyTsReplacement=True)
        assert reply["n"] == len(raw), reply

    def keep_images(self, name="t"):
        self.driver.command("collMod", name, changeStreamPreAndPostImages={"enabled": True})

    @contextlib.contextmanager
    def failing(self, commands, mode, **how):
        """Has the server fail the plugins' commands of these names, as often as the mode says."""
        data = {"failCommands": commands, "appName": "headrace", **how}
        configure = self.client.admin.command
        configure("configureFailPoint", "failCommand", mode=mode, data=data)
        try:
            yield
        finally:
            configure("configureFailPoint", "failCommand", mode="off")


def element(kind, name, data=b""):
    return b"%c%b\0%b" % (kind, name, data)


def document(*elements):
    """For what the driver cannot write."""
    body = b"".join(elements)
    return (len(body) + 5).to_bytes(4, "little") + body + b"\0"


def string(data):
    return (len(data) + 1).to_bytes(4, "little") + data + b"\0"


def not_utf8(number):
    return document(
        element(16, b"_id", number.to_bytes(4, "little")), element(2, b"v", string(b"\xff"))
    )


def ids(records):
    return [record.key["_id"] for record in records]


def outline(records):
    return [(str(r.operation), r.key["_id"], r.before, r.after) for r in records]


def checkpoint(source):
    """The next position that the source stores without a record."""
    last = source.last_position
    while source.last_position == last:
        assert source.receive(30)
    return source.last_position


def awkward_documents():
    """As bytes: every BSON type, and what could be taken for another."""
    oid = ObjectId("65f0c0ffee0123456789abcd")
    values = [
        *(1, Int64(1), 1.0, -0.0, 1e300, Int64(2**63 - 1), float("nan"), float("-inf"), "NaN"),
        *map(Decimal128, ("1", "1.10", "1.5", "1E+3", "0E-8", "-0", "-NaN", "Infinity", "9" * 34)),
        *(oid, str(oid), "", "nul\0", True, None, MinKey(), MaxKey(), "MinKey"),
        *(
            b"\0\xff",
            Binary(b"old", 2),
            Binary(b"u" * 16, 3),
            Binary(b"u" * 16, 4),
            Binary(b"", 128),
        ),
        *(Regex("^a/b$", "imsux"), Timestamp(0, 0), Timestamp(2**32 - 1, 7), {"t": 1, "i": 2}),
        *(datetime(1, 1, 1), datetime(2027, 1, 2, 3, 4, 5, 6000), "2027-01-02T03:04:05Z"),
        *(DatetimeMS(-(2**63)), DatetimeMS(2**50), Code("f()"), Code("f(x)", {"x": Int64(1)})),
        *(
            {"$oid": str(oid)},
            {"$numberLong": "1"},
            {"$date": 0},
            {"z": 1, "a": {"y": 2.0, "b": 3}},
        ),
        {"$ref": "c", "$id": oid, "$db": "d", "extra": 1.0},
        {"$id": 1, "extra": 2, "$ref": "c", "$db": None},
        *([], {}, [[]], [1, 1.0, Int64(1), None], [oid, oid], [{"b": 1.0, "a": oid}, {"c": []}]),
        reduce(lambda inner, _: {"in": [inner, 1.0]}, range(70), oid),
    ]
    documents = [encode({"_id": number, "z": 1, "v": value}) for number, value in enumerate(values)]
    ids = (
        oid,
        str(oid),
        None,
        1.5,
        float("nan"),
        Int64(-1),
        Decimal128("2.50"),
        True,
        b"id",
        MinKey(),
    )
    ids += {"b": 1, "a": 2.0}, {"a": 2.0, "b": 1}, datetime(2027, 1, 2), Binary(b"u" * 16, 4)
    ids += ({"$ref": "c", "$id": 1.0},)
    documents += [encode({"_id": own, "z": 2}) for own in ids]
    documents.append(encode({"_id": "names", "$set": {"a": 1}, "a.b": 2.0, "": 3, '"%s': oid}))
    deprecated = (
        element(2, b"_id", string(b"deprecated")),
        element(14, b"symbol", string(b"text")),
        element(6, b"undefined"),
        element(12, b"pointer", string(b"c") + oid.binary),
        element(4, b"array", document(element(6, b"0"), element(10, b"1"))),
    )
    return [*documents, document(*deprecated)]
