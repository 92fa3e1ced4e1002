"""Comparisons. Unlike kinds of value are an error, as in Go, and never quietly unequal."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

from headrace.record import Operation, Record
from headrace.template.errors import Unfit
from headrace.template.values import OPERATION_NAMES, as_text, is_nothing, is_number, kind_of

_COMPOUND = (dict, list, tuple, Record)


def equals_any(value: Any, *candidates: Any) -> bool:
    for candidate in candidates:  # noqa: SIM110 - a generator would double the cost of `eq`
        if equal(value, candidate):
            return True
    return False


def equal(left: Any, right: Any) -> bool:
    if type(left) is str and type(right) is str:
        return left == right
    if type(left) is Operation and type(right) is str:  # the commonest condition
        return OPERATION_NAMES[left] == right
    if is_nothing(left) or is_nothing(right):
        return is_nothing(left) and is_nothing(right)
    if _is_textual(left) and _is_textual(right) and str in (type(left), type(right)):
        return as_text(left) == as_text(right)
    left, right = _alike(left, right)
    return not (_is_nan(left) or _is_nan(right)) and bool(left == right)


def ordering(holds: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    """`holds`, for values that have an order."""

    def compare(left: Any, right: Any) -> bool:
        left, right = _alike(left, right)
        if isinstance(left, bool):
            raise Unfit("cannot order booleans")
        if _is_nan(left) or _is_nan(right):
            raise Unfit("cannot order NaN")
        try:
            return holds(left, right)
        except TypeError:  # such as one time with a zone and one without
            raise Unfit(f"cannot order {kind_of(left)} and {kind_of(right)}") from None

    return compare


def _alike(left: Any, right: Any) -> tuple[Any, Any]:
    """The two values in forms that Python compares correctly."""
    if is_number(left) and is_number(right):
        if isinstance(left, Decimal) or isinstance(right, Decimal):
            return _as_decimal(left), _as_decimal(right)
        return left, right
    if isinstance(left, str | bytes) and isinstance(right, str | bytes):
        return as_text(left), as_text(right)
    if type(left) is type(right) and not isinstance(left, _COMPOUND):
        return left, right
    raise Unfit(f"cannot compare {kind_of(left)} with {kind_of(right)}")


def _as_decimal(number: int | float | Decimal) -> Decimal:
    """A float counts as the digits that it prints as, so that 1.1 equals the decimal 1.10."""
    return Decimal(repr(number) if isinstance(number, float) else number)


def _is_nan(value: Any) -> bool:
    return value.is_nan() if isinstance(value, Decimal) else bool(value != value)


def _is_textual(value: Any) -> bool:
    """Whether a template can spell the value only as a string: a UUID or a date, for instance."""
    return isinstance(value, Operation) or not isinstance(value, (int, float, Decimal, *_COMPOUND))
