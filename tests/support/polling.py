"""Runs a source that polls a test's own server, in a pipeline that gets killed."""

import contextlib
import sqlite3
import threading
from base64 import b64decode

import psutil

from headrace.cdc.place import Place
from headrace.testing import eventually
from headrace.values import from_json
from tests.support.host import destination, is_gone, pipeline, source


class Crashes:
    """The source's records go to a file, whole."""

    def __init__(self, workspace, server, plugin, settings):
        self._workspace, self._server = workspace, server
        self._output = workspace.folder / "out.jsonl"
        polling = source(f"builtin:{plugin}", **{"pollMs": 20, "commitMs": 0, **settings})
        workspace.write(pipeline(polling, destination("builtin:file", path=self._output)))

    def records(self):
        text = self._output.read_bytes() if self._output.exists() else b""
        return list(map(from_json, text[: text.rfind(b"\n") + 1].splitlines()))

    def rows(self):
        return [record["payload"]["after"] for record in self.records()]

    def kill_after(self, requests, until=lambda: True):
        """Answers so many requests, and kills all once the position has moved past a page."""
        answer, killed = self._server.answer, threading.Event()
        left, before = threading.Semaphore(requests), self._position()

        def limited(request):
            if left.acquire(blocking=False):
                return answer(request)
            stuck.set()
            killed.wait(100)
            raise ConnectionError

        stuck = threading.Event()
        self._server.answer = limited
        self.kill_when(lambda: stuck.is_set() and self._has_moved(before) and until())
        self._server.answer = answer
        killed.set()

    def kill_when(self, condition):
        host = self._workspace.start()
        eventually(lambda: host.poll() is not None or condition(), 90)
        assert host.poll() is None, host.log
        processes = [*host.plugins(), host]
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        eventually(lambda: all(map(is_gone, processes)))

    def _has_moved(self, before):
        """The checkpoint of a fresh start does not count. It has the first record's token."""
        position, records = self._position(), self.records()
        if position in (before, None) or not records:
            return False
        return Place.parse(position).token != Place.parse(b64decode(records[0]["position"])).token

    def _position(self):
        if (self._workspace.folder / ".headrace/state.db").exists():
            with contextlib.suppress(sqlite3.OperationalError):
                return self._workspace.position() or None
        return None
