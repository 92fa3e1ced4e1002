"""The conformance suite fails plugins that are broken on purpose."""

import sys

import pytest

from headrace.testing import checks_for
from tests.connectors.file.test_conformance import Appending, JsonLines
from tests.connectors.sqlite.test_sqlite import Driver as Sqlite

SKIPS_ONE = """
from headrace_file import connector, source
resume = source.FileSource._resume
source.FileSource._resume = lambda self, at: (resume(self, at), self._poll(1))
"""
ACKS_EARLY = """
from headrace_file import connector, destination
destination.FileDestination.write = lambda self, records: None
"""
ROUNDS_NUMBERS = """
from headrace_sqlite import connector, schema
schema.convert_column = lambda items, *_: [float(v) if isinstance(v, int) else v for v in items]
"""


@pytest.mark.parametrize(
    ("driver_class", "sabotage", "name"),
    [
        (JsonLines, SKIPS_ONE, "replays_after_kill_9-packed"),
        (Appending, ACKS_EARLY, "writes_before_it_acks-plain"),
        (Sqlite, ROUNDS_NUMBERS, "keeps_neighbouring_large_keys_apart-packed"),
    ],
    ids=["skips", "acks early", "rounds"],
)
def test_a_broken_plugin_fails(driver_class, sabotage, name, tmp_path):
    driver = driver_class(tmp_path)
    driver.command = [sys.executable, "-c", f"{sabotage}\nconnector.serve()"]
    (check,) = (check for check in checks_for(driver_class) if str(check) == name)
    with pytest.raises(AssertionError, match=r"row \d+ is|there are \d+ rows"):
        check.run(driver)
