import pytest

from headrace.testing import DestinationDriver, Replay, SourceDriver, checks_for
from headrace.values import from_json, to_json
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("etcd")]


class Source(SourceDriver):
    """The snapshot is exact, so one driver serves for it and for the watch."""

    command = builtin("etcd")
    replay = Replay.SEEKS

    def __init__(self, space):
        self.space, self.settings = space, space.settings()

    def put(self, rows):
        self.space.write({b"%05d" % row["id"]: to_json(row) for row in rows})
        return rows


class Destination(DestinationDriver):
    command = builtin("etcd")
    upserts = has_bad_input = True

    def __init__(self, space):
        self.space, self.settings = space, space.settings()

    def rows(self):
        return list(map(from_json, self.space.read().values()))

    def spoil(self, record):
        record.after["value"] = "x" * 1_600_000
        return "maxRequestBytes"


@pytest.mark.parametrize(
    ("driver", "check"),
    [
        pytest.param(driver, check, id=f"{driver.__name__}-{check}")
        for driver in (Source, Destination)
        for check in checks_for(driver)
    ],
)
def test_conformance(driver, check, space):
    check.run(driver(space))
