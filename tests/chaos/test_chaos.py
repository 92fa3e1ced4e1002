"""That the checker sees each kind of damage, and short campaigns."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.chaos import campaign
from tests.chaos.checker import Change, Promise, faults_in
from tests.chaos.systems import campaigns
from tests.chaos.systems.local import AppendedFile

EVERY, LATEST, ANY = Promise


@pytest.mark.parametrize(
    ("arrived", "verdicts"),
    [
        ("abc", ("", "", "")),
        ("ababcbc", ("", "", "")),
        ("ac", ("lost", "", "lost")),
        ("ab", ("lost", "lost", "lost")),
        ("", ("lost", "lost", "lost")),
        ("bac", ("reordered", "", "")),
        ("acbc", ("reordered", "", "")),
        ("abcb", ("reordered", "reordered", "")),
        ("abxc", ("changed", "changed", "changed")),
    ],
)
def test_the_checker(arrived, verdicts):
    sent, arrived = ([Change(1, value) for value in values] for values in ("abc", arrived))
    for promise, verdict in zip((EVERY, LATEST, ANY), verdicts, strict=True):
        assert "".join(faults_in(sent, arrived, promise)).partition(":")[0] == verdict


def test_a_row_that_outlives_its_delete_or_that_no_one_sent_is_a_fault():
    sent = [Change(1, "a"), Change(1, None)]
    assert not list(faults_in(sent, [], LATEST))
    found = faults_in(sent, [Change(1, "a"), Change(2, "a")], LATEST)
    assert [line[:14] for line in found] == ["lost: key 1: s", "changed: key 2"]


class Hasty(AppendedFile):
    settle_seconds = 3

    def __init__(self, site):
        super().__init__(site)
        command = shlex.join([sys.executable, str(Path(__file__).with_name("planted.py"))])
        (launcher := site.folder / "plugins/hasty").parent.mkdir()
        launcher.write_text(f"#!/bin/sh\nexec {command}\n")
        launcher.chmod(0o755)

    def connector(self):
        return super().connector() | {"plugin": "hasty"}


@pytest.mark.integration
@pytest.mark.parametrize(
    ("fault", "verdicts"), [("freeze_plugin", set()), ("kill_plugin", {"lost"})]
)
def test_a_planted_bug_shows_under_the_fault_that_it_needs(tmp_path, fault, verdicts):
    problems = campaign.run(Hasty, 1, 3 if verdicts else 1, tmp_path, [], [fault])
    assert {problem.partition(":")[0] for problem in problems} == verdicts


@pytest.mark.integration
@pytest.mark.timeout(400)
@pytest.mark.parametrize("name", ["from-postgres", "to-postgres", "to-folder"])
def test_a_short_campaign(tmp_path, name):
    kinds = "kill_host", "kill_plugin", "kill_server", "cut_connections", "fill_disk"
    assert campaign.run(campaigns()[name], 1, 5, tmp_path, [], kinds) == []
