"""Reads from and writes to any endpoint of Apache Camel, which runs in the plugin's own JVM."""

from headrace import Connector, Lazy
from headrace_camel.config import CamelDestinationConfig, CamelSourceConfig

_EXTRA = "headrace[camel]"

connector = Connector(
    name="camel",
    summary="Reads from and writes to Apache Camel endpoints.",
    source=Lazy("headrace_camel.source:CamelSource", CamelSourceConfig, _EXTRA),
    destination=Lazy("headrace_camel.destination:CamelDestination", CamelDestinationConfig, _EXTRA),
)
