"""A real data set from CSV to SQLite, cell for cell, through crashes."""

import csv
import random
import sqlite3
import time

import psutil
import pytest

from benchmarks.datasets import FLIGHTS, flights_csv
from headrace.testing import eventually
from tests.support.host import destination, pipeline, query, source

pytestmark = [pytest.mark.integration, pytest.mark.timeout(600)]

KILLS = 30


def count(db):
    try:
        return query(db, "SELECT max(rowid) FROM flights")[0][0] if db.exists() else 0
    except sqlite3.OperationalError:
        return 0


@pytest.mark.parametrize("kills", [0, KILLS])
@pytest.mark.parametrize(
    "key_fields", ["", "time_hour,carrier,flight"], ids=["origin", "keyFields"]
)
def test_flights_arrive_whole(workspace, key_fields, kills):
    # Small batches and a rate limit stretch the run, so that every kill finds it unfinished.
    slow = {"sdk.rate.perSecond": 30_000, "sdk.rate.burst": 700} if kills else {}
    reader = source("file", path=flights_csv(), format="csv", follow=False, keyFields=key_fields)
    workspace.write(pipeline(reader, destination("sqlite", path="out.db", **slow)))
    db, chance = workspace.folder / "out.db", random.Random(key_fields)
    host = workspace.start()
    for kill in range(kills):
        if chance.random() < 0.7:  # otherwise it strikes during start-up or recovery
            before = count(db)
            eventually(lambda before=before: count(db) > before)
        time.sleep(chance.uniform(0, 0.2))
        assert count(db) < FLIGHTS
        if victim := [None, "headrace_file", "headrace_sqlite"][kill % 3]:
            eventually(lambda victim=victim, host=host: kill_plugin(host, victim))
        else:
            host.end()
            host = workspace.start()
    host.finish()

    with flights_csv().open(newline="") as file:
        names, *rows = map(tuple, csv.reader(file))
    assert len(rows) == FLIGHTS
    assert query(db, f"SELECT {', '.join(names)} FROM flights ORDER BY rowid") == rows


def kill_plugin(host, module):
    try:
        victims = [plugin for plugin in host.plugins() if module in plugin.cmdline()]
        for victim in victims:
            victim.kill()
    except psutil.Error:
        return False
    return victims
