import itertools

import pytest

from headrace.formats import opencdc
from headrace.testing import (
    DestinationDriver,
    Replay,
    RunningDestination,
    SourceDriver,
    checks_for,
    eventually,
    samples,
)
from headrace.values import as_fields, to_json_lines
from tests.connectors.file.places import REMOTE, marks_for
from tests.support.plugins import builtin

# These touch no file system.
SAME_EVERYWHERE = "describes_itself", "tears_down_without", "refuses_bad", "is_deleted_without"


class Watching(SourceDriver):
    command = builtin("file")
    replay = Replay.SEEKS
    has_bad_input = True
    values = samples.JSON_VALUES

    def __init__(self, place):
        self.place, self.numbers = place, itertools.count()
        self.settings = place.settings("source", format="jsonl")

    def put(self, rows):
        self.place.put(f"{next(self.numbers)}.jsonl", to_json_lines(rows))
        return rows

    def put_bad(self):
        self.place.put(f"{next(self.numbers)}.jsonl", b"{broken\n")
        return b"{broken"


class Rolling(DestinationDriver):
    command = builtin("file")
    upserts = False

    def __init__(self, place):
        self.place = place
        rolling = {"path.maxRows": 1100, "path.maxAge": "300ms"}
        self.settings = place.settings("destination", **rolling)

    def rows(self):
        if self.place.staged():  # a writer that lives rolls soon; one that was killed needs a start
            with RunningDestination(self.command, self.settings) as successor:
                successor.start()
                eventually(lambda: not self.place.staged())
        lines = b"".join(self.place.visible().values()).splitlines()
        return [as_fields(opencdc.decode(line).after) for line in lines]


@pytest.mark.parametrize(
    ("place", "driver", "check"),
    [
        pytest.param(name, driver, check, marks=marks_for(name), id=f"{name}-{check}")
        for name in ("local", *REMOTE)
        for driver in (Watching, Rolling)
        for check in checks_for(driver)
        if not str(check).startswith(SAME_EVERYWHERE)
        # The file systems differ before records reach the wire, so one of them runs on both forms.
        and (check.packed or name == "local" or "during_open" in str(check))
    ],
    indirect=["place"],
)
def test_conformance(place, driver, check):
    check.run(driver(place))
