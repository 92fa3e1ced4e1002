"""Gives each connector its final settings. This is the one place that knows the precedence."""

import logging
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

log = logging.getLogger("headrace")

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
        self._used = {(connector.system, connector.stream) for connector in connectors}
        self._named = {(entry.system, entry.stream) for entry in self._entries}

    def problems(self) -> Iterator[str]:
        """Misspelled names. A file's spare stream may be for other pipelines, so it only warns."""
        described = {entry.system for entry in self._entries if entry.key in (PLUGIN, MANAGER)}
        for name, entry in {entry.system: entry for entry in reversed(self._entries)}.items():
            if name not in described:
                hint = did_you_mean(name, described)
                yield f'{entry.origin}: the system "{name}" has no plugin{hint}'
        systems = {system for system, _ in self._used}
        for entry in self._entries:
            if entry.key.startswith(STREAMS) and not self._is_for_a_used_stream(entry):
                key = f"systems.{entry.system}.{entry.key}"
                problem = f'{entry.origin}: no connector has the stream of "{key}"'
                if entry.rank == Rank.OVERRIDE:
                    yield problem
                elif entry.system in systems:
                    log.warning("%s", problem)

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
        if position_name and _is_given(position_name) and connector.role == "source":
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
        entries = [entry for entry in self._entries if entry.system == connector.system]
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
        levels = [
            speller.inherited([*implied, *general], connector),
            speller.inherited(defaults, connector),
            speller.stream_name(connector),
            [
                *speller.shared(_under(f"{STREAMS}{connector.stream}.", for_stream)),
                *speller.own(connector),
            ],
        ]
        values = speller.merge(levels)
        if connector.stream and not (levels[2] or for_stream or connector.settings):
            advice = "say what to read or write in its own settings"
            _fail(connector, f'the plugin "{plugin}" has no use for the name of a stream; {advice}')
        return plugin, values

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
        chosen = max(reversed(choices), key=lambda entry: (_rank(entry), entry.key == MANAGER))
        try:
            plugin, implied = spelling.plugin_for(chosen.text)
        except LookupError as error:
            _fail(chosen, str(error))
        return plugin, [chosen._replace(key=key, text=text) for key, text in implied.items()]

    def _with_backup(self, values: dict[str, Value], plugin: str) -> dict[str, Value]:
        """Takes from another system what the plugin has `backup.` settings for."""
        system, stream = values.pop(BACKUP_SYSTEM, None), values.pop(BACKUP_STREAM, None)
        if stream and _is_given(stream) and _is_given(values.get("backup.topic")):
            _fail(stream, f'"{BACKUP_STREAM}" cannot go with "backup.topic"')
        if not system or not _is_given(system):
            return ({"backup.topic": stream} if stream else {}) | values
        if _is_given(values.get("backup.servers")):
            _fail(system, f'"{BACKUP_SYSTEM}" cannot go with "backup.servers"')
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
        self._used.add((backup.system, backup.stream))
        other_plugin, other = self._values(backup)
        own = self._specification(plugin, backup)
        known = parameters.of(own, "destination")
        if (
            own.name != self._specification(other_plugin, backup).name
            or "backup.servers" not in known
        ):
            _fail(system, "a backup system and the one that it stands in for must both be kafka")
        if not _is_given(other.get("servers")):
            _fail(system, f'the backup system "{backup.system}" has no "servers"')
        taken = {
            f"backup.{name}": value
            for name, value in other.items()
            if name not in (BACKUP_SYSTEM, BACKUP_STREAM, _POSITION_NAME)
            # A misspelled one is passed on, for the plugin to refuse.
            if parameters.matching(known, f"backup.{name}") or not parameters.matching(known, name)
        }
        return taken | {name: v for name, v in values.items() if name not in taken or _is_given(v)}

    def _is_for_a_used_stream(self, entry: Entry) -> bool:
        return bool(stream := self._stream_of(entry)) and (entry.system, stream) in self._used

    def _stream_of(self, entry: Entry) -> str:
        """A stream's name may have dots, so the longest that fits is meant."""
        names = (name for system, name in self._used | self._named if system == entry.system)
        return entry.stream or max(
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

    def inherited(self, entries: Iterable[Entry], connector: ConnectorSpec) -> list[Entry]:
        """A connector that names its stream gets no other from its system."""
        others = spelling.OTHER_STREAM_NAMES.get(self._plugin, ()) if connector.stream else ()
        return [entry for entry in self.shared(entries) if entry.key not in others]

    def stream_name(self, connector: ConnectorSpec) -> list[Entry]:
        entry = Entry("", self._streams.name, connector.stream, connector.origin, connector.rank)
        return [entry] if entry.key and entry.text else []

    def own(self, connector: ConnectorSpec) -> Iterator[Entry]:
        """None is left out, so that the plugin refuses what it does not know."""
        for key, text in connector.settings.items():
            name = connector.system and spelling.setting_name(
                key, self._plugin, self._role, self._own
            )
            origin = connector.setting_origins.get(key, connector.origin)
            yield Entry(
                "", name or spelling.backup_name(key), text, origin, connector.rank, order=1
            )

    def merge(self, levels: Iterable[list[Entry]]) -> dict[str, Value]:
        """In one place, a setting that is spelled out beats the one that a start implies."""
        values: dict[str, Value] = {}
        for level in levels:
            for entry in sorted(level, key=lambda entry: (_rank(entry), entry.key != START)):
                settings = self._start(entry) if entry.key == START else {entry.key: entry.text}
                for name in (entry.key, *settings):
                    for rival in spelling.rivals(name, self._plugin):
                        values.pop(rival, None)
                values |= {name: Value(text, entry.origin) for name, text in settings.items()}
        return values

    def _start(self, entry: Entry) -> Mapping[str, str]:
        if (start := entry.text.strip().lower()) not in STARTS:
            _fail(entry, f'the start must be oldest or upcoming, not "{entry.text}"')
        if self._role == "source" and not self._streams.oldest:
            _fail(
                entry, f'the plugin "{self._plugin}" has no choice of start; see its own settings'
            )
        return self._streams.oldest if start == "oldest" else self._streams.upcoming


_rank = attrgetter("rank", "order")


def _is_given(value: Value | None) -> bool:
    return bool(value and value.text.strip())


def _under(prefix: str, entries: Iterable[Entry]) -> list[Entry]:
    return [e._replace(key=e.key.removeprefix(prefix)) for e in entries if e.key.startswith(prefix)]


def _fail(culprit: Entry | Value | ConnectorSpec, problem: str) -> NoReturn:
    raise InvalidPipeline(f"{culprit.origin}: {problem}") from None
