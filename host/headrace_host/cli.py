"""The `headrace` command."""

import logging
import sys
from pathlib import Path

import click

from headrace import __version__
from headrace.client import Plugin, PluginError
from headrace.loglevels import LEVELS
from headrace.tuning import tune_process
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification
from headrace_host import authoring, catalog, logs, progress
from headrace_host.engine.crew import Crew
from headrace_host.engine.supervisor import Options, Supervisor
from headrace_host.engine.tally import Status
from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.host import run_all
from headrace_host.pipelines import PipelineSpec, load
from headrace_host.registry import Executable, Registry

log = logging.getLogger("headrace")

EXIT_FAILED = 1
EXIT_INVALID = 2

_SECONDS = click.FloatRange(0, 10**9)
_path_argument = click.argument("path", type=click.Path(path_type=Path))
_plugins_option = click.option(
    "--plugins",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="A folder of plugin executables. Each is run to ask for its name.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, message="%(version)s")
def main() -> None:
    """Moves records between data systems."""
    logs.start("warn")


for _command in (authoring.new, authoring.build, authoring.test):
    main.add_command(_command)


@main.command()
@_path_argument
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    default=".headrace",
    metavar="DIR",
    help="Where positions are kept.",
)
@_plugins_option
@click.option(
    "--until-idle",
    type=_SECONDS,
    metavar="SECONDS",
    help="Stop cleanly after this long with no record read or in flight.",
)
@click.option(
    "--stop-timeout",
    type=_SECONDS,
    default=20,
    metavar="SECONDS",
    help="How long a stop may take to write the records in flight.",
)
@click.option(
    "--max-restarts",
    type=click.IntRange(0),
    metavar="N",
    help="Give a pipeline up after N restarts in a row that move no record.  [default: never]",
)
@click.option("--log-level", type=click.Choice(list(LEVELS), case_sensitive=False), default="info")
def run(
    path: Path,
    state: Path,
    folder: Path | None,
    until_idle: float | None,
    stop_timeout: float,
    max_restarts: int | None,
    log_level: str,
) -> None:
    """Run a pipeline file, or a folder of them.

    Exits with 0 when every source has ended or on a clean stop, 1 when a pipeline failed, and 2
    when one is wrongly configured. The other pipelines run regardless.
    """
    logs.start(log_level)
    loaded = load(path)
    for problem in loaded.problems:
        log.error("%s", problem)
    registry, options = Registry(folder), Options(state, stop_timeout, max_restarts)
    supervisors = []
    for pipeline in loaded.pipelines:
        if pipeline.stopped:
            log.info('%s is not started: its status is "stopped"', pipeline.id)
        else:
            supervisors.append(Supervisor(pipeline, registry, options))
    tallies = {supervisor.pipeline.id: supervisor.tally for supervisor in supervisors}

    tune_process()
    with progress.showing(tallies):
        run_all(supervisors, until_idle)

    for name, tally in tallies.items():
        click.echo(progress.summary(name, tally))
    statuses = {tally.status for tally in tallies.values()}
    if loaded.problems or Status.INVALID in statuses:
        sys.exit(EXIT_INVALID)
    if Status.FAILED in statuses:
        sys.exit(EXIT_FAILED)


@main.command()
@_path_argument
@_plugins_option
def validate(path: Path, folder: Path | None) -> None:
    """Check pipeline files and their settings, without moving data."""
    loaded, registry = load(path), Registry(folder)
    for pipeline in loaded.pipelines:
        with loaded.noting_problems():
            _check_settings(pipeline, registry)
            click.echo(f"{pipeline.origin}: {pipeline.id} is valid")
    for problem in loaded.problems:
        click.echo(problem, err=True)
    if loaded.problems:
        sys.exit(EXIT_INVALID)


def _check_settings(pipeline: PipelineSpec, registry: Registry) -> None:
    crew = Crew(pipeline)
    try:
        crew.start(registry)
        crew.configure()
    except PipelineError as error:
        raise InvalidPipeline(f"{pipeline.origin}: {error}") from None
    finally:
        crew.close()


@main.command()
@click.argument("name", required=False)
@_plugins_option
def plugins(name: str | None, folder: Path | None) -> None:
    """List the plugins, or the settings of the one called NAME."""
    registry = Registry(folder)
    if name is None:
        executables = [*registry.standalone, *registry.builtin]
        lines = catalog.listing({executable: _specify(executable) for executable in executables})
    else:
        try:
            lines = catalog.details(_specify(registry.find(name)))
        except LookupError as error:
            raise click.UsageError(str(error)) from None
    click.echo("\n".join(lines))


def _specify(executable: Executable) -> Specification:
    try:
        with Plugin(executable.command) as plugin:
            return plugin.specification
    except PluginError as error:
        raise click.ClickException(f"{executable.name}: {error}") from None
