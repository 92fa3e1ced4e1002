"""`field.*`."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, ClassVar, Literal

from headrace import Batch, Problems, Record, Reject, Template, setting
from headrace.record import NO_METADATA
from headrace.template.values import MISSING
from headrace.values import convert
from headrace_host.processors.base import (
    Converter,
    FieldProcessor,
    Outcome,
    Processor,
    reference_problems,
)
from headrace_host.processors.reference import Reference
from headrace_host.processors.rejecting import each

_LEADING_ZEROS = re.compile(r"^([-+]?)0+(?=[0-9])")
_WHOLE_NUMBER = re.compile(r"[-+]?[0-9]+")


class Set(FieldProcessor):
    parts: ClassVar = (*Reference.DATA_AND_METADATA, ".Operation")
    value: Template = setting("The new value, which is text.")

    def check(self) -> Problems:
        problems = list(super().check())
        yield from problems
        if not problems and self.value.constant is not None:
            try:
                self.process(Batch.of([Record(b"")]))
            except Reject as reject:
                yield "value", str(reject)

    def process(self, batch: Batch) -> Outcome:
        raw = self.reference.is_whole_data
        values = self.value.render_each_bytes(batch) if raw else self.value.render_each(batch)
        return Outcome.whole(self.reference.put(batch, values))


class Exclude(Processor):
    fields: list[str] = setting("The fields to remove.")

    @cached_property
    def _texts(self) -> list[str]:
        groups = {".Metadata": (), ".Payload": Reference.PAYLOAD}
        return [text for given in self.fields for text in groups.get(given.title(), [given])]

    @cached_property
    def _references(self) -> list[Reference]:
        return [Reference.parse(text, Reference.DATA_AND_METADATA) for text in self._texts]

    def check(self) -> Problems:
        yield from super().check()
        yield from reference_problems("fields", self._texts, Reference.DATA_AND_METADATA)

    def process(self, batch: Batch) -> Outcome:
        if ".Metadata" in map(str.title, self.fields):
            batch = replace(batch, metadata=[NO_METADATA] * len(batch))
        for reference in self._references:
            batch = reference.put(batch, [MISSING] * len(batch))
        return Outcome.whole(batch)


class Rename(Processor):
    mapping: list[str] = setting("Pairs of the form `reference:newName`.")

    @cached_property
    def _moves(self) -> list[tuple[Reference, Reference]]:
        return list(map(_move, self.mapping))

    def check(self) -> Problems:
        yield from super().check()
        for pair in self.mapping:
            try:
                _move(pair)
            except ValueError as error:
                yield "mapping", f'"{pair}" {error}'

    def process(self, batch: Batch) -> Outcome:
        for old, new in self._moves:
            values, taken = old.get(batch), new.get(batch)
            if taken.count(MISSING) < len(taken):
                values = each(f'{old.text} cannot become "{new.text}",', _either, values, taken)
            batch = old.put(new.put(batch, values), [MISSING] * len(batch))
        return Outcome.whole(batch)


def _move(pair: str) -> tuple[Reference, Reference]:
    text, _, name = map(str.strip, pair.rpartition(":"))
    if not text or not name:
        raise ValueError("is not a pair such as .Payload.After.old:new")
    old = Reference.parse(text, Reference.DATA_AND_METADATA)
    if not old.path:
        raise ValueError("renames a part of the record, and not a field in it")
    if old.path[-1] == name:
        raise ValueError("gives a field the name that it has")
    return old, old.sibling(name)


def _either(value: Any, taken: Any) -> Any:
    if value is not MISSING and taken is not MISSING:
        raise ValueError("which exists")
    return taken if value is MISSING else value


class Convert(Converter):
    type: Literal["string", "int", "float", "bool", "time"] = setting("The type to convert to.")

    def check(self) -> Problems:
        problems = list(super().check())
        yield from problems
        if not problems and self.reference.is_whole_data and self.type != "string":
            yield "field", f"must name a field in {self.field}, to hold a value of that type"

    def convert(self, value: Any) -> Any:
        return _CONVERSIONS[self.type](convert.to_str(value) if isinstance(value, bytes) else value)


def _as_number(value: Any) -> Any:
    """Whoever asks for a number has said that leading zeros mean nothing."""
    if isinstance(value, str):
        return _LEADING_ZEROS.sub(r"\1", value) if value[:1] in "0+-" else value
    return int(value) if isinstance(value, bool) else value


def _to_bool(value: Any) -> bool:
    return value in ("t", "T") or (value not in ("f", "F") and convert.to_bool(value))


def _to_time(value: Any) -> datetime:
    if not _WHOLE_NUMBER.fullmatch(text := convert.to_str(value)):
        return convert.to_instant(value)
    microseconds, rest = divmod(convert.to_int(_as_number(text), bits=64), 1000)
    if rest:
        raise ValueError("counts nanoseconds that a time, which has microseconds, would lose")
    return convert.EPOCH + timedelta(microseconds=microseconds)


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "string": convert.to_str,
    "int": lambda value: convert.to_int(_as_number(value)),
    "float": lambda value: convert.to_float(_as_number(value)),
    "bool": _to_bool,
    "time": _to_time,
}
