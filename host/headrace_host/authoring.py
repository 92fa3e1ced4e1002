"""The commands for a connector's author. Each imports its own tools, so `run` never loads them."""

import contextlib
import logging
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from headrace.client import Plugin, PluginError
from headrace_host.errors import AuthoringError
from headrace_host.logs import printable


class _BadInput(click.ClickException):
    exit_code = 2


@contextlib.contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except AuthoringError as error:
        raise _BadInput(printable(str(error))) from None
    except PluginError as error:
        raise click.ClickException(printable(str(error))) from None
    except OSError as error:
        raise click.ClickException(f"{error.filename}: {error.strerror}") from None


@click.command()
@click.argument("name")
def new(name: str) -> None:
    """Write a working connector into the new folder NAME."""
    from headrace_host import scaffold

    with _explaining():
        scaffold.create(name, Path())
    click.echo(f"Wrote {name}/. Next: cd {name} && make setup test build")


@click.command()
@click.argument(
    "project", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the executable goes.  [default: PROJECT/dist/plugins]",
)
def build(project: Path, output: Path | None) -> None:
    """Pack the connector in the folder PROJECT into one executable.

    The SDK and the project's dependencies are copied as they are installed here.
    """
    from headrace_host import packaging, recipes

    with _explaining():
        for recipe in recipes.of_project(project):
            click.echo(packaging.build(recipe, output or project / "dist/plugins"))


def _settings(context: click.Context, option: click.Parameter, pairs: list[str]) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter("write a setting as NAME=VALUE")
        if pair.encode(errors="replace").decode() != pair:
            raise click.BadParameter("a setting must be UTF-8")
        settings[name] = value
    return settings


@click.command()
@click.argument("executable")
@click.option(
    "--source",
    "-s",
    multiple=True,
    callback=_settings,
    metavar="NAME=VALUE",
    help="A setting of the source. Repeat it for more.",
)
@click.option(
    "--destination",
    "-d",
    multiple=True,
    callback=_settings,
    metavar="NAME=VALUE",
    help="A setting of the destination, which will be written to.",
)
@click.option("--round-trip", is_flag=True, help="The source reads what the destination wrote.")
@click.option(
    "--replay",
    type=click.Choice(["seeks", "redelivers", "never"]),
    default="seeks",
    help="Whether the source resumes exactly, may repeat acked records, or cannot resume.",
)
@click.option("--no-follow", is_flag=True, help="The source reads only what is there at its start.")
@click.option("--upserts", is_flag=True, help="The destination keeps one row for each key.")
@click.option(
    "--only", multiple=True, metavar="TEXT", help="Run the checks with TEXT in the title."
)
@click.option("--skip", multiple=True, metavar="TEXT", help="Leave out those with TEXT in it.")
@click.option(
    "--timeout",
    type=click.IntRange(1, 3600),
    default=10,
    metavar="SECONDS",
    help="How long to wait for a record or an answer.",
)
@click.option("--verbose", "-v", is_flag=True, help="Show the plugin's log.")
def test(
    executable: str,
    source: dict[str, str],
    destination: dict[str, str],
    round_trip: bool,
    replay: str,
    no_follow: bool,
    upserts: bool,
    only: tuple[str, ...],
    skip: tuple[str, ...],
    timeout: int,
    verbose: bool,
) -> None:
    """Run the conformance suite on a plugin in any language.

    A source is checked on the records that its system holds, and a destination by its acks. With
    --round-trip each side drives the other, and the data is checked too. In a setting, {dir} is an
    empty folder and {id} an unused name, both new for each check.

    Exits with 0 when every check passed, 1 when one failed, and 2 for wrong options or settings.
    """
    from headrace.testing import Replay
    from headrace.testing.subject import Subject
    from headrace_host import conformance

    def wanted(title: str) -> bool:
        chosen = not only or any(text in title for text in only)
        return chosen and not any(text in title for text in skip)

    logging.getLogger("headrace").setLevel(logging.DEBUG if verbose else logging.CRITICAL)
    with _explaining():
        command = [_locate(executable)]
        with Plugin(command) as plugin:
            specification = plugin.specification
        given: conformance.Settings = {"source": source, "destination": destination}
        sides = conformance.sides_to_check(specification, given, round_trip)
        conformance.try_settings(command, sides)
        subject = Subject(
            command, sides, round_trip, Replay[replay.upper()], not no_follow, upserts, timeout
        )
        if not conformance.examine(subject, specification, wanted):
            sys.exit(1)


def _locate(executable: str) -> str:
    """A file here comes before a program on PATH."""
    path = Path(executable).absolute()
    if found := shutil.which(path if path.is_file() else executable):
        return found
    raise AuthoringError(f"{executable} is not {'executable' if path.is_file() else 'a file'}")
