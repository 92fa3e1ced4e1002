"""Plugins that are not built on our SDK."""

import shlex
import subprocess
import sys
from pathlib import Path

from tests.services.packages import CACHE, installing

CONDUIT_SDK = "conduit-connector-sdk==0.1.0.dev1"
GO_EXAMPLE = Path(__file__).parents[2] / "examples/go-connector"


def conduit_sdk_python() -> Path:
    """A Python that has Conduit's SDK, whose requirements are kept apart from ours."""
    folder = CACHE / CONDUIT_SDK.replace("==", "-")
    with installing():
        if not (folder / "complete").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            subprocess.run([folder / "bin/pip", "install", "--quiet", CONDUIT_SDK], check=True)
            (folder / "complete").touch()
    return folder / "bin/python"


def go_programs() -> Path:
    """Builds the Go example. Returns the folder with its programs."""
    with installing():
        buf = Path(sys.executable).with_name("buf")
        subprocess.run(["make", "--silent", f"BUF={buf}"], cwd=GO_EXAMPLE, check=True)
    return GO_EXAMPLE / "bin"


def write_launcher(path: Path, *command: object) -> Path:
    """An executable that runs the command."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\nexec {shlex.join(map(str, command))}\n")
    path.chmod(0o755)
    return path
