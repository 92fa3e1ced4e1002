import pytest

from headrace.formats import opencdc
from headrace.testing import DestinationDriver, Replay, SourceDriver, checks_for, samples
from headrace.values import as_fields, to_json
from tests.services.rocketmq_client import Message
from tests.support.plugins import as_text, builtin

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("rocketmq")]


class Reading(SourceDriver):
    command = builtin("rocketmq")
    replay = Replay.REDELIVERS
    has_bad_input = True
    values = samples.JSON_VALUES

    def __init__(self, tool, settings):
        self.tool, self.topic = tool, tool.new_topic()
        self.settings = settings | {
            "consumer.topic": self.topic,
            "consumer.group": f"of-{self.topic}",
            "consumer.offset.reset.to": "earliest",
            "value.format": "json",
            "onRecordFail": "DLQ",
        }

    def put(self, rows):
        self.tool.send(self.topic, [Message(to_json(row), str(row["id"])) for row in rows])
        return rows

    def put_bad(self):
        self.tool.send(self.topic, [Message(b"{broken", "k")])
        return b"{broken"


class Writing(DestinationDriver):
    command = builtin("rocketmq")
    upserts = False
    has_bad_input = True

    def __init__(self, tool, settings):
        self.tool, self.topic = tool, tool.new_topic()
        self.settings = settings | {"topic": self.topic}

    def rows(self):
        return [as_fields(opencdc.decode(m.body).after) for m in self.tool.read(self.topic)]

    def spoil(self, record):
        record.key = b"k\x02DELAY\x013"
        return "key"


@pytest.mark.parametrize(
    ("driver", "check"),
    [
        pytest.param(driver, check, id=f"{driver.__name__}-{check}")
        for driver in (Reading, Writing)
        for check in checks_for(driver)
    ],
)
def test_conformance(driver, check, tool, connection, tmp_path):
    check.run(driver(tool, as_text(connection | {"stateDir": tmp_path})))
