"""Arrays, ranges and composites, whose parts are held to the same rules as columns."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from headrace.values import convert
from headrace_postgres.destination import literals
from headrace_postgres.destination.scalars import TEXT, Converter

_ARRAY_TEXT = re.compile(r"\s*(?:(?:\[-?\d+:-?\d+\])+=)?\{")


def array(item: Converter, delimiter: str, *, of_arrays: bool) -> Converter:
    def spell(values: list[Any]) -> str:
        return literals.braced(map(spell_item, values), delimiter)

    def spell_item(value: Any) -> str:
        if isinstance(value, list) and not of_arrays:
            return spell(value)
        return literals.quoted(None if value is None else _part(item, value))

    def check(text: str) -> None:
        for part in literals.items_of(text):
            _part(item, part)

    as_text = _checked_text(check).one

    def one(value: Any) -> Any:
        is_text = isinstance(value, str) and _ARRAY_TEXT.match(value)
        return as_text(value) if is_text else spell(convert.to_list(value))

    return Converter(one)


def composite(fields: dict[str, Converter]) -> Converter:
    as_text = _checked_text(lambda text: _check_fields(fields.values(), text)).one

    def one(value: Any) -> Any:
        if not isinstance(value, dict):
            return as_text(value)
        if unknown := value.keys() - fields.keys():
            raise ValueError(f'has the field "{min(unknown)}", which its type lacks')
        parts = (
            "" if value.get(name) is None else literals.quoted(_part(field, value[name]))
            for name, field in fields.items()
        )
        return f"({','.join(parts)})"

    return Converter(one)


def ranges(bound: Converter) -> Converter:
    """For a range or a multirange."""

    def check(text: str) -> None:
        for one_range in literals.ranges_of(text):
            _check_fields((bound, bound), one_range)

    return _checked_text(check)


def _checked_text(check: Callable[[str], None]) -> Converter:
    def one(value: Any) -> Any:
        check(text := TEXT.one(value))
        return text

    return Converter(one)


def _check_fields(converters: Iterable[Converter], text: str) -> None:
    """The server counts them."""
    for converter, field in zip(converters, literals.fields_of(text), strict=False):
        if field is not None:
            _part(converter, field)


def _part(converter: Converter, value: Any) -> Any:
    try:
        return converter.one(value)
    except ValueError as error:
        raise ValueError(f"has a part that {error}") from None
