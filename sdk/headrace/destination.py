"""The base class of destinations."""

from abc import ABC, abstractmethod

from headrace.batch import Batch
from headrace.component import Component
from headrace.config import DestinationConfig


class Destination[ConfigT: DestinationConfig](Component[ConfigT], ABC):
    """Writes records to a system. Only `write` is required."""

    config_class = DestinationConfig

    routes_by_collection: bool = False
    """Set this when each collection goes to a place of its own. Otherwise the SDK rejects the
    stand-ins for unreadable changes, which would end up among the real data."""

    def open(self) -> None:
        """Connects."""

    @abstractmethod
    def write(self, records: Batch) -> None:
        """Writes at least one record, in order. Returning means that all are durable.

        Raise Reject for records that are at fault, and Retry when the system is. Records can come
        again after a crash, so write idempotently wherever the system allows.
        """
