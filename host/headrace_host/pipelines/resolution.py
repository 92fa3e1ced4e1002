"""Gives each connector its final settings. This is the one place that knows the precedence."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple, NoReturn

from headrace.client import PluginError, Role
from headrace.suggest import did_you_mean
from headrace.wire.pb.connector.v2.specifier_pb2 import Specification
from headrace_host import parameters
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines import spelling
from headrace_host.pipelines.configuration import (
    DEFAULTS,
    PLUGIN,
    START,
    STARTS,
    STREAMS,
    Entry,
    Rank,
)
from headrace_host.pipelines.model import ID, ID_RULE, ConnectorSpec, PipelineSpec
from headrace_host.pipelines.spelling import BACKUP_STREAM, BACKUP_SYSTEM, MANAGER
from headrace_host.registry import Registry

_POSITION_NAME = "offset.state"


class Value(NamedTuple):
    text: str
    origin: str


class Resolver:
    """A stream's value beats a stream default, and that the system's. Only then does rank count."""

    def __init__(
        self, entries: Iterable[Entry], pipelines: Sequence[PipelineSpec], registry: Registry
    ) -> None:
        self._entries, self._registry = list(entries), registry
        connectors = [connector for pipeline in pipelines for connector in pipeline.connectors]
        self._streams = {
            (connector.system, connector.stream) for connector in connectors if connector.stream
        }
        self._used = set(self._streams)
        self._streams |= {(entry.system, entry.stream) for entry in self._entries}

    def problems(self) -> Iterator[str]:
        """Misspelled names, which would otherwise be passed over in silence."""
        described = {entry.system for entry in self._entries if entry.key in (PLUGIN, MANAGER)}
        for name, entry in {entry.system: entry for entry in reversed(self._entries)}.items():
            if name not in described:
                hint = did_you_mean(name, described)
                yield f'{entry.origin}: the system "{name}" has no plugin{hint}'
        for entry in self._entries:
            is_for_a_stream = entry.rank == Rank.OVERRIDE and entry.key.startswith(STREAMS)
            if is_for_a_stream and (entry.system, self._stream_of(entry)) not in self._used:
                key = f"systems.{entry.system}.{entry.key}"
                yield f'{entry.origin}: no connector has the stream of "{key}"'

    def resolve(self, pipeline: PipelineSpec) -> PipelineSpec:
        """Raises InvalidPipeline."""
        queue = pipeline.dead_letters
        resolved = replace(
            pipeline,
            sources=list(map(self._connector, pipeline.sources)),
            destinations=list(map(self._connector, pipeline.destinations)),
            dead_letters=queue and replace(queue, connector=self._connector(queue.connector)),
        )
        resolved.check_ids()
        return resolved

    def _connector(self, connector: ConnectorSpec) -> ConnectorSpec:
        names = set(map(spelling.backup_name, connector.settings))
        if not (connector.system or connector.stream or {START, BACKUP_SYSTEM} & names):
            return connector
        plugin, values = self._values(connector)
        position_name = values.pop(_POSITION_NAME, None)
        if position_name and connector.role == "source":
            if not ID.fullmatch(position_name.text.strip()):
                _fail(position_name, f'"{_POSITION_NAME}" {ID_RULE}')
            connector = replace(connector, id=position_name.text.strip())
        values = self._with_backup(values, plugin)
        return replace(
            connector,
            plugin=plugin,
            settings={name: value.text for name, value in values.items()},
            setting_origins={name: value.origin for name, value in values.items()},
        )

    def _values(self, connector: ConnectorSpec) -> tuple[str, dict[str, Value]]:
        entries = sorted((e for e in self._entries if e.system == connector.system), key=_rank)
        plugin, implied = self._plugin(connector, entries)
        speller = _Speller(self._specification(plugin, connector), connector.role)
        general = [
            e
            for e in entries
            if not e.key.startswith((DEFAULTS, STREAMS)) and e.key not in (PLUGIN, MANAGER)
        ]
        defaults = _under(DEFAULTS, entries)
        for_stream = [
            e for e in entries if connector.stream and self._stream_of(e) == connector.stream
        ]
        own = [
            Entry(
                "",
                spelling.backup_name(key),
                text,
                connector.setting_origins.get(key, connector.origin),
                connector.rank,
            )
            for key, text in connector.settings.items()
        ]
        levels = [
            speller.shared([*implied, *general]),
            speller.shared(defaults),
            speller.stream_name(connector),
            sorted(
                [*speller.shared(_under(f"{STREAMS}{connector.stream}.", for_stream)), *own],
                key=_rank,
            ),
        ]
        return plugin, {name: value for level in levels for name, value in speller.expand(level)}

    def _plugin(self, connector: ConnectorSpec, entries: list[Entry]) -> tuple[str, list[Entry]]:
        """Also returns the settings that a class's name implies."""
        if not connector.system:
            return connector.plugin, []
        choices = [entry for entry in entries if entry.key in (PLUGIN, MANAGER)]
        if not choices:
            hint = did_you_mean(
                connector.system, {entry.system for entry in self._entries} - {connector.system}
            )
            _fail(connector, f'the system "{connector.system}" is not described{hint}')
        # Beside a manager, the factory is only the class that runs it.
        chosen = max(reversed(choices), key=lambda entry: (entry.rank, entry.key == MANAGER))
        try:
            plugin, implied = spelling.plugin_for(chosen.text)
        except LookupError as error:
            _fail(chosen, str(error))
        return plugin, [chosen._replace(key=key, text=text) for key, text in implied.items()]

    def _with_backup(self, values: dict[str, Value], plugin: str) -> dict[str, Value]:
        """Takes from another system what the plugin has `backup.` settings for."""
        system, stream = values.pop(BACKUP_SYSTEM, None), values.pop(BACKUP_STREAM, None)
        if not system or not system.text.strip():
            return ({"backup.topic": stream} if stream else {}) | values
        backup = ConnectorSpec(
            "backup",
            "destination",
            "",
            {},
            system.origin,
            {},
            system=system.text.strip(),
            stream=stream.text.strip() if stream else "",
        )
        for streams in (self._streams, self._used):
            streams.add((backup.system, backup.stream))
        other_plugin, other = self._values(backup)
        own = self._specification(plugin, backup)
        known = parameters.of(own, "destination")
        if (
            own.name != self._specification(other_plugin, backup).name
            or "backup.servers" not in known
        ):
            _fail(system, "a backup system and the one that it stands in for must both be kafka")
        prefixed = {f"backup.{name}": value for name, value in other.items()}
        return {n: value for n, value in prefixed.items() if parameters.matching(known, n)} | values

    def _stream_of(self, entry: Entry) -> str:
        """A stream's name may have dots, so the longest that fits is meant."""
        names = (stream for system, stream in self._streams if system == entry.system and stream)
        return max(
            (n for n in names if entry.key.startswith(f"{STREAMS}{n}.")), key=len, default=""
        )

    def _specification(self, plugin: str, connector: ConnectorSpec) -> Specification:
        try:
            return self._registry.find(plugin).specification
        except (LookupError, PluginError) as error:
            _fail(connector, str(error))


class _Speller:
    """Turns the keys that suit every plugin into the settings of one, in one role."""

    def __init__(self, specification: Specification, role: Role) -> None:
        self._plugin, self._role = specification.name, role
        is_source = role == "source"
        self._own = parameters.of(specification, role)
        self._other = parameters.of(specification, "destination" if is_source else "source")
        self._streams = (
            specification.source_streams if is_source else specification.destination_streams
        )

    def shared(self, entries: Iterable[Entry]) -> list[Entry]:
        """A system serves both roles, so what only the other one knows is left out."""
        named = (
            (spelling.setting_name(e.key, self._plugin, self._role, self._own), e) for e in entries
        )
        return [
            entry._replace(key=name)
            for name, entry in named
            if name
            and (parameters.matching(self._own, name) or not parameters.matching(self._other, name))
        ]

    def stream_name(self, connector: ConnectorSpec) -> list[Entry]:
        entry = Entry("", self._streams.name, connector.stream, connector.origin, connector.rank)
        return [entry] if entry.key and entry.text else []

    def expand(self, level: list[Entry]) -> Iterator[tuple[str, Value]]:
        """Within one rank, a setting that is spelled out beats the one that a start implies."""
        for entry in sorted(level, key=lambda entry: (entry.rank, entry.key != START)):
            settings = self._start(entry) if entry.key == START else {entry.key: entry.text}
            yield from ((name, Value(text, entry.origin)) for name, text in settings.items())

    def _start(self, entry: Entry) -> Mapping[str, str]:
        if (start := entry.text.strip().lower()) not in STARTS:
            _fail(entry, f'the start must be oldest or upcoming, not "{entry.text}"')
        if self._role == "source" and not self._streams.oldest:
            _fail(
                entry, f'the plugin "{self._plugin}" has no choice of start; see its own settings'
            )
        return self._streams.oldest if start == "oldest" else self._streams.upcoming


_rank = attrgetter("rank")


def _under(prefix: str, entries: Iterable[Entry]) -> list[Entry]:
    return [e._replace(key=e.key.removeprefix(prefix)) for e in entries if e.key.startswith(prefix)]


def _fail(culprit: Entry | Value | ConnectorSpec, problem: str) -> NoReturn:
    raise InvalidPipeline(f"{culprit.origin}: {problem}") from None
