"""Polls HTTP APIs for records, and sends records to them."""

from headrace import Connector, Lazy
from headrace_http.destination.config import HttpDestinationConfig
from headrace_http.source.config import HttpSourceConfig

_EXTRA = "headrace[http]"

connector = Connector(
    name="http",
    summary="Polls an API or an action for records; sends records singly or in batches.",
    source=Lazy("headrace_http.source.source:HttpSource", HttpSourceConfig, _EXTRA),
    destination=Lazy(
        "headrace_http.destination.destination:HttpDestination", HttpDestinationConfig, _EXTRA
    ),
)
