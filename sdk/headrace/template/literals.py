"""Go's notation for strings and numbers."""

import re
from decimal import Decimal

from headrace.template.errors import Unfit
from headrace.template.values import as_text
from headrace.values import from_json

_NAMED_ESCAPES = dict(zip('abfnrtv\\"', '\a\b\f\n\r\t\v\\"', strict=True))
_ESCAPE_NAMES = {character: name for name, character in _NAMED_ESCAPES.items()}
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.)")


def read_string(source: str) -> str:
    if source.startswith("`"):
        return source[1:-1].replace("\r", "")
    # Escapes stand for bytes, so several of them can make up one character.
    return as_text(_ESCAPE.sub(_unescape, source[1:-1].encode()))


def _unescape(found: re.Match[bytes]) -> bytes:
    escape = found[1].decode("latin-1")
    try:
        if escape in _NAMED_ESCAPES:
            return _NAMED_ESCAPES[escape].encode()
        if escape[0] in "uU":
            return chr(int(escape[1:], 16)).encode()
        if escape[0] == "x":
            return bytes([int(escape[1:], 16)])
        if len(escape) == 3:
            return bytes([int(escape, 8)])
    except ValueError, OverflowError:
        pass
    raise Unfit("has a backslash that starts no valid escape")


def read_number(source: str) -> int | float | Decimal:
    """An integer, or else the value that the same digits have in a record's JSON."""
    try:
        if re.fullmatch(r"[+-]?0[0-9_]+", source):
            return int(source, 8)
        if re.fullmatch(r"[+-]?(0[box]\w+|[0-9_]+)", source, re.IGNORECASE):
            return int(source, 0)
        number: int | float | Decimal = from_json(str(Decimal(source)))
    except ValueError, ArithmeticError:
        raise Unfit("is not a valid number") from None
    return number


def quote(text: str, *, ascii_only: bool = False) -> str:
    """The string literal for this text."""
    return '"' + "".join(_escape(character, ascii_only) for character in text) + '"'


def _escape(character: str, ascii_only: bool) -> str:
    if character in _ESCAPE_NAMES:
        return "\\" + _ESCAPE_NAMES[character]
    if character.isprintable() and (character.isascii() or not ascii_only):
        return character
    code = ord(character)
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:  # the latter stand for bytes that are not UTF-8
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
