"""Packs a connector and the libraries it needs into one executable, with shiv.

Usage: python -m headrace_host.packaging NAME FOLDER
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from headrace.client import Plugin, PluginError
from headrace_host import recipes
from headrace_host.recipes import Recipe

_CACHE = "~/.cache/headrace/plugins"

# A #! line can name only one interpreter. This tries the one that built the file, then any of the
# same version, and `exec` keeps the plugin a single process. -I and -S shut out other packages.
_LAUNCHER = """#!/bin/sh
(umask 077; mkdir -p {cache})
[ -x {python} ] && exec {python} -IS "$0" "$@"
exec python{version} -IS "$0" "$@"
"""


def build(recipe: Recipe, folder: Path) -> Path:
    """Raises PluginError if the result does not start, and then leaves the folder as it was."""
    target = folder / f"headrace-{recipe.name}"
    with tempfile.TemporaryDirectory() as scratch:
        staging, archive = Path(scratch, "site-packages"), Path(scratch, "plugin.zip")
        for package in (recipes.installed_package("headrace"), recipe.package):
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(package, staging / package.name, ignore=ignore)
        for library in recipe.libraries:
            _copy_library(library, staging)
        options = {
            "--site-packages": staging,
            "--entry-point": f"{recipe.connector}.serve",
            "--root": _CACHE,
            "--output-file": archive,
        }
        arguments = [f"{option}={value}" for option, value in options.items()]
        shiv = [sys.executable, "-P", "-m", "shiv", "--reproducible"]
        subprocess.run([*shiv, *arguments], check=True)
        launcher = _LAUNCHER.format(
            cache=_CACHE,
            python=shlex.quote(str(Path(sys.executable).resolve())),
            version=f"{sys.version_info.major}.{sys.version_info.minor}",
        )
        executable = Path(scratch, target.name)
        executable.write_bytes(launcher.encode() + archive.read_bytes())
        _try_out(executable)
        folder.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # a running plugin keeps the old file
        shutil.copyfile(executable, target)
    target.chmod(0o755)
    return target


def _try_out(executable: Path) -> None:
    # It unpacks beside itself this once, so that builds do not pile up in the cache.
    command = ["env", f"SHIV_ROOT={executable.parent}/cache", "sh", str(executable)]
    try:
        with Plugin(command) as plugin:
            _ = plugin.specification
    except PluginError as error:
        hint = "; list what it imports under `dependencies`" * ("No module named" in str(error))
        raise PluginError(f"the executable does not start: {error}{hint}") from None


def _copy_library(distribution: str, staging: Path) -> None:
    for file in metadata.files(distribution) or []:
        if ".." not in file.parts and "__pycache__" not in file.parts:
            (staging / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file.locate(), staging / file)


if __name__ == "__main__":
    print(build(recipes.of_builtin(sys.argv[1]), Path(sys.argv[2])))
