"""Runs the `headrace` command in a folder of its own."""

import contextlib
import shlex
import sqlite3
import sys
from pathlib import Path

import psutil
import yaml

from tests.support.plugins import PUPPET, Journal, as_text

HEADRACE = str(Path(sys.executable).with_name("headrace"))


def source(plugin, id="in", **settings):
    return {"id": id, "type": "source", "plugin": plugin, "settings": as_text(settings)}


def destination(plugin, id="out", **settings):
    return {"id": id, "type": "destination", "plugin": plugin, "settings": as_text(settings)}


def processor(plugin, condition="", id=None, **settings):
    return {
        "id": id or plugin,
        "plugin": plugin,
        "condition": condition,
        "settings": as_text(settings),
    }


def pipeline(*connectors, id="test", dead_letters=None, processors=()):
    queue = {} if dead_letters is None else {"dead-letter-queue": dead_letters}
    steps = {"processors": list(processors)} if processors else {}
    return {"id": id, "connectors": list(connectors), **steps, **queue}


class Host(psutil.Popen):
    @property
    def log(self):
        return self.log_path.read_text()

    def plugins(self):
        """The plugin processes that are alive, without the shells that watch over them."""
        found = []
        for child in self.children():
            with contextlib.suppress(psutil.Error):
                if (
                    child.cmdline()[:1] not in ([], ["/bin/sh"])
                    and child.cmdline() != self.cmdline()
                ):
                    found.append(child)
        return found

    def end(self):
        if self.poll() is None:
            self.kill()
            self.wait()

    def finish(self, status=0):
        assert self.wait(100) == status, self.log
        assert "Traceback" not in self.log or "unexpected error in the connector" in self.log
        return self.log


class Workspace(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._runs = 0

    def journal(self, name):
        return Journal(self.folder / f"{name}.journal")

    def puppet(self, role, id, plugin="puppet", **settings):
        """A connector whose journal has its id."""
        launcher = self.folder / "plugins" / plugin
        launcher.parent.mkdir(exist_ok=True)
        launcher.write_text(f"#!/bin/sh\nexec {shlex.join(PUPPET)} --{plugin}\n")
        launcher.chmod(0o755)
        return role(plugin, id, journal=self.journal(id), **settings)

    def write(self, *pipelines):
        text = yaml.safe_dump({"version": "2.2", "pipelines": list(pipelines)}, sort_keys=False)
        (self.folder / "pipeline.yml").write_text(text)

    def start(self, *options, command="run", path="pipeline.yml", **popen):
        self._runs += 1
        log_path = self.folder / f"host-{self._runs}.log"
        has_plugins = (self.folder / "plugins").exists()
        plugins = (
            ["--plugins=plugins"] if has_plugins and command not in ("status", "reset") else []
        )
        with log_path.open("w") as log:
            arguments = [HEADRACE, command, *filter(None, [path]), *plugins, *options]
            host = Host(arguments, cwd=self.folder, stdout=log, stderr=log, **popen)
        host.log_path = log_path
        self.callback(host.end)
        return host

    def run(self, *options, status=0, **more):
        return self.start(*options, **more).finish(status)

    def position(self, connector="in"):
        rows = query(
            self.folder / ".headrace/state.db", "SELECT connector, position FROM connectors"
        )
        return dict(rows).get(connector)


def query(path, statement):
    with contextlib.closing(sqlite3.connect(path, timeout=30)) as db, db:
        return db.execute(statement).fetchall()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
