import pytest

from headrace.formats import opencdc
from headrace.testing import DestinationDriver, Replay, SourceDriver, checks_for, samples
from headrace.values import as_fields
from tests.support.kafka import QUICK_SESSION, messages, new_group, produce, produce_rows
from tests.support.plugins import builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("servers")]


class Reading(SourceDriver):
    command = builtin("kafka")
    replay = Replay.REDELIVERS
    has_bad_input = True
    values = samples.JSON_VALUES

    def __init__(self, kafka):
        self.kafka, self.topic = kafka, kafka.new_topic()
        self.settings = {
            "servers": kafka.address,
            "topics": self.topic,
            "groupID": new_group(),
            "readFromBeginning": "true",
            "value.format": "json",
            **QUICK_SESSION,
        }

    def put(self, rows):
        produce_rows(self.kafka, self.topic, rows)
        return rows

    def put_bad(self):
        produce(self.kafka, self.topic, [{"key": b"k", "value": b"{broken"}])
        return b"{broken"


class Writing(DestinationDriver):
    command = builtin("kafka")
    upserts = False
    has_bad_input = True

    def __init__(self, kafka):
        self.kafka, self.topic = kafka, kafka.new_topic()
        self.settings = {"servers": kafka.address, "topic": self.topic}

    def rows(self):
        return [
            as_fields(opencdc.decode(m.value()).after) for m in messages(self.kafka, self.topic)
        ]

    def spoil(self, record):
        record.after["value"] = "x" * 2_000_000
        return "batchBytes"


@pytest.mark.parametrize(
    ("driver", "check"),
    [
        pytest.param(driver, check, id=f"{driver.__name__}-{check}")
        for driver in (Reading, Writing)
        for check in checks_for(driver)
    ],
)
def test_conformance(driver, check, kafka):
    check.run(driver(kafka))
