"""Descriptors of a system's streams: one to read, or one to write."""

import os
import re
import sys
import zlib
from collections.abc import Callable, Mapping
from copy import copy
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from headrace import Batch, ConfigError, Record
from headrace.client import Role
from headrace.config.kinds import to_setting_text
from headrace.values import to_json
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines import ConnectorSpec
from headrace_host.pipelines.configuration import START, STARTS, STREAMS, Rank
from headrace_host.processors import Condition, Step, find
from headrace_host.processors.custom import Python

if TYPE_CHECKING:
    from headrace_host.api.systems import System

type AnyPath = str | os.PathLike[str]
type Settings = Mapping[str, object]
type Start = Literal["oldest", "upcoming"]
type Transformer = Callable[[Record], Record | Literal[False]]
type Function = Transformer | Callable[[Batch], Batch | list[Record]]

NO_SETTINGS: Settings = MappingProxyType({})


class Processing:
    """What has processors: a stream, or a pipeline."""

    id: str

    def __init__(self) -> None:
        self.origin = caller()
        self.steps: list[Step] = []

    def process(
        self,
        processor: Function | str,
        settings: Settings = NO_SETTINGS,
        /,
        *,
        batch: bool = False,
        condition: str = "",
        **more: object,
    ) -> Self:
        """Adds a function of a record or, with `batch`, of a batch; or a built-in processor."""
        self.steps.append(step(processor, as_texts(settings, more), batch, condition))
        return self


class Stream(Processing):
    role: ClassVar[Role]

    def __init__(self, system: System, name: str, settings: Mapping[str, str]) -> None:
        super().__init__()
        self.system, self.name = system, name
        prefix = "to." * (self.role == "destination")
        self.id = self._usual_id = _id_for(prefix + system.name, name)
        self._settings: dict[str, str] = {}
        self.with_settings(settings)

    def with_settings(self, settings: Settings = NO_SETTINGS, /, **more: object) -> Self:
        """They go before those of the system."""
        texts = as_texts(settings, more)
        self.system.check(texts, self.role)
        self._settings |= texts
        return self

    def with_id(self, connector_id: str) -> Self:
        """The name that a position is stored under. By default it is `system.stream`."""
        self.id = connector_id
        return self

    def to_config(self) -> dict[str, str]:
        scope = f"systems.{self.system.name}.{f'{STREAMS}{self.name}.' * bool(self.name)}"
        return {scope + name: text for name, text in self._settings.items()}

    def connector(self) -> ConnectorSpec:
        steps = [
            Step(f"{self.id}:{one.id}", one.processor, one.condition) for one in self._all_steps()
        ]
        return ConnectorSpec(
            self.id,
            self.role,
            "",
            dict(self._settings),
            self.origin,
            {},
            steps,
            system=self.system.name,
            stream=self.name,
            rank=Rank.DESCRIPTOR,
        )

    def _all_steps(self) -> list[Step]:
        return self.steps


class Input(Stream):
    role = "source"

    def __init__(self, system: System, name: str, settings: Mapping[str, str]) -> None:
        super().__init__(system, name, settings)
        self.transformer, self._has_own_transformer = system.transformer, False

    def with_start(self, start: Start) -> Self:
        """Where to begin without a stored position. It goes before the system's default."""
        self._settings[START] = checked_start(start)
        return self

    def with_transformer(self, transformer: Transformer | None) -> Self:
        """In place of the system's."""
        self.transformer, self._has_own_transformer = transformer, True
        return self

    def expanded(self) -> list[Input]:
        """What the system's expander makes of this."""
        if not self.system.expander:
            return [self]
        inputs = list(self.system.expander(self))
        if not inputs or not all(isinstance(one, Input) for one in inputs):
            raise InvalidPipeline(f"{self.origin}: an expander must return one or more inputs")
        return inputs

    def connector_for(self, other: Input) -> ConnectorSpec:
        """For one that this expands to, which inherits whatever it does not say itself."""
        if other is self:
            return self.connector()
        heir = copy(other)
        heir.steps = [*other.steps, *self.steps]
        if self.id != self._usual_id:
            heir.id = f"{self.id}:{other.id}"
        if self._has_own_transformer and not other._has_own_transformer:
            heir.transformer = self.transformer
        is_same_system = other.system.name == self.system.name
        inherited = {n: text for n, text in self._settings.items() if is_same_system or n == START}
        heir._settings = inherited | other._settings
        return heir.connector()

    def _all_steps(self) -> list[Step]:
        return [step(self.transformer), *self.steps] if self.transformer else self.steps


class Output(Stream):
    role = "destination"


def step(
    processor: Function | str,
    settings: Mapping[str, str] = {},
    batch: bool = False,
    condition: str = "",
) -> Step:
    try:
        when = Condition(condition) if condition else None
        if isinstance(processor, str):
            own = {"batch": "true"} if batch else {}
            return Step(processor, find(processor).parse({**settings, **own}), when)
        if settings:
            raise TypeError("a function takes no settings; bind them with functools.partial")
        python = Python.calling(processor, batch)
        return Step(python.function, python, when)
    except (ConfigError, LookupError, TypeError, ValueError) as error:
        raise InvalidPipeline(f"{caller()}: the processor cannot be used: {error}") from None


def as_texts(settings: Settings, more: Settings) -> dict[str, str]:
    return {name: _as_text(value) for name, value in {**settings, **more}.items()}


def _as_text(value: Any) -> str:
    if isinstance(value, dict):  # a setting that takes JSON
        return to_json(value).decode()
    return to_setting_text(list(value) if isinstance(value, tuple) else value)


def checked_start(start: str) -> str:
    if start.lower() not in STARTS:
        raise InvalidPipeline(f'{caller()}: the start must be oldest or upcoming, not "{start}"')
    return start.lower()


def caller() -> str:
    """The user's line that has called into this package."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _id_for(system: str, stream: str) -> str:
    """A stream's name can be a path or a template, which no id can hold."""
    whole = f"{system}.{stream}" if stream else system
    plain = re.sub(r"[^A-Za-z0-9_:.-]", "_", whole)[:110]
    return plain if plain == whole else f"{plain}-{zlib.crc32(whole.encode()):08x}"
