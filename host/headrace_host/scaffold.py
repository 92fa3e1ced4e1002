"""Writes a new connector project from the files in starter/."""

import re
import subprocess
import sys
from importlib import util
from pathlib import Path

from headrace_host.errors import AuthoringError

_STARTER = Path(__file__).with_name("starter")
# Safe as it is in a path, a Makefile, TOML and YAML, and without its hyphens as an identifier.
_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
_LONGEST_NAME = 40


def create(name: str, parent: Path) -> Path:
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise AuthoringError(
            f"a name has up to {_LONGEST_NAME} lower-case letters, digits and single hyphens, and"
            " begins with a letter, as in my-store"
        )
    folder, package = parent / name, f"headrace_{name.replace('-', '_')}"
    if folder.exists():
        raise AuthoringError(f"{folder} is there already")
    if util.find_spec(package):
        raise AuthoringError(f"the name is taken: the package {package} is installed")
    words = {"name": name, "package": package, "Class": name.title().replace("-", "")}

    def fill(text: str) -> str:
        return re.sub(r"@(name|package|Class)@", lambda match: words[match[1]], text)

    folder.mkdir()
    for template in _STARTER.rglob("*.in"):
        path = folder / fill(str(template.relative_to(_STARTER).with_suffix("")))
        path.parent.mkdir(exist_ok=True)
        path.write_text(fill(template.read_text()))
    # Another process, because this imports the new package.
    tables = [sys.executable, "-B", "-m", "headrace_host.tables", "README.md"]
    subprocess.run(tables, cwd=folder, check=True)
    return folder
