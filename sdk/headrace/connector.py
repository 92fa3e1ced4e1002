"""A plugin: a name, and a source, a destination or both."""

from dataclasses import dataclass
from typing import Any, NoReturn

from headrace.component import Lazy
from headrace.destination import Destination
from headrace.source import Source
from headrace.version import __version__


@dataclass(frozen=True, kw_only=True)
class Connector:
    """Describes a plugin. `serve` turns the running process into it."""

    name: str
    summary: str
    description: str = ""
    version: str = f"v{__version__}"
    author: str = "Headrace"
    source: type[Source[Any]] | Lazy[Source[Any]] | None = None
    destination: type[Destination[Any]] | Lazy[Destination[Any]] | None = None

    def serve(self) -> NoReturn:
        """Serves the host that started this process, until that host is done with it or dies."""
        from headrace.plugin.main import serve  # importing a connector does not load gRPC

        serve(self)
