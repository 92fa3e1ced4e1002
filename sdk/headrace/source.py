"""The base class of sources."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from headrace.component import Component
from headrace.config import SourceConfig
from headrace.record import Record


class Outlet(Protocol):
    """The pipeline, as a source sees it. Its methods are for use within `read` and `tick`."""

    def checkpoint(self, position: bytes) -> bool:
        """Has a position stored without a record, to keep a quiet source's place fresh.

        It follows the records read so far, those of the current `read` too, and is acked like one.
        Returns False under a host that lacks checkpoints, such as Conduit.
        """

    def wait_for_acks(self, timeout: float) -> bool:
        """Waits until `ack` has had every record of earlier reads. Returns False on a timeout."""


class Source[ConfigT: SourceConfig](Component[ConfigT], ABC):
    """Reads records from a system. Only `read` is required."""

    config_class = SourceConfig
    outlet: Outlet

    def open(self, position: bytes | None) -> None:
        """Connects, ready to read what follows `position`; None on the first start.

        Raise Fatal for a position that cannot be read or belongs to something else. Treating it as
        None would skip or repeat data.
        """

    @abstractmethod
    def read(self, limit: int, timeout: float) -> Sequence[Record]:
        """Returns up to `limit` records that are ready, as a list or a Batch.

        Wait no longer than `timeout` seconds for the first, and not at all for the rest. An empty
        result means nothing yet; EndOfSource means nothing ever again.
        """

    def ack(self, positions: Sequence[bytes]) -> None:
        """These records are durable downstream. Positions come once each, in the order read.

        A crash can swallow the last acks, so the position given to `open` is the authority.
        """
