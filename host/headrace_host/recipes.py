"""What goes into a connector's executable: its package, and the libraries installed here."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import metadata, util
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from headrace_host.errors import AuthoringError
from headrace_host.registry import ENTRY_POINTS

_HOST_ONLY = {"click", "packaging", "pyyaml", "rich", "shiv"}


@dataclass(frozen=True)
class Recipe:
    name: str
    connector: str
    """As in `package:connector`."""
    package: Path
    libraries: set[str]


class _Project(msgspec.Struct, rename="kebab"):
    dependencies: list[str] = []
    entry_points: dict[str, dict[str, str]] = {}


def of_builtin(name: str) -> Recipe:
    (entry,) = metadata.entry_points(group=ENTRY_POINTS, name=name)
    libraries = _libraries([Requirement(f"headrace[{name}]")])
    return Recipe(name, entry.value, installed_package(entry.module), libraries)


def of_project(folder: Path) -> Iterator[Recipe]:
    """One for each connector that the folder's pyproject.toml declares."""
    path = folder / "pyproject.toml"
    if not path.is_file():
        raise AuthoringError(f"{path} is missing: `headrace new` writes a project that has one")
    try:
        project = msgspec.convert(tomllib.loads(path.read_text()).get("project", {}), _Project)
        requirements = list(map(Requirement, ["headrace", *project.dependencies]))
    except (ValueError, msgspec.ValidationError, InvalidRequirement) as error:
        raise AuthoringError(f"{path}: {error}") from None
    if not (connectors := project.entry_points.get(ENTRY_POINTS)):
        raise AuthoringError(
            f'{path} names no connector in [project.entry-points."{ENTRY_POINTS}"]'
        )
    for name, connector in connectors.items():
        match = re.fullmatch(r"(\w+)[\w.]*:\w+", connector)
        if not (match and re.fullmatch(r"\w[\w.-]*", name)):
            raise AuthoringError(f'{path}: write the entry "{name}" as name = "package:connector"')
        package = next(filter(Path.is_dir, (folder / match[1], folder / "src" / match[1])), None)
        if not package:
            raise AuthoringError(f"the package {folder / match[1]} is missing")
        yield Recipe(name, connector, package, _libraries(requirements))


def installed_package(name: str) -> Path:
    spec = util.find_spec(name)
    assert spec and spec.origin
    return Path(spec.origin).parent


def _libraries(requirements: Iterable[Requirement]) -> set[str]:
    """The distributions that these need, directly or not, other than Headrace itself."""
    seen: set[tuple[str, str]] = set()
    pending = [needed for needed in requirements if _applies(needed, "")]
    while pending:
        requirement = pending.pop()
        name, distribution = canonicalize_name(requirement.name), _installed(requirement)
        for extra in ("", *requirement.extras):
            if (name, extra) not in seen:
                seen.add((name, extra))
                pending += (
                    needed
                    for needed in map(Requirement, distribution.requires or [])
                    if _applies(needed, extra)
                    and not (name == "headrace" and needed.name in _HOST_ONLY)
                )
    return {name for name, _ in seen} - {"headrace"}


def _applies(requirement: Requirement, extra: str) -> bool:
    return not requirement.marker or requirement.marker.evaluate({"extra": extra})


def _installed(requirement: Requirement) -> metadata.Distribution:
    wanted = f"{requirement.name}{requirement.specifier}"
    try:
        found = metadata.distribution(requirement.name)
    except metadata.PackageNotFoundError:
        raise AuthoringError(f'{requirement.name} is missing: pip install "{wanted}"') from None
    if not requirement.specifier.contains(found.version, prereleases=True):
        raise AuthoringError(f"the project needs {wanted}, and {found.version} is installed")
    origin = msgspec.json.decode(found.read_text("direct_url.json") or "{}")
    is_editable = origin.get("dir_info", {}).get("editable")
    if found.name != "headrace" and (is_editable or not found.files):
        raise AuthoringError(
            f"the files of {found.name} cannot be copied: install it with pip, without --editable"
        )
    return found
