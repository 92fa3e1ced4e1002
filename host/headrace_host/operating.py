"""The commands that look at stored state, or remove it: status, reset and delete."""

import contextlib
import sys
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

import click

from headrace.suggest import did_you_mean
from headrace_host import logs, options, removal, reports
from headrace_host.engine.tally import Status
from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.locks import is_running
from headrace_host.registry import Registry
from headrace_host.state import StoredConnector, stored_connectors

_ENDINGS = (Status.STOPPED, Status.FINISHED, Status.FAILED, Status.INVALID)
_LONGEST_POSITION = 300

_yes = click.option("--yes", "-y", is_flag=True, help="Do not ask, even on a terminal.")


@click.command()
@options.state
def status(state: Path) -> None:
    """Show the pipelines, their positions and their last errors, also beside a running host."""
    with _explaining():
        stored = stored_connectors(state)
        for pipeline in sorted({*stored, *reports.pipelines(state)}):
            for line in _describe(state, pipeline, stored.get(pipeline, {})):
                click.echo(logs.printable(line))


@click.command()
@click.argument("pipeline")
@click.argument("source", required=False)
@options.state
@_yes
def reset(pipeline: str, source: str | None, state: Path, yes: bool) -> None:
    """Forget the position of a SOURCE, or of every source, so that it starts afresh.

    What its system remembers stays, such as the offsets of a Kafka group.
    """
    with _explaining():
        stored = stored_connectors(state)
        (pipeline,) = _chosen("pipeline", pipeline, stored)
        sources = [name for name, one in stored[pipeline].items() if one.role == "source"]
        if not (chosen := _chosen("source", source, sources)):
            click.echo(f"{pipeline} has no position to forget")
            return
        with removal.claiming(state, pipeline) as (pipeline_state, _):
            _confirm(f"Forget where {', '.join(chosen)} of {pipeline} has got to?", yes)
            for name in chosen:
                pipeline_state.forget(name)
                click.echo(f"{pipeline}:{name} has forgotten its position")


@click.command()
@options.path
@click.argument("pipeline")
@click.argument("connector", required=False)
@options.state
@options.configuration
@_yes
def delete(
    path: Path,
    pipeline: str,
    connector: str | None,
    state: Path,
    folder: Path | None,
    files: tuple[Path, ...],
    assignments: tuple[str, ...],
    yes: bool,
) -> None:
    """Remove a CONNECTOR, or a whole PIPELINE, for good.

    Each plugin drops what it made in its system, such as a replication slot, and then its state is
    forgotten. The pipeline must still be in the file, which has its secrets. No data is deleted.
    """
    registry = Registry(folder)
    loaded = options.configured(path, files, assignments, registry)
    described = {one.id: one for one in loaded.pipelines}
    with _explaining():
        if pipeline not in described and loaded.problems:
            raise InvalidPipeline(*loaded.problems)
        spec = described[_chosen("pipeline", pipeline, described)[0]]
        ids = [one.id for one in (*spec.sources, *spec.destinations)]
        chosen = ", ".join(_chosen("connector", connector, ids))
        confirm = partial(_confirm, f"Delete {chosen} of {pipeline} for good?", yes)
        for name in removal.delete(spec, registry, state, connector, confirm):
            click.echo(f"{pipeline}:{name} is deleted")


def _describe(folder: Path, pipeline: str, connectors: dict[str, StoredConnector]) -> Iterator[str]:
    is_live = is_running(folder, pipeline)  # first, since a host reports before it lets go
    if report := reports.load(folder, pipeline):
        shown = report.status if is_live or report.status in _ENDINGS else "killed"
        counts = f"{report.written:,} written, {report.rejected:,} rejected"
        yield f"{pipeline}: {shown}, {counts}, {report.restarts:,} restarts"
    else:
        yield f"{pipeline}: {'running' if is_live else 'not running'}"
    for name, stored in connectors.items():
        line = f"  {name}: {stored.role} {stored.plugin}"
        if stored.role == "source":
            text = (stored.position or b"").decode(errors="backslashreplace").replace("\n", r"\n")
            cut = text[:_LONGEST_POSITION] + "..." * (len(text) > _LONGEST_POSITION)
            line += f", at {cut}" if cut else ", with no position"
        yield line
    for error in report.errors if report else ():
        message = error.message.replace("\n", "\n      ")
        yield f"  ! {error.time.astimezone():%Y-%m-%d %H:%M:%S} {message}"


def _chosen(kind: str, name: str | None, known: Collection[str]) -> list[str]:
    """The one that is named, or else all."""
    if name is not None and name not in known:
        hint = did_you_mean(name, known) or f"; there is {', '.join(known) or 'none'}"
        raise InvalidPipeline(f'no {kind} is called "{name}"{hint}')
    return list(known) if name is None else [name]


def _confirm(question: str, yes: bool) -> None:
    if sys.stdin.isatty() and not yes:
        click.confirm(question, abort=True)


@contextlib.contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (InvalidPipeline, PipelineError, OSError) as error:
        click.echo(logs.printable(str(error)), err=True)
        sys.exit(
            options.EXIT_INVALID if isinstance(error, InvalidPipeline) else options.EXIT_FAILED
        )
