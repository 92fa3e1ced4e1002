"""Tries records together, and narrows in on those that get in the way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from headrace.batch import Batch

_PARTS = 16


class Narrowing(ABC):
    """Works inside one transaction. Each record comes with its index in the whole batch."""

    @abstractmethod
    def execute(self, statement: str) -> object: ...

    @abstractmethod
    def attempt(self, records: Batch, indexes: Sequence[int]) -> None:
        """Writes all of the records, or raises. What it has changed by then is rolled back."""

    @abstractmethod
    def explain(self, error: Exception, indexes: Sequence[int]) -> str | None:
        """The reason for a rejection. None if no record is to blame, so the error stands."""

    def write(self, records: Batch, indexes: Sequence[int], size: int = 0) -> dict[int, str]:
        """Writes all that can be written, `size` at a time. Returns the reasons for the rest."""
        if 0 < size < len(records):
            parts = (slice(start, start + size) for start in range(0, len(records), size))
            return {i: why for p in parts for i, why in self.write(records[p], indexes[p]).items()}
        self.execute("SAVEPOINT attempt")
        try:
            self.attempt(records, indexes)
        except Exception as error:
            if (reason := self.explain(error, indexes)) is None:
                raise
        else:
            self.execute("RELEASE attempt")
            return {}
        self.execute("ROLLBACK TO attempt")
        self.execute("RELEASE attempt")
        if len(records) == 1:
            return {indexes[0]: reason}
        return self.write(records, indexes, -(-len(records) // _PARTS))
