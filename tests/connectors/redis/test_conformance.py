import pytest

from headrace.testing import (
    DestinationDriver,
    Replay,
    SourceDriver,
    checks_for,
    plugin_checks,
    samples,
)
from headrace.values import as_fields, from_json, to_json, to_text
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("redis")]


class OnSite:
    command = builtin("redis")

    def __init__(self, site):
        self.site, self.db, self.name = site, site.db, site.name
        self.settings = site.settings(self.mode, **self.more)


class Fields(OnSite, SourceDriver):
    values = (*samples.TEXTS, "nul\0inside", b"\0\xff")

    def put(self, rows):
        with self.db.pipeline() as pipeline:
            for row in rows:
                self.add(pipeline, row)
            pipeline.execute()
        return rows


class Stream(Fields):
    mode, more = "stream", {"onRecordFail": "DLQ"}
    replay = Replay.SEEKS
    has_bad_input = True

    def add(self, pipeline, row):
        pipeline.xadd(self.name, row)

    def put_bad(self):
        self.db.xadd(self.name, {b"\xff": "v"})
        return b"*2\r\n$1\r\n\xff\r\n$1\r\nv\r\n"


class Group(Stream):
    more = Stream.more | {"group": "g"}
    replay = Replay.REDELIVERS


class Keyspace(Fields):
    mode, more = "keys", {}
    replay = Replay.REDELIVERS

    def add(self, pipeline, row):
        pipeline.hset(f"row:{row['id']:06}", mapping=row)


class Channel(Fields):
    mode, more = "pubsub", {}
    replay = Replay.NEVER
    values = samples.JSON_VALUES

    def add(self, pipeline, row):
        pipeline.publish(self.name, to_json(row))


class Flat(OnSite, DestinationDriver):
    has_bad_input = True

    def row_of(self, fields):
        row = {name.decode(): _text_or_bytes(value) for name, value in fields.items()}
        return {"value": None} | row

    def stored_form(self, value):
        return value if value is None or isinstance(value, bytes) else to_text(value)


class ToStream(Flat):
    mode, more = "stream", {}
    upserts = False

    def rows(self):
        return [self.row_of(fields) for _, fields in self.db.xrange(self.name)]

    def spoil(self, record):
        record.after = None
        return "payload"


class ToHashes(Flat):
    mode, more = "hashes", {}
    upserts = True

    def rows(self):
        with self.db.pipeline() as pipeline:
            for key in self.db.keys("rows:*"):
                pipeline.hgetall(key)
            return list(map(self.row_of, pipeline.execute()))

    def spoil(self, record):
        record.key = {"id": None}
        return "id"


class ToKeys(OnSite, DestinationDriver):
    mode, more = "keys", {}
    upserts = has_bad_input = True
    spoil = ToHashes.spoil

    def rows(self):
        return list(map(from_json, self.db.mget(self.db.keys("rows:*"))))


class ToChannel(OnSite, DestinationDriver):
    mode, more = "pubsub", {}
    upserts, has_bad_input = False, True
    spoil = ToStream.spoil

    def __init__(self, site):
        super().__init__(site)
        self.listener = site.enter_context(self.db.pubsub())
        self.listener.subscribe(self.name)
        assert self.listener.get_message(timeout=30)["type"] == "subscribe"

    def rows(self):
        self.db.publish(self.name, "end")
        messages = iter(lambda: self.listener.get_message(timeout=30)["data"], b"end")
        return list(map(as_fields, messages))


def _text_or_bytes(value):
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value


def _tells_something_new(driver, check):
    """What all modes share, such as stopping and the plain form, is checked for one of them."""
    name = check.function.__name__
    if driver in (Stream, ToHashes):
        return check.packed or "awkward" in name or check.function in plugin_checks.CHECKS
    return check.packed and not name.startswith(("stops_w", "answers_single", "keeps_neighbouring"))


@pytest.mark.parametrize(
    ("driver", "check"),
    [
        pytest.param(driver, check, id=f"{driver.__name__}-{check}")
        for driver in (Stream, Group, Keyspace, Channel, ToStream, ToHashes, ToKeys, ToChannel)
        for check in checks_for(driver)
        if _tells_something_new(driver, check)
    ],
)
def test_conformance(driver, check, site):
    check.run(driver(site))
