"""What several commands take, and how they read pipeline files."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from headrace_host.errors import InvalidPipeline
from headrace_host.logs import printable
from headrace_host.pipelines import Loaded, load
from headrace_host.registry import Registry

EXIT_FAILED = 1
EXIT_INVALID = 2

path = click.argument("path", type=click.Path(path_type=Path))
state = click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default=".headrace",
    metavar="DIR",
    help="Where positions are kept.",
)
plugins = click.option(
    "--plugins",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="A folder of plugin executables. Each is run to ask for its name.",
)
_files = click.option(
    "--config",
    "files",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A properties file of systems.* keys, or a YAML file of systems. Later ones win.",
)
_assignments = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="One systems.* key, over all files.",
)


def configuration[F: Callable[..., Any]](command: F) -> F:
    return plugins(_files(_assignments(command)))


def configured(
    path: Path, files: Sequence[Path], assignments: Sequence[str], registry: Registry
) -> Loaded:
    """Exits if the configuration is wrong in a way that could concern any pipeline."""
    if not all("=" in assignment for assignment in assignments):
        raise click.BadParameter("must be KEY=VALUE", param_hint="--set")
    loaded = load(path)
    try:
        loaded.configure(files, dict(one.split("=", 1) for one in assignments), "--set")
        loaded.resolve(registry)
    except InvalidPipeline as error:
        click.echo(printable("\n".join([*loaded.problems, *error.problems])), err=True)
        sys.exit(EXIT_INVALID)
    return loaded
