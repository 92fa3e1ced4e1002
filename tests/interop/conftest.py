"""Conduit and its Go plugins are not installed by the tests. Without them, these are skipped."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from headrace_host.packaging import build
from headrace_host.recipes import of_builtin
from tests.support.host import Host


@pytest.fixture(scope="session")
def conduit_program():
    return os.environ.get("CONDUIT_BIN") or shutil.which("conduit") or pytest.skip("no Conduit")


@pytest.fixture
def go_plugins(workspace):
    """Puts Conduit's Go plugins with these names in the plugins folder."""
    folder = os.environ.get("CONDUIT_PLUGINS") or pytest.skip("no CONDUIT_PLUGINS")

    def install(*names):
        (workspace.folder / "plugins").mkdir()
        for name in names:
            (workspace.folder / "plugins" / name).symlink_to(
                Path(folder, name).resolve(strict=True)
            )

    return install


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    return lambda name: next(folder.glob(f"*-{name}"), None) or build(of_builtin(name), folder)


class Conduit:
    def __init__(self, program, engine, workspace, built):
        self._program, self._workspace, self._built = program, workspace, built
        self.engine = engine
        (workspace.folder / "connectors").mkdir()

    def install(self, *names):
        for name in names:
            (self._workspace.folder / "connectors" / name).symlink_to(self._built(name))

    def start(self, *pipelines):
        folder = self._workspace.folder
        self._workspace.write(*pipelines)
        command = [self._program, "run", "--api.enabled=false", "--pipelines.path=pipeline.yml"]
        command += ["--preview.pipeline-arch-v2"] * (self.engine == "v2")
        environment = {**os.environ, "XDG_STATE_HOME": str(folder / "state")}
        with (folder / "conduit.log").open("w") as log:
            self.process = Host(command, cwd=folder, env=environment, stdout=log, stderr=log)
        self.process.log_path = folder / "conduit.log"
        self._workspace.callback(self.process.end)
        self._workspace.callback(lambda: print(self.process.log))

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.finish()


@pytest.fixture(params=["default", "v2"])
def conduit(request, conduit_program, workspace, built):
    return Conduit(conduit_program, request.param, workspace, built)
