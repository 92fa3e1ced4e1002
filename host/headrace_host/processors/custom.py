"""`custom.python`: a function of the user's, run in the host."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

from headrace import Batch, Fatal, Operation, Problems, Record, Reject, Retry, Rows, setting
from headrace.columns import MetadataColumns, select
from headrace.functions import checked_function, describe_failure, load_function
from headrace.wire.schemas import without_schema_keys
from headrace_host.processors.base import Outcome, Processor, sparing_the_rest
from headrace_host.processors.rejecting import each

_CONTAINERS = frozenset((dict, list, tuple))


class Python(Processor):
    function: str = setting("`file.py:name`, or `package.module:name`.")
    batch: bool = setting("Whether it takes a batch, and not one record.", default=False)
    args: dict[str, str] = setting("Keyword arguments for it.", default={})

    @cached_property
    def _function(self) -> Callable[[Any], Any]:
        return load_function(self.function, 1, self.args)

    @classmethod
    def calling(cls, function: Callable[[Any], Any], batch: bool) -> Self:
        """For a function that is at hand, and so needs no importing."""
        processor = cls(
            function=getattr(function, "__name__", type(function).__name__), batch=batch
        )
        processor._function = checked_function(function, 1)
        return processor

    def check(self) -> Problems:
        yield from super().check()
        try:
            _ = self._function
        except ValueError as error:
            yield "function", str(error)

    def process(self, batch: Batch) -> Outcome:
        return self._by_batch(batch) if self.batch else self._by_record(batch)

    def _by_record(self, batch: Batch) -> Outcome:
        records, indexes, rejections = [], [], {}
        for index, record in enumerate(_private_copy(batch)):
            try:
                result = self._function(record)
            except (Exception, SystemExit) as error:
                rejections[index] = _reason(error)
                continue
            if isinstance(result, Record):
                records.append(result)
                indexes.append(index)
            elif result is not False:  # so that a forgotten `return` does not drop every record
                raise self._misuse(f"returned {type(result).__name__}, and not a Record or False")
        kept = self._checked(records)
        if list(kept.positions) != list(select(batch.positions, indexes)):
            raise self._misuse("changed a record's position")
        return Outcome(kept, indexes, rejections)

    def _by_batch(self, batch: Batch) -> Outcome:
        try:
            result = self._function(_private_copy(batch))
        except (Exception, SystemExit) as error:
            if isinstance(error, Reject):
                if not set(error.reasons) <= set(range(len(batch))):
                    raise self._misuse("rejected an index that is not in its batch") from None
                raise
            return self._narrowed_down(batch, _reason(error))
        kept = self._checked(result)
        if not (remaining := list(kept.positions)):
            return Outcome.empty({})
        if remaining == (positions := list(batch.positions)):
            return Outcome.whole(kept)
        indexes = [-1]
        try:
            for position in remaining:
                indexes.append(positions.index(position, indexes[-1] + 1))
        except ValueError:
            raise self._misuse("added or reordered records, or changed a position") from None
        return Outcome(kept, indexes[1:], {})

    def _narrowed_down(self, batch: Batch, reason: str) -> Outcome:
        """Halves a batch that failed, until the records at fault are alone."""
        if len(batch) == 1:
            return Outcome.empty({0: reason})
        halves = range(len(batch) // 2), range(len(batch) // 2, len(batch))
        return Outcome.merge(
            [sparing_the_rest(self._by_batch, batch.select(half)).within(half) for half in halves]
        )

    def _checked(self, result: Any) -> Batch:
        """Values are checked when they are encoded. This is about what would slip through."""
        if not isinstance(result, Batch):
            if not isinstance(result, list) or set(map(type, result)) - {Record}:
                raise self._misuse("must return a Batch or a list of records")
            result = Batch.of(result)
        batch: Batch = result
        tables = [column.columns for column in batch.columns if isinstance(column, Rows)]
        columns = [*batch.columns, *(values for table in tables for values in table.values())]
        if not all(tables) or len(set(map(len, columns))) > 1:
            raise self._misuse("returned columns of unequal lengths, or Rows with no field")
        if set(map(type, batch.operations)) - {Operation}:
            raise self._misuse("set an operation that is not an Operation")
        if not isinstance(batch.metadata, MetadataColumns) and not all(
            issubclass(kind, dict) for kind in set(map(type, batch.metadata))
        ):
            raise self._misuse("set metadata that is not a dict")
        return without_schema_keys(batch)

    def _misuse(self, problem: str) -> Fatal:
        return Fatal(f"{self.function} {problem}")


def _reason(error: BaseException) -> str:
    """Why a record is rejected. Raises Retry or Fatal if the error is not the record's fault."""
    if isinstance(error, Retry | Fatal):
        raise error
    if isinstance(error, Reject):
        return str(error) or "rejected"
    reason = describe_failure(error)
    if isinstance(error, OSError):
        raise Retry(reason)
    if isinstance(error, SystemExit | MemoryError | ImportError | NameError):
        raise Fatal(reason)
    return reason


def _private_copy(batch: Batch) -> Batch:
    """The function may change what it gets, which other destinations must not see."""
    return Batch(*map(_copied_column, batch.columns))


def _copied_column(column: Sequence[Any]) -> Sequence[Any]:
    if isinstance(column, Rows) and not isinstance(column, MetadataColumns):
        return Rows({name: _copied_column(values) for name, values in column.columns.items()})
    items = list(column)
    return items if _CONTAINERS.isdisjoint(map(type, items)) else each("the record", _copied, items)


def _copied(value: Any) -> Any:
    if type(value) is dict:
        if _CONTAINERS.isdisjoint(map(type, value.values())):
            return value.copy()
        return {name: _copied(item) for name, item in value.items()}
    return list(map(_copied, value)) if type(value) in _CONTAINERS else value
