"""A folder on each file system, which tests fill and inspect without the connector."""

import contextlib
import json
import os
import secrets
from pathlib import Path

import pytest

from headrace import Record
from headrace.testing import RunningDestination, RunningSource
from tests.services.s3 import BUCKET
from tests.support.plugins import as_text, builtin

STAGING = ".headrace-staging"
REMOTE = "hdfs", "s3", "sftp"


def marks_for(name):
    return [pytest.mark.integration, pytest.mark.xdist_group(f"file-{name}")]


def slow(test):
    """For a test that needs no server, but many processes or seconds."""
    integration, group = marks_for("local")
    return integration(group(test))


def on(*names):
    places = [pytest.param(name, marks=marks_for(name)) for name in names]
    return pytest.mark.parametrize("place", places, indirect=True)


everywhere = on("local", *REMOTE)


def records_of(*payloads):
    return [Record(b"", after=payload) for payload in payloads]


class Local(contextlib.ExitStack):
    def __init__(self, scratch, server=None):
        super().__init__()
        self.scratch, self.server = scratch, server
        self.root = scratch / "files"
        self.root.mkdir()
        self.location = {"path": self.root}

    def settings(self, role, **more):
        quick = {"settle": "0s", "settleUnended": "0s", "pollMs": 20} if role == "source" else {}
        return as_text({**self.location, "stateDir": self.scratch / role, **quick, **more})

    def source(self, position=None, **settings):
        running = RunningSource(builtin("file"), self.settings("source", **settings))
        return self.enter_context(running).start(position)

    def destination(self, **settings):
        settings = self.settings("destination", **{"path.format": ".", **settings})
        return self.enter_context(RunningDestination(builtin("file"), settings)).start()

    def put(self, name, data):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.scratch / "draft").write_bytes(data)
        (self.scratch / "draft").replace(self.root / name)

    def remove(self, name):
        (self.root / name).unlink()

    def read(self, name):
        return (self.root / name).read_bytes()

    def names(self):
        found = (Path(top, name) for top, _, names in os.walk(self.root) for name in names)
        return [str(path.relative_to(self.root)) for path in found]

    def staged(self):
        return [name for name in self.names() if name.startswith(STAGING)]

    def visible(self):
        return {name: self.read(name) for name in sorted(self.names()) if STAGING not in name}


class OnSftp(Local):
    def __init__(self, scratch, server):
        super().__init__(scratch, server)
        self.location = {
            "uri": f"{server.uri}{self.root}",
            "fsspec.options": json.dumps({"key_filename": str(server.keys / "user_key")}),
            "knownHosts": server.keys / "known_hosts",
        }


class OnS3(Local):
    def __init__(self, scratch, server):
        super().__init__(scratch, server)
        self.client, self.root = server.connect(), f"{BUCKET}/{secrets.token_hex(6)}"
        self.location = {"uri": f"s3://{self.root}", "fsspec.options": json.dumps(server.options)}

    def put(self, name, data):
        self.client.pipe_file(f"{self.root}/{name}", data)

    def remove(self, name):
        self.client.rm_file(f"{self.root}/{name}")

    def read(self, name):
        return self.client.cat_file(f"{self.root}/{name}")

    def names(self):
        found = self.client.find(BUCKET, prefix=self.root.partition("/")[2])
        return [path.removeprefix(f"{self.root}/") for path in found if not path.endswith("/")]


class OnHdfs(Local):
    def __init__(self, scratch, server):
        super().__init__(scratch, server)
        self.client, self.root = server.connect(), f"/{secrets.token_hex(6)}"
        self.client.mkdirs(self.root)
        self.location = {"uri": f"{server.address}{self.root}"}

    def put(self, name, data):
        draft = f"{self.root}.{secrets.token_hex(4)}"  # a killed server can leave one behind
        with self.client.create(draft) as file:
            file.write(data)
        self.client.mkdirs(f"{self.root}/{name}".rpartition("/")[0], create_parent=True)
        self.client.rename(draft, f"{self.root}/{name}", overwrite=True)

    def remove(self, name):
        self.client.delete(f"{self.root}/{name}")

    def read(self, name):
        return self.client.read(f"{self.root}/{name}").read()

    def names(self):
        found = self.client.list_status(self.root, recursive=True)
        return [status.path.removeprefix(f"{self.root}/") for status in found if not status.isdir]
