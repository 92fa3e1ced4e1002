import pytest
from bson import Binary, Decimal128, Int64

from headrace.testing import DestinationDriver, Replay, SourceDriver, checks_for, samples
from tests.support.mongo import not_utf8
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("mongo")]


class Snapshot(SourceDriver):
    """A row that is put during a snapshot may come twice, which the suite does not allow for."""

    command = builtin("mongo")
    replay = Replay.SEEKS
    follows = False
    values = (*samples.TEXTS, None, True, 2**53 + 1, 0.1, float("nan"), b"\0\xff", [], {"a": [{}]})

    def __init__(self, db):
        self.db, self.settings = db, db.source_settings()
        db.driver.create_collection("t")

    def put(self, rows):
        rows = [{"_id": row["id"], **row} for row in rows]
        self.db["t"].insert_many(rows)
        return rows


class Stream(Snapshot):
    """After a first start that leaves its mark, all rows come from the stream."""

    follows = has_bad_input = True

    def __init__(self, db):
        super().__init__(db)
        self.settings |= {"snapshot": "false", "onRecordFail": "DLQ"}
        db.streaming().kill()

    def put_bad(self):
        self.db.insert_raw([bad := not_utf8(10_000)])
        return bad


class Destination(DestinationDriver):
    command = builtin("mongo")
    upserts = True
    has_bad_input = True

    def __init__(self, db):
        self.db, self.settings = db, db.settings()

    def rows(self):
        found = self.db["t"].with_options(self.db.driver.codec_options.with_options(tz_aware=True))
        return [{k: _natural(v) for k, v in row.items()} for row in found.find({}, {"_id": 0})]

    def spoil(self, record):
        record.after["nul\0"] = 1
        return "nul"


def _natural(value):
    if isinstance(value, Int64):
        return int(value)
    if isinstance(value, Decimal128):
        return value.to_decimal()
    return value.as_uuid() if isinstance(value, Binary) else value


@pytest.mark.parametrize(
    ("driver", "check"),
    [
        pytest.param(driver, check, id=f"{driver.__name__}-{check}")
        for driver in (Snapshot, Stream, Destination)
        for check in checks_for(driver)
        if driver is not Stream or check.packed
    ],
)
def test_conformance(driver, check, db):
    check.run(driver(db))
