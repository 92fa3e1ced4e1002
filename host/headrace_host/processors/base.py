"""What a processor is: settings, and a function from a batch to an outcome.

A batch may be on its way to several destinations, so no processor changes one in place.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from headrace import Batch, Config, Problems, Reject, setting
from headrace.columns import select
from headrace.template.values import is_nothing
from headrace_host.processors.reference import Reference
from headrace_host.processors.rejecting import each


class Outcome(NamedTuple):
    """A record that is neither kept nor rejected has been filtered."""

    records: Batch
    indexes: Sequence[int]
    """Where each of the records was in the input."""
    rejections: Mapping[int, str]

    @classmethod
    def whole(cls, records: Batch) -> Outcome:
        return cls(records, range(len(records)), {})

    @classmethod
    def empty(cls, rejections: Mapping[int, str]) -> Outcome:
        return cls(Batch.of([]), [], rejections)

    @classmethod
    def merge(cls, parts: Sequence[Outcome]) -> Outcome:
        """The outcome for a batch, from those for its parts."""
        rejections = {index: why for part in parts for index, why in part.rejections.items()}
        kept = [(part.indexes, part.records) for part in parts if part.indexes]
        if not kept:
            return cls.empty(rejections)
        indexes = sorted([index for own, _ in kept for index in own]) if kept[1:] else kept[0][0]
        return cls(Batch.interleave(kept), indexes, rejections)

    def within(self, indexes: Sequence[int]) -> Outcome:
        """The same in terms of a larger batch, in which the input had these indexes."""
        if indexes == range(len(indexes)):
            return self
        rejections = {indexes[index]: why for index, why in self.rejections.items()}
        return Outcome(self.records, select(indexes, self.indexes), rejections)


def sparing_the_rest(process: Callable[[Batch], Outcome], batch: Batch) -> Outcome:
    """Whenever `process` raises Reject, calls it again without those records."""
    indexes: Sequence[int] = range(len(batch))
    rejections: dict[int, str] = {}
    while indexes:
        try:
            outcome = process(batch.select(indexes)).within(indexes)
        except Reject as reject:
            rejections |= {indexes[index]: why for index, why in reject.reasons.items()}
            indexes = [index for index in indexes if index not in rejections]
        else:
            return outcome._replace(rejections={**rejections, **outcome.rejections})
    return Outcome.empty(rejections)


class Processor(Config):
    schema_switches: dict[str, bool] = setting(
        "Conduit's switches for Avro around a processor.", name="sdk.schema", default={}
    )

    def check(self) -> Problems:
        known = [f"{a}.{b}.enabled" for a in ("decode", "encode") for b in ("key", "payload")]
        for name in self.schema_switches.keys() - known:
            yield f"sdk.schema.{name}", "is not known"

    def process(self, batch: Batch) -> Outcome:
        """May raise Reject, and is then called again with the other records; or Retry, or Fatal."""
        raise NotImplementedError


def reference_problems(name: str, texts: Iterable[str], parts: Sequence[str]) -> Problems:
    for text in texts:
        try:
            Reference.parse(text, parts)
        except ValueError as error:
            yield name, f'"{text}" {error}'


class FieldProcessor(Processor):
    """One that works on the place in a record that the setting `field` names."""

    parts: ClassVar[Sequence[str]] = Reference.DATA
    field: str = setting("The field to work on.")

    @cached_property
    def reference(self) -> Reference:
        return Reference.parse(self.field, self.parts)

    def check(self) -> Problems:
        yield from super().check()
        yield from reference_problems("field", [self.field], self.parts)


class Converter(FieldProcessor):
    """Replaces a field's value with a function of it. Null stays null, and absent stays absent."""

    def convert(self, value: Any) -> Any:
        """Raises ValueError, with words that can follow the field's name."""
        raise NotImplementedError

    def convert_column(self, values: Sequence[Any]) -> Sequence[Any]:
        """Override where a library can do the loop."""
        convert = self.convert
        return each(self.field, lambda v: v if is_nothing(v) else convert(v), values)

    def process(self, batch: Batch) -> Outcome:
        values = self.convert_column(self.reference.get(batch))
        return Outcome.whole(self.reference.put(batch, values))
