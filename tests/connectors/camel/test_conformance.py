import pytest

from headrace.formats import opencdc
from headrace.testing import DestinationDriver, Replay, SourceDriver, checks_for, samples
from headrace.values import as_fields, to_json
from tests.support import stomp
from tests.support.camel import CAMEL, PATIENCE, QUICK, drop, visible

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("camel")]


class Reading(SourceDriver):
    command = CAMEL
    replay = Replay.REDELIVERS
    values = samples.JSON_VALUES
    patience = PATIENCE


class ReadingJms(Reading):
    def __init__(self, broker, folder):
        self.broker, self.queue = broker, stomp.new_name()
        self.settings = {**QUICK, **broker.settings(f"jms:queue:{self.queue}")}

    def put(self, rows):
        stomp.put(self.broker, self.queue, map(to_json, rows))
        return rows


class ReadingFiles(Reading):
    def __init__(self, broker, folder):
        self.folder = folder
        self.settings = {**QUICK, "camelRoute": f"file:{folder}?initialDelay=0&delay=50"}

    def put(self, rows):
        for row in rows:
            drop(self.folder, f"{row['id']:05}.json", to_json(row))
        return rows


class Writing(DestinationDriver):
    command = CAMEL
    upserts = False
    has_bad_input = True
    patience = PATIENCE


class WritingJms(Writing):
    def __init__(self, broker, folder):
        self.broker, self.queue, self.taken = broker, stomp.new_name(), []
        self.settings = {**QUICK, **broker.settings(f"jms:queue:{self.queue}")}

    def rows(self):
        self.taken += stomp.take_all(self.broker, self.queue)
        return [as_fields(opencdc.decode(body).after) for _, body in self.taken]

    def spoil(self, record):
        record.after["value"] = "x" * 3_000_000
        return "Frame size"


class WritingFiles(Writing):
    def __init__(self, broker, folder):
        self.folder = folder
        self.settings = {**QUICK, "camelRoute": f"file:{folder}"}

    def rows(self):
        """Camel's names count up within a process, and begin differently in each."""
        names = visible(self.folder)
        records = [opencdc.decode((self.folder / name).read_bytes()) for name in names]
        runs = {}
        for name, record in zip(names, records, strict=True):
            runs.setdefault(name.rpartition("-")[0], []).append(as_fields(record.after))
        return [row for run in sorted(runs.values(), key=lambda r: int(r[0]["id"])) for row in run]

    def spoil(self, record):
        record.metadata |= {"camel.binaryHeader.blob": "?"}
        return "base64"


# Each check starts a JVM or three, so each wire form goes with one component.
@pytest.mark.parametrize(
    ("driver", "check"),
    [
        pytest.param(driver, check, id=f"{driver.__name__}-{check}")
        for driver, packed in (
            (ReadingJms, False),
            (ReadingFiles, True),
            (WritingJms, False),
            (WritingFiles, True),
        )
        for check in checks_for(driver)
        if check.packed == packed
    ],
)
def test_conformance(driver, check, activemq, tmp_path):
    check.run(driver(activemq, tmp_path))
