"""Packs a connector and the libraries it needs into one executable, with shiv.

Usage: python -m headrace_host.packaging NAME FOLDER
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib import metadata, util
from pathlib import Path

from packaging.requirements import Requirement

from headrace_host.registry import ENTRY_POINTS

_HOST_ONLY = {"click", "pyyaml", "rich"}
_CACHE = "~/.cache/headrace/plugins"

# A #! line can name only one interpreter. This tries the one that built the file, then any of the
# same version, and `exec` keeps the plugin a single process. -I and -S shut out other packages.
_LAUNCHER = """#!/bin/sh
(umask 077; mkdir -p {cache})
[ -x {python} ] && exec {python} -IS "$0" "$@"
exec python{version} -IS "$0" "$@"
"""


def build(name: str, folder: Path) -> Path:
    (entry,) = metadata.entry_points(group=ENTRY_POINTS, name=name)
    target = folder / f"headrace-{name}"
    with tempfile.TemporaryDirectory() as scratch:
        staging, archive = Path(scratch, "site-packages"), Path(scratch, "plugin.zip")
        for package in ("headrace", entry.module):
            _copy_package(package, staging)
        for library in _libraries("headrace", [name]) - {"headrace"}:
            _copy_library(library, staging)
        options = {
            "--site-packages": staging,
            "--entry-point": f"{entry.module}:{entry.attr}.serve",
            "--root": _CACHE,
            "--output-file": archive,
        }
        arguments = [f"{option}={value}" for option, value in options.items()]
        subprocess.run([sys.executable, "-m", "shiv", "--reproducible", *arguments], check=True)
        launcher = _LAUNCHER.format(
            cache=_CACHE,
            python=shlex.quote(str(Path(sys.executable).resolve())),
            version=f"{sys.version_info.major}.{sys.version_info.minor}",
        )
        folder.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # a running plugin keeps the old file
        target.write_bytes(launcher.encode() + archive.read_bytes())
    target.chmod(0o755)
    return target


def _libraries(distribution: str, extras: Iterable[str]) -> set[str]:
    """The distribution and all that it needs, as installed here."""
    found = {distribution}
    environments = [{"extra": extra} for extra in ("", *extras)]
    for needed in map(Requirement, metadata.requires(distribution) or []):
        applies = not needed.marker or any(map(needed.marker.evaluate, environments))
        if applies and not (distribution == "headrace" and needed.name in _HOST_ONLY):
            found |= _libraries(needed.name, needed.extras)
    return found


def _copy_package(package: str, staging: Path) -> None:
    spec = util.find_spec(package)
    assert spec and spec.origin
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(spec.origin).parent, staging / package, ignore=ignore)


def _copy_library(distribution: str, staging: Path) -> None:
    for file in metadata.files(distribution) or []:
        if ".." not in file.parts and "__pycache__" not in file.parts:
            (staging / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file.locate(), staging / file)


if __name__ == "__main__":
    print(build(sys.argv[1], Path(sys.argv[2])))
