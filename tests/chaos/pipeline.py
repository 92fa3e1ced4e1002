"""A running host between two ends, with a workload going through it."""

import contextlib
import re
import sqlite3
import time
import urllib.request

from headrace_file.position import Position
from tests.chaos.checker import faults_in
from tests.chaos.systems.base import Origin
from tests.chaos.systems.local import FollowedFile, Witness
from tests.chaos.workload import Workload
from tests.services.base import free_ports
from tests.support.host import pipeline, query

PATIENCE_SECONDS = 240
"""Longer than any connector takes to give up a silent connection."""


class Pipeline:
    def __init__(self, site, kind, seed):
        self.site, self.tested = site, kind(site)
        if isinstance(self.tested, Origin):
            self._origin, self._target = self.tested, Witness(site, self.tested.change_of)
        else:
            self._origin, self._target = FollowedFile(site), self.tested
        self.tested_id = "in" if self.tested is self._origin else "out"
        site.write(pipeline(self._origin.connector(), self._target.connector()))
        self.workload = Workload(self._origin, seed, self.tested.has_deletes, self.tested.batch)
        site.callback(lambda: self.workload.is_alive() and self.workload.finish())

    def begin(self):
        """A source is to be streaming before its first change, or a snapshot would merge some."""
        self.start_host()
        self._await(self._is_ready, "did not start")
        time.sleep(self.tested.start_seconds)
        self.workload.start()
        self.await_progress()

    def start_host(self):
        (self._port,) = free_ports(1)
        self.host = self.site.start(f"--state={self.site.disk}/state", f"--http={self._port}")

    def await_progress(self):
        """Until a change arrives that is made from now on. A backlog proves nothing."""
        self.workload.await_batch()
        if self.tested is self._target:  # which is not asked, since reading a queue empties it
            count = len(self.workload.sent)
            self._await(lambda: self._lines_acked() > count, "is stuck")
        else:
            old = set(self._origin.wanted(self.workload.sent, self._arrived()))
            self._await(lambda: time.sleep(0.3) or not old.issuperset(self._arrived()), "is stuck")

    def problems(self):
        """Ends the workload, and gives the pipeline time for as long as it makes progress."""
        self.workload.finish()
        assert not (self.workload.error or self.workload.is_alive()), self.workload.error
        assert len(self.workload.sent) > self.tested.batch
        written, found = None, ["what arrived could not be read"]
        while found:
            if written != (written := self._written()):
                deadline = time.monotonic() + self.tested.settle_seconds
            elif time.monotonic() > deadline:
                break
            time.sleep(1)
            try:
                found = self._compare()
            except Exception as error:  # its client may not know yet that the server is back
                found = [f"what arrived could not be read: {error!r}"]
        # A replay that is still under way must not undo anything.
        self.host.terminate()
        self.host.finish()
        logs = "".join(path.read_text() for path in self.site.folder.glob("host-*.log"))
        return self._compare() + ["a host printed a traceback"] * ("Traceback" in logs)

    def _arrived(self):
        with contextlib.suppress(FileNotFoundError):
            return self._target.changes()
        return []

    def _lines_acked(self):
        statement = "SELECT position FROM connectors WHERE connector = 'in'"
        with contextlib.suppress(sqlite3.OperationalError):  # a new host may be making it
            for (position,) in query(self.site.disk / "state/state.db", statement):
                return Position.decode(position).line if position else 0
        return 0

    def _compare(self):
        arrived = self._target.changes()
        wanted = self._origin.wanted(self.workload.sent, arrived)
        return list(faults_in(wanted, arrived, self.tested.promise))

    def _await(self, condition, complaint):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert self.host.poll() is None, f"the host has exited:\n{self.host.log[-1500:]}"
            assert time.monotonic() < deadline, (
                f"the pipeline {complaint}:\n{self.host.log[-1500:]}"
            )
            time.sleep(0.2)

    def _is_ready(self):
        return bool(self._get("readyz"))

    def _written(self):
        found = re.search(r"^headrace_records_written_total\S* (\S+)", self._get("metrics"), re.M)
        return float(found[1]) if found else 0

    def _get(self, path):
        with contextlib.suppress(OSError):
            url = f"http://127.0.0.1:{self._port}/{path}"
            with urllib.request.urlopen(url, timeout=10) as answer:
                return answer.read().decode()
        return ""
