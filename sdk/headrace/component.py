"""What sources and destinations have in common."""

import importlib
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, cast, get_args

from headrace.config import Config
from headrace.errors import Fatal


@dataclass(frozen=True)
class Context:
    """What the host has told the connector about this run."""

    connector_id: str
    """Unique among pipelines, and the same on every start."""
    state_dir: Path
    """A durable private folder. The connector creates it when it needs it."""
    recovery: bool | None = None
    """Whether this is a restart that no person asked for. None if the host does not say."""
    closing: threading.Event = field(default_factory=threading.Event)
    """Set once the host has ended the stream or asked for teardown. A long wait may then end."""


class Component[ConfigT: Config]:
    """The SDK calls every method from one thread, so a connector needs no locks."""

    config_class: ClassVar[type[Config]]
    config: ConfigT
    context: Context

    def __init_subclass__(cls) -> None:
        """Takes the config class from the base's brackets, as in `Source[MyConfig]`."""
        super().__init_subclass__()
        for base in vars(cls).get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, Config):
                    cls.config_class = argument

    def configure(self, config: ConfigT) -> None:
        """Gets the checked settings, also kept as `self.config`. It must touch no system.

        `headrace validate` calls this and nothing else. It may raise ConfigError.
        """

    def tick(self) -> None:
        """Called about once a second between other calls while open, also when idle or stalled."""

    def teardown(self) -> None:
        """Releases what `open` acquired. Follows every `open`, also one that raised."""

    def on_created(self) -> None:
        """Called before the first `open` of the connector's life."""

    def on_updated(self, before: Mapping[str, str]) -> None:
        """Called before `open` when the settings have changed. `before` has the old ones' text."""

    def on_deleted(self) -> None:
        """Called after `configure`, with no `open`, when the connector is removed for good."""


@dataclass(frozen=True)
class Lazy[ComponentT: Component[Any]]:
    """Stands in for a source or destination class whose driver is slow to import, or optional.

    The plugin can then start, describe itself and check its settings without the driver.
    """

    path: str
    """As in `package.module:Class`."""
    config_class: type[Config]
    requirement: str
    """What to install for the driver."""

    def __call__(self) -> ComponentT:
        module, _, name = self.path.partition(":")
        try:
            return cast(ComponentT, getattr(importlib.import_module(module), name)())
        except ModuleNotFoundError as error:
            raise Fatal(f'{error.name} is missing: pip install "{self.requirement}"') from None
