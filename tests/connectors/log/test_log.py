import json
import logging
import time

import pytest

from headrace.testing import DestinationDriver, RunningDestination, checks_for, eventually, samples
from headrace.values import from_json
from tests.support.plugins import builtin


class Driver(DestinationDriver):
    command = builtin("log")
    upserts = False

    def __init__(self, caplog):
        self.settings = {"level": "warn", "sdk.record.format": "payload"}
        self.caplog = caplog

    def rows(self):
        seen = None
        while seen != (seen := len(self.caplog.messages)):  # the pipe may still hold entries
            time.sleep(0.2)
        entries = [
            entry.getMessage() for entry in self.caplog.records if entry.levelname == "WARNING"
        ]
        return [from_json(entry.removeprefix("record=")) for entry in entries]


@pytest.mark.parametrize("check", checks_for(Driver), ids=str)
def test_conformance(check, caplog):
    check.run(Driver(caplog))


def test_an_entry_has_the_level_the_message_and_the_record(caplog):
    with RunningDestination(Driver.command, {"level": "error", "message": "100% odd"}) as log:
        log.start().write([samples.record({"id": 1})])
        (entry,) = eventually(lambda: caplog.records)
    message, record = entry.getMessage().split(" record=")
    assert (entry.levelno, message) == (logging.ERROR, "100% odd")
    assert json.loads(record)["payload"]["after"] == {"id": 1}
