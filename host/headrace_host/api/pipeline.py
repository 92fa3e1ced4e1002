"""A pipeline that is described in Python."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self, TypedDict, Unpack

from headrace_host import catalog, removal
from headrace_host.api.streams import AnyPath, Input, Output, Processing, Settings, as_texts, caller
from headrace_host.api.systems import System
from headrace_host.engine.supervisor import Options, Supervisor
from headrace_host.engine.tally import Status, Tally
from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.host import run_all
from headrace_host.pipelines import ConnectorSpec, DeadLetterSpec, Loaded, PipelineSpec
from headrace_host.pipelines.configuration import Rank, from_mapping
from headrace_host.pipelines.model import DEAD_LETTER_ID, ID, ID_RULE
from headrace_host.registry import Registry

_NUMBERS = ("until_idle", "stop_timeout", "max_restarts")


class RunOptions(TypedDict, total=False):
    """Each is like the option of `headrace run`. `overrides` is `--set`."""

    state: AnyPath
    plugins: AnyPath
    config: AnyPath | Sequence[AnyPath]
    overrides: Settings
    until_idle: float
    stop_timeout: float
    max_restarts: int


class Pipeline(Processing):
    """Every output gets every input's records. Positions are stored under `id`."""

    def __init__(self, id: str) -> None:
        super().__init__()
        self.id = id
        self._inputs: list[tuple[Input, Input]] = []
        """Each as it was given, and one that it expands to."""
        self._outputs: list[Output] = []
        self._dead_letters: Output | None = None
        self._others: list[System] = []
        self._supervisor: Supervisor | None = None
        self._is_stopped = False

    def read(self, *inputs: Input) -> Self:
        self._inputs += [(one, part) for one in _all_of(Input, inputs) for part in one.expanded()]
        return self

    def write(self, *outputs: Output) -> Self:
        self._outputs += _all_of(Output, outputs)
        return self

    def dead_letters(self, output: Output) -> Self:
        """Where rejected records go. Without it, the first one stops the pipeline."""
        (self._dead_letters,) = _all_of(Output, [output])
        return self

    def using(self, *systems: System) -> Self:
        """Adds systems that only a setting names, as `backup.system` does."""
        self._others += systems
        return self

    def run(self, **options: Unpack[RunOptions]) -> Tally:
        """Returns the counts once every source has ended, or after a stop.

        Raises InvalidPipeline for wrong settings, and PipelineError for a failure.
        """
        supervisor = self.supervisor(options)
        run_all([supervisor], options.get("until_idle"))
        return outcome(supervisor)

    def stop(self) -> None:
        """Has `run` write what is in flight, and return. For a processor, or another thread."""
        self._is_stopped = True  # for a run that has yet to get going
        if supervisor := self._supervisor:
            supervisor.stop()

    def delete(self, **options: Unpack[RunOptions]) -> None:
        """Like `headrace delete`: drops replication slots and the like, and forgets the state."""
        list(removal.delete(*self._resolved(options, []), _state(options)))

    def explain(self, **options: Unpack[RunOptions]) -> str:
        """Each final setting and where it came from, with secrets masked."""
        return "\n".join(catalog.explanation(*self._resolved(options, [])))

    def supervisor(self, options: RunOptions, *more: ConnectorSpec) -> Supervisor:
        if not (self._outputs or more):
            raise InvalidPipeline(f'{self.origin}: pipeline "{self.id}" needs an output')
        if self._supervisor:  # a stop was meant for the last run
            self._supervisor, self._is_stopped = None, False
        how = Options(_state(options), options.get("stop_timeout", 20), options.get("max_restarts"))
        self._supervisor = supervisor = Supervisor(*self._resolved(options, more), how)
        if self._is_stopped:
            supervisor.stop()
        return supervisor

    def _resolved(
        self, options: RunOptions, more: Sequence[ConnectorSpec]
    ) -> tuple[PipelineSpec, Registry]:
        if unknown := options.keys() - RunOptions.__optional_keys__:
            raise TypeError(f'there is no option "{unknown.pop()}"')
        for name, value in options.items():
            is_off = value is None and name != "stop_timeout"
            if name in _NUMBERS and not (is_off or (isinstance(value, int | float) and value >= 0)):
                raise TypeError(f'the option "{name}" must be a number from 0 up')
        folder, files = options.get("plugins"), options.get("config", ())
        if folder and not Path(folder).is_dir():
            raise InvalidPipeline(f"{caller()}: {folder} is not a folder of plugins")
        registry, loaded = Registry(Path(folder) if folder else None), Loaded([self._spec(more)])
        for system in self._systems():
            loaded.entries += from_mapping(system.to_config(), system.origin, Rank.DESCRIPTOR)
        paths = [files] if isinstance(files, str | os.PathLike) else files
        loaded.configure(map(Path, paths), as_texts(options.get("overrides", {}), {}), "overrides")
        loaded.resolve(registry)
        if loaded.problems:
            raise InvalidPipeline(*loaded.problems)
        return loaded.pipelines[0], registry

    def _spec(self, more: Sequence[ConnectorSpec]) -> PipelineSpec:
        sources = [whole.connector_for(part) for whole, part in self._inputs]
        destinations = [*(one.connector() for one in self._outputs), *more]
        if not sources:
            raise InvalidPipeline(f'{self.origin}: pipeline "{self.id}" needs an input')
        parts: list[Pipeline | ConnectorSpec] = [self, *sources, *destinations]
        for part in parts:
            if not ID.fullmatch(part.id):
                raise InvalidPipeline(f'{part.origin}: the id "{part.id}" {ID_RULE}')
        queue = None
        if letters := self._dead_letters:
            if letters.steps:
                raise InvalidPipeline(f"{letters.origin}: dead letters cannot be processed")
            queue = DeadLetterSpec(replace(letters.connector(), id=DEAD_LETTER_ID), None)
        return PipelineSpec(self.id, False, sources, destinations, queue, self.origin, self.steps)

    def _systems(self) -> list[System]:
        inputs = (part for _, part in self._inputs)
        streams = (*inputs, *self._outputs, *filter(None, [self._dead_letters]))
        by_name: dict[str, System] = {}
        for system in (*(stream.system for stream in streams), *self._others):
            if (first := by_name.setdefault(system.name, system)).to_config() != system.to_config():
                also = f'the system "{system.name}" is also described at {first.origin}'
                raise InvalidPipeline(f"{system.origin}: {also}")
        return list(by_name.values())


def outcome(supervisor: Supervisor) -> Tally:
    tally = supervisor.tally
    if tally.status is Status.INVALID:
        raise InvalidPipeline(*str(tally.error).splitlines())
    if tally.status is Status.FAILED:
        raise PipelineError(tally.error or "the pipeline has failed; see the log", fatal=True)
    return tally


def _state(options: RunOptions) -> Path:
    """Absolute, since the user's code may change the working folder."""
    return Path(options.get("state", ".headrace")).absolute()


def _all_of[T](kind: type[T], streams: Iterable[object]) -> list[T]:
    checked = []
    for stream in streams:
        if not isinstance(stream, kind):
            wanted = f"system.{kind.__name__.lower()}(...)"
            raise TypeError(f"this takes a {wanted}, and not {type(stream).__name__}")
        checked.append(stream)
    return checked
