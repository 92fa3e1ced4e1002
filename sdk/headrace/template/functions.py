"""The functions that a template can call: Go's own, and the commonest of Sprig's."""

import binascii
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Final

from msgspec import Struct

from headrace.template.compare import equal, equals_any, ordering
from headrace.template.errors import Unfit
from headrace.template.literals import quote
from headrace.template.printf import printf
from headrace.template.values import (
    MISSING,
    as_bytes,
    as_json,
    as_text,
    bounded,
    fields_of,
    is_nothing,
    kind_of,
    present,
)
from headrace.values import from_json

type Converter = Callable[[Any], Any]

# Python's idea of white space also has four separator characters, which data may well end with.
_WHITE_SPACE = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
_DECIMAL = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")


class Function(Struct, frozen=True):
    """A converter prepares each argument, so that an error can name the argument at fault."""

    call: Callable[..., Any]
    parameters: tuple[Converter, ...]
    rest: Converter | None = None
    """For any further arguments, if the function takes them."""


def unchanged(value: Any) -> Any:
    return value


def _index(value: Any, *keys: Any) -> Any:
    for key in keys:
        if isinstance(key, str | bytes):
            value = fields_of(value).get(as_text(key), MISSING)
        elif is_nothing(value):
            return MISSING
        elif isinstance(value, list | tuple) and type(key) is int:
            value = value[key] if 0 <= key < len(value) else MISSING
        else:
            raise Unfit(f"cannot index {kind_of(value)} with {kind_of(key)}")
    return value


def _length(value: Any) -> int:
    if isinstance(present(value), str | bytes):
        return len(as_bytes(value))
    if isinstance(value, dict | list | tuple):
        return len(value)
    raise Unfit(f"is {kind_of(value)}, which has no length")


def _print(*values: Any) -> str:
    """As in Go, a space separates two values when neither is a string."""
    output, after_text = "", True
    for value in values:
        is_text = isinstance(value, str)
        output += as_text(value) if is_text or after_text else " " + as_text(value)
        after_text = is_text
    return output


def _first_filled(*values: Any) -> Any:
    return next(filter(None, values), None)


def _boolean(value: Any) -> bool:
    """Strict, because the text "false" would otherwise count as true."""
    if not (isinstance(value, bool) or is_nothing(value)):
        raise Unfit(f"is {kind_of(value)}, not a boolean")
    return bool(value)


def _integer(value: Any) -> int:
    if isinstance(value, str | bytes):
        if not _DECIMAL.fullmatch(text := as_text(value)):
            raise Unfit("needs text that is a decimal number")
        value = Decimal(text)
    if not isinstance(value, int | float | Decimal):
        raise Unfit(f"cannot make an integer of {kind_of(value)}")
    return int(bounded(value))


def _lower(text: str) -> str:
    """Letter by letter, as in Go, so that both derive the same table name."""
    return text.lower() if text.isascii() else "".join(letter.lower()[0] for letter in text)


def _upper(text: str) -> str:
    return text.upper() if text.isascii() else "".join(map(_upper_letter, text))


def _upper_letter(letter: str) -> str:
    return next(form for form in (letter.upper(), letter.title(), letter) if len(form) == 1)


def _parse_json(value: Any) -> Any:
    try:
        return from_json(as_bytes(value))
    except ValueError:
        raise Unfit("is not valid JSON") from None


def _encode_base64(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


def _decode_base64(value: Any) -> str:
    try:
        return as_text(
            binascii.a2b_base64(as_bytes(value).translate(None, b"\r\n"), strict_mode=True)
        )
    except ValueError:
        raise Unfit("is not valid base64") from None


_TEXT = (as_text,)
_ANY = (unchanged,)

FUNCTIONS: Final = {
    "index": Function(_index, _ANY, rest=present),
    "len": Function(unchanged, (_length,)),
    "print": Function(_print, (), rest=present),
    "printf": Function(printf, _TEXT, rest=present),
    "eq": Function(equals_any, _ANY * 2, rest=unchanged),
    "ne": Function(lambda left, right: not equal(left, right), _ANY * 2),
    "lt": Function(ordering(operator.lt), (present, present)),
    "le": Function(ordering(operator.le), (present, present)),
    "gt": Function(ordering(operator.gt), (present, present)),
    "ge": Function(ordering(operator.ge), (present, present)),
    "not": Function(operator.not_, _ANY),
    "toJson": Function(unchanged, (as_json,)),
    "fromJson": Function(unchanged, (_parse_json,)),
    "default": Function(lambda fallback, value: value or fallback, _ANY * 2),
    "empty": Function(operator.not_, _ANY),
    "coalesce": Function(_first_filled, _ANY, rest=unchanged),
    "ternary": Function(lambda yes, no, test: yes if test else no, (*_ANY * 2, _boolean)),
    "hasKey": Function(lambda value, key: key in fields_of(value), (unchanged, as_text)),
    "lower": Function(_lower, _TEXT),
    "upper": Function(_upper, _TEXT),
    "trim": Function(lambda text: text.strip(_WHITE_SPACE), _TEXT),
    "trimPrefix": Function(lambda prefix, text: text.removeprefix(prefix), _TEXT * 2),
    "trimSuffix": Function(lambda suffix, text: text.removesuffix(suffix), _TEXT * 2),
    "replace": Function(lambda old, new, text: text.replace(old, new), _TEXT * 3),
    "contains": Function(lambda part, text: part in text, _TEXT * 2),
    "hasPrefix": Function(lambda prefix, text: text.startswith(prefix), _TEXT * 2),
    "hasSuffix": Function(lambda suffix, text: text.endswith(suffix), _TEXT * 2),
    "quote": Function(lambda *texts: " ".join(map(quote, texts)), _TEXT, rest=as_text),
    "toString": Function(unchanged, _TEXT),
    "int": Function(_integer, (present,)),
    "b64enc": Function(_encode_base64, (as_bytes,)),
    "b64dec": Function(unchanged, (_decode_base64,)),
}
