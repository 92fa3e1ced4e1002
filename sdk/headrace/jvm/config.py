"""The `jvm.*` settings."""

import shlex
from pathlib import Path

from headrace.config import Config, Problems, setting
from headrace.jvm.maven import is_pinned


class JvmConfig(Config):
    """A second base for the settings of a connector that runs Java."""

    jvm_dependencies: list[str] = setting(
        "Further libraries from Maven, each as `group:artifact:version`.",
        name="jvm.dependencies",
        default=[],
    )
    jvm_jars: Path | None = setting(
        "A folder that has every jar. Nothing is then fetched.", name="jvm.jars", default=None
    )
    jvm_options: str = setting(
        "Options for the JVM, as on a command line.", name="jvm.options", default=""
    )

    def check(self) -> Problems:
        yield from super().check()
        for coordinate in self.jvm_dependencies:
            if not is_pinned(coordinate):
                problem = "is not group:artifact:version, with one fixed version"
                yield "jvm.dependencies", f'"{coordinate}" {problem}'
        try:
            if not all(option.startswith("-") for option in shlex.split(self.jvm_options)):
                yield "jvm.options", "must be options that each begin with a hyphen, as in -Xmx2g"
        except ValueError:
            yield "jvm.options", "has a quotation mark that is not closed"
