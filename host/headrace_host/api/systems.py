"""Descriptors of systems: what all streams of one have in common."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Self

from headrace.client import Role
from headrace_host.api.streams import (
    NO_SETTINGS,
    AnyPath,
    Input,
    Output,
    Settings,
    Start,
    Transformer,
    as_texts,
    caller,
    checked_start,
)
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines.configuration import (
    DEFAULTS,
    NAME_RULE,
    PLUGIN,
    START,
    SYSTEM_NAME,
)

type Expander = Callable[[Input], Iterable[Input]]


class System:
    """The base of descriptors. Configuration goes before whatever a descriptor says.

    `transformer` is applied to each record of every input. `expander` is called as an input is
    added to a pipeline, and returns the inputs that are read in its place.
    """

    def __init__(
        self,
        name: str,
        plugin: str,
        transformer: Transformer | None = None,
        expander: Expander | None = None,
    ) -> None:
        self.origin = caller()
        if not SYSTEM_NAME.fullmatch(name):
            raise InvalidPipeline(f"{self.origin}: {NAME_RULE}")
        self.name, self.transformer, self.expander = name, transformer, expander
        self._config = {PLUGIN: plugin}

    def with_settings(self, settings: Settings = NO_SETTINGS, /, **more: object) -> Self:
        """Settings of the system itself, such as its address."""
        return self._with("", as_texts(settings, more))

    def with_stream_defaults(self, settings: Settings = NO_SETTINGS, /, **more: object) -> Self:
        """Settings for every stream that does not have its own."""
        return self._with(DEFAULTS, as_texts(settings, more))

    def with_default_start(self, start: Start) -> Self:
        """Where an input begins if it has no stored position, and no start of its own."""
        self._config[DEFAULTS + START] = checked_start(start)
        return self

    def input(
        self, stream: AnyPath = "", settings: Settings = NO_SETTINGS, /, **more: object
    ) -> Input:
        return Input(self, os.fspath(stream), as_texts(settings, more))

    def output(
        self, stream: AnyPath = "", settings: Settings = NO_SETTINGS, /, **more: object
    ) -> Output:
        return Output(self, os.fspath(stream), as_texts(settings, more))

    def to_config(self) -> dict[str, str]:
        return {f"systems.{self.name}.{key}": text for key, text in self._config.items()}

    def check(self, settings: Mapping[str, str], role: Role | None) -> None:
        """Override this to refuse settings at once. `role` is None for those that both share."""

    def _with(self, prefix: str, settings: dict[str, str]) -> Self:
        self.check(settings, None)
        self._config |= {prefix + name: text for name, text in settings.items()}
        return self


class GenericSystem(System):
    """For any plugin, or a factory's class name. Its settings are checked when it is run."""
