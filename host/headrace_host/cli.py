"""The `headrace` command."""

import contextlib
import logging
import sys
from pathlib import Path

import click

from headrace import __version__
from headrace.client import PluginError
from headrace.loglevels import LEVELS
from headrace.tuning import tune_process
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification
from headrace_host import authoring, catalog, logs, operating, options, progress
from headrace_host.engine.crew import Crew
from headrace_host.engine.supervisor import Options, Supervisor
from headrace_host.engine.tally import Status, Tally
from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.host import run_all
from headrace_host.options import EXIT_FAILED, EXIT_INVALID
from headrace_host.pipelines import PipelineSpec
from headrace_host.registry import Executable, Registry

log = logging.getLogger("headrace")

_SECONDS = click.FloatRange(0, 10**9)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, message="%(version)s")
def main() -> None:
    """Moves records between data systems."""
    logs.start("warn")


for _command in (
    authoring.new,
    authoring.build,
    authoring.test,
    operating.status,
    operating.reset,
    operating.delete,
):
    main.add_command(_command)


@main.command()
@options.path
@options.state
@options.configuration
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
@click.option(
    "--http",
    metavar="ADDRESS",
    help="Serve /metrics, /healthz and /readyz at PORT on loopback, or at HOST:PORT.",
)
@click.option("--spark", metavar="MASTER", help="Run as a job of that Spark cluster.")
@click.option(
    "--checkpoints",
    metavar="URI",
    help="Where Spark keeps its checkpoints.  [default: under --state]",
)
@click.option("--log-level", type=click.Choice(list(LEVELS), case_sensitive=False), default="info")
def run(
    path: Path,
    state: Path,
    folder: Path | None,
    files: tuple[Path, ...],
    assignments: tuple[str, ...],
    http: str | None,
    spark: str | None,
    checkpoints: str | None,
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
    if http and spark:
        raise click.UsageError("--http cannot go with --spark, which has metrics of its own")
    if checkpoints and not spark:
        raise click.UsageError("--checkpoints is only for --spark")
    registry, how = Registry(folder), Options(state, stop_timeout, max_restarts)
    loaded = options.configured(path, files, assignments, registry)
    for problem in loaded.problems:
        log.error("%s", problem)
    for pipeline in loaded.pipelines:
        if pipeline.stopped:
            log.info('%s is not started: its status is "stopped"', pipeline.id)
    started = [pipeline for pipeline in loaded.pipelines if not pipeline.stopped]

    if spark:
        from headrace_host.spark import run as run_on_spark  # slow to import

        tallies = run_on_spark(started, spark, how, folder, until_idle, checkpoints)
    else:
        supervisors = [Supervisor(pipeline, registry, how) for pipeline in started]
        tallies = {supervisor.pipeline.id: supervisor.tally for supervisor in supervisors}
        tune_process()
        unloaded = {"(not loaded)": Tally(Status.INVALID)} if loaded.problems else {}
        with _serving(http, tallies | unloaded), progress.showing(tallies):
            run_all(supervisors, until_idle)

    for name, tally in tallies.items():
        click.echo(progress.summary(name, tally))
    statuses = {tally.status for tally in tallies.values()}
    if loaded.problems or Status.INVALID in statuses:
        sys.exit(EXIT_INVALID)
    if Status.FAILED in statuses:
        sys.exit(EXIT_FAILED)


def _serving(address: str | None, tallies: dict[str, Tally]) -> contextlib.ExitStack:
    stack = contextlib.ExitStack()
    if address:
        from headrace_host import metrics  # slow to import

        try:
            log.info(
                "metrics are at %s/metrics", stack.enter_context(metrics.serving(address, tallies))
            )
        except (OSError, ValueError) as error:
            raise click.BadParameter(f"{address}: {error}", param_hint="--http") from None
    return stack


@main.command()
@options.path
@options.configuration
@click.option("--explain", is_flag=True, help="Show each final setting, and where it came from.")
def validate(
    path: Path,
    folder: Path | None,
    files: tuple[Path, ...],
    assignments: tuple[str, ...],
    explain: bool,
) -> None:
    """Check pipeline files and their settings, without moving data."""
    registry = Registry(folder)
    loaded = options.configured(path, files, assignments, registry)
    for pipeline in loaded.pipelines:
        problems = len(loaded.problems)
        with loaded.noting_problems():
            _check_settings(pipeline, registry)
        if (is_valid := len(loaded.problems) == problems) or explain:
            click.echo(f"{pipeline.origin}: {pipeline.id} is {'' if is_valid else 'not '}valid")
        if explain:
            with contextlib.suppress(LookupError, PluginError):  # which the check has reported
                for line in catalog.explanation(pipeline, registry):
                    click.echo(line)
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
@options.plugins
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
        return executable.specification
    except PluginError as error:
        raise click.ClickException(f"{executable.name}: {error}") from None
