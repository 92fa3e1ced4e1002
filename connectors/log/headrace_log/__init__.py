"""Writes records to the host's log."""

import logging
from typing import Literal

from headrace import Batch, Connector, Destination, DestinationConfig, setting
from headrace.loglevels import LEVELS

log = logging.getLogger(__name__)


class LogConfig(DestinationConfig):
    level: Literal["trace", "debug", "info", "warn", "error"] = setting(
        "The level of each entry.", default="info"
    )
    message: str = setting("Text for each entry, before the record.", default="")


class LogDestination(Destination[LogConfig]):
    routes_by_collection = True  # a log has no real data to keep unreadable changes out of

    def write(self, records: Batch) -> None:
        level = LEVELS[self.config.level]
        if log.isEnabledFor(level):
            for record in self.config.record_format.encode(records):
                text = record.decode(errors="backslashreplace")
                log.log(level, "%s", self.config.message, extra={"record": text})


connector = Connector(
    name="log", summary="Writes each record to the host's log.", destination=LogDestination
)
