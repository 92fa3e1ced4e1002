"""The SDK for Headrace and Conduit connectors. What this module exports is the public surface."""

from headrace import stdout as _stdout

_stdout.reserve_for_handshake()  # before any import that might print

from headrace.batch import Batch
from headrace.columns import Rows
from headrace.component import Lazy
from headrace.config import (
    Config,
    DestinationConfig,
    Problems,
    Secret,
    SourceConfig,
    setting,
)
from headrace.connector import Connector
from headrace.destination import Destination
from headrace.errors import ConfigError, EndOfSource, Fatal, Reject, Retry
from headrace.record import Operation, Record
from headrace.source import Source
from headrace.template import Template
from headrace.version import __version__

__all__ = [
    "Batch",
    "Config",
    "ConfigError",
    "Connector",
    "Destination",
    "DestinationConfig",
    "EndOfSource",
    "Fatal",
    "Lazy",
    "Operation",
    "Problems",
    "Record",
    "Reject",
    "Retry",
    "Rows",
    "Secret",
    "Source",
    "SourceConfig",
    "Template",
    "__version__",
    "setting",
]
