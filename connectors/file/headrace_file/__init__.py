"""Reads records from a local file, and appends them to one."""

from headrace import Connector
from headrace_file.destination import FileDestination
from headrace_file.source import FileSource

connector = Connector(
    name="file",
    summary="Reads lines, JSON Lines, CSV or OpenCDC records from a file, or appends to one.",
    source=FileSource,
    destination=FileDestination,
)
