"""Change data capture: the policy that all sources of changes share."""

from headrace.cdc.config import ChangeConfig
from headrace.cdc.events import Event, HistoryGone, Progress, Quiet, Reconnect, Start, Terminate
from headrace.cdc.source import ChangeSource

__all__ = [
    "ChangeConfig",
    "ChangeSource",
    "Event",
    "HistoryGone",
    "Progress",
    "Quiet",
    "Reconnect",
    "Start",
    "Terminate",
]
