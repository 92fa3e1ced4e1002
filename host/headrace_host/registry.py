"""Finds the executable that a pipeline file means by a plugin's name."""

import logging
import os
import re
import sys
import threading
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path

from headrace import __version__
from headrace.client import Plugin, PluginError
from headrace.suggest import did_you_mean
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification

log = logging.getLogger("headrace")

ENTRY_POINTS = "headrace.connectors"
_REFERENCE = re.compile(r"(?:(builtin|standalone|any):)?([^@]*)(?:@(.*))?", re.DOTALL)


@dataclass(frozen=True)
class Executable:
    kind: str
    name: str
    version: str
    command: tuple[str, ...]

    @cached_property
    def specification(self) -> Specification:
        """Runs the plugin to ask. Raises PluginError."""
        with Plugin(self.command) as plugin:
            return plugin.specification


class Registry:
    """Our own connectors, and the plugins in a folder."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._discovered: list[Executable] | None = None
        # -P keeps a stray `csv.py` in the working folder from being imported.
        self.builtin = [
            Executable("builtin", e.name, f"v{__version__}", (sys.executable, "-P", "-m", e.module))
            for e in entry_points(group=ENTRY_POINTS)
        ]

    @property
    def standalone(self) -> list[Executable]:
        """Runs every executable in the folder, once, to ask for its name."""
        with self._lock:
            if self._discovered is None:
                files = sorted(self._folder.absolute().iterdir()) if self._folder else []
                self._discovered = [found for file in files if (found := _identify(file))]
            return self._discovered

    def find(self, reference: str) -> Executable:
        """Resolves `[builtin:|standalone:]name[@version]`. Raises LookupError with the reason."""
        match = _REFERENCE.fullmatch(reference)
        assert match
        kind, name, version = match.groups()
        folder = [] if kind == "builtin" else self.standalone
        named = [e for e in folder if e.name == name] or [e for e in self.builtin if e.name == name]
        if not named:
            names = sorted({e.name for e in [*folder, *self.builtin]})
            hint = did_you_mean(name, names) or f"; there are {', '.join(names)}"
            raise LookupError(f'no plugin is called "{name}"{hint}')
        if version in (None, "latest"):
            return max(named, key=_version_order)
        for executable in named:
            if executable.version == version:
                return executable
        versions = ", ".join(e.version for e in named)
        raise LookupError(f'the plugin "{name}" is here in {versions}, but not in {version}')


def _identify(file: Path) -> Executable | None:
    if not file.is_file() or not os.access(file, os.X_OK):
        return None
    try:
        with Plugin([str(file)]) as plugin:
            specification = plugin.specification
    except PluginError as error:
        log.warning("%s is skipped: %s", file, error)
        return None
    return Executable("standalone", specification.name, specification.version, (str(file),))


def _version_order(executable: Executable) -> tuple[list[int], bool]:
    release, _, prerelease = executable.version.partition("-")
    return [int(number) for number in re.findall(r"\d+", release)], not prerelease
