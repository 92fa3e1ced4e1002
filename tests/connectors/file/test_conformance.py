import csv
import io

import pytest

from headrace import Batch
from headrace.formats import opencdc
from headrace.testing import DestinationDriver, Replay, SourceDriver, checks_for, samples
from headrace.values import as_fields, to_json_lines
from tests.support.plugins import builtin


class JsonLines(SourceDriver):
    command = builtin("file")
    replay = Replay.SEEKS
    has_bad_input = True
    values = samples.JSON_VALUES
    format = "jsonl"
    bad = b'{"id": 3, "value"'

    def __init__(self, folder):
        self.path = folder / "rows"
        self.settings = {"path": str(self.path), "format": self.format}

    def append(self, data):
        with self.path.open("ab") as file:
            file.write(data)

    def put(self, rows):
        self.append(to_json_lines(rows))
        return rows

    def put_bad(self):
        self.append(self.bad + b"\n")
        return self.bad


class Lines(JsonLines):
    format = "lines"
    has_bad_input = False


class Csv(JsonLines):
    format = "csv"
    values = samples.TEXTS
    bad = b"3,one,too many"

    def put(self, rows):
        text = io.StringIO()
        writer = csv.DictWriter(text, rows[0])
        if not self.path.exists():
            writer.writeheader()
        writer.writerows(rows)
        self.append(text.getvalue().encode())
        return rows


class OpenCdc(JsonLines):
    format = "opencdc"

    def put(self, rows):
        self.append(opencdc.encode_lines(Batch.of(list(map(samples.record, rows)))))
        return rows


class Appending(DestinationDriver):
    command = builtin("file")
    upserts = False

    def __init__(self, folder):
        self.path = folder / "rows"
        self.settings = {"path": str(self.path)}

    def rows(self):
        return [
            as_fields(opencdc.decode(line).after) for line in self.path.read_bytes().splitlines()
        ]


@pytest.mark.parametrize(
    ("driver", "check"),
    [
        pytest.param(driver, check, id=f"{driver.__name__}-{check}")
        for driver in (Lines, JsonLines, Csv, OpenCdc, Appending)
        for check in checks_for(driver)
        # The formats differ before records reach the wire, so one of them runs on both forms.
        if check.packed or driver in (Csv, Appending)
    ],
)
def test_conformance(driver, check, tmp_path):
    check.run(driver(tmp_path))
