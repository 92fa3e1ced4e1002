"""Go's printf, except that a verb which does not fit its value is an error."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Final

from msgspec import Struct

from headrace.record import Operation
from headrace.template.errors import Unfit, counted
from headrace.template.literals import quote
from headrace.template.values import as_bytes, as_text, bounded, is_number, kind_of

MAX_WIDTH: Final = 1_000

_DIRECTIVE = re.compile(r"%([-+# 0]*)([0-9]*)(?:\.([0-9]*))?(.?)", re.DOTALL)
_BASE_PREFIXES = {"b": "0b", "o": "0", "x": "0x", "X": "0X"}


class _Directive(Struct, frozen=True):
    verb: str
    flags: str
    width: int
    precision: int | None

    def unfit(self, kind: str) -> Unfit:
        return Unfit(f"cannot format {kind} with %{self.verb}")

    def sign(self, is_negative: bool) -> str:
        if is_negative:
            return "-"
        return "+" if "+" in self.flags else " " if " " in self.flags else ""

    @property
    def pads_with_zeros(self) -> bool:
        return "0" in self.flags and "-" not in self.flags

    def pad(self, text: str, sign: str = "") -> str:
        if self.pads_with_zeros:
            return sign + text.rjust(self.width - len(sign), "0")
        return self.align(sign + text)

    def align(self, text: str) -> str:
        return text.ljust(self.width) if "-" in self.flags else text.rjust(self.width)


def compile_format(layout: str, count: int) -> Callable[..., str]:
    """A function that formats `count` values."""
    texts, directives, at = [""], [], 0
    for found in _DIRECTIVE.finditer(layout):
        texts[-1] += layout[at : found.start()]
        at = found.end()
        if found[4] == "%":
            texts[-1] += "%"
        else:
            directives.append(_read_directive(found))
            texts.append("")
    texts[-1] += layout[at:]
    if len(directives) != count:
        raise Unfit(
            f"has {counted(len(directives), 'verb')}, and is given {counted(count, 'value')}"
        )
    steps = [
        (_VERBS[each.verb], each, text) for each, text in zip(directives, texts[1:], strict=True)
    ]

    def format_values(*values: Any) -> str:
        output = texts[0]
        for index, (write, directive, text) in enumerate(steps):
            output += write(directive, values[index]) + text
        return output

    return format_values


def printf(layout: str, *values: Any) -> str:
    """For a format that is known only when rendering. It may be record data, so is not quoted."""
    try:
        format_values = compile_format(layout, len(values))
    except Unfit:
        raise Unfit("has a format that is invalid, or is for another number of values") from None
    return format_values(*values)


def _read_directive(found: re.Match[str]) -> _Directive:
    flags, width, precision, verb = found.groups()
    if verb not in _VERBS:
        verbs = " ".join(f"%{verb}" for verb in _VERBS)
        raise Unfit(f"has the unsupported verb `{found[0]}`: use one of {verbs} %%")
    if "#" in flags and verb not in _BASE_PREFIXES:
        raise Unfit(f"has `{found[0]}`, but the flag # works only with %b %o %x %X")
    if max(Decimal(width or 0), Decimal(precision or 0)) > MAX_WIDTH:
        raise Unfit(f"has a width or precision over the limit of {MAX_WIDTH:,}")
    if verb == "v":
        flags = flags.replace("+", "")  # in Go it asks for field names, and not for a sign
    return _Directive(
        verb, flags, int(width or 0), None if precision is None else int(Decimal(precision or 0))
    )


def _is_plain_number(value: Any) -> bool:
    return is_number(value) and not isinstance(value, Operation)


def _any(directive: _Directive, value: Any) -> str:
    if isinstance(value, bool):
        return _boolean(directive, value)
    if not _is_plain_number(value):
        return _string(directive, value)
    if isinstance(value, int):
        return _integer(directive, value)
    if directive.precision is not None:
        raise Unfit("cannot apply a precision to a fraction with %v: use %f")
    text = as_text(value)
    return directive.pad(text.removeprefix("-"), directive.sign(text.startswith("-")))


def _boolean(directive: _Directive, value: Any) -> str:
    if not isinstance(value, bool):
        raise directive.unfit(kind_of(value))
    return directive.pad(as_text(value))


def _string(directive: _Directive, value: Any) -> str:
    if isinstance(value, int | float | Decimal) and not isinstance(value, Operation):
        raise directive.unfit(kind_of(value))
    text = as_text(value)[: directive.precision]
    if directive.verb == "q":
        text = quote(text, ascii_only="+" in directive.flags)
    return directive.pad(text) if directive.width else text


def _integer(directive: _Directive, value: Any) -> str:
    if not is_number(value):
        raise directive.unfit(kind_of(value))
    # Whole floats fit too: some plugins send every number as a double.
    if (number := int(bounded(value))) != value:
        raise directive.unfit("a fraction")
    sign = directive.sign(number < 0)
    digits = format(abs(number), directive.verb.replace("v", "d"))
    if directive.precision == 0 and number == 0:
        return directive.align("")
    if directive.precision is not None:
        digits = digits.zfill(directive.precision)
    elif directive.pads_with_zeros:
        digits = digits.zfill(directive.width - len(sign))
    if "#" in directive.flags and not (directive.verb == "o" and digits.startswith("0")):
        digits = _BASE_PREFIXES[directive.verb] + digits
    return directive.align(sign + digits)


def _hexadecimal(directive: _Directive, value: Any) -> str:
    if not isinstance(value, str | bytes | Operation):
        return _integer(directive, value)
    data = as_bytes(value)[: directive.precision]
    prefix = "0x" if "#" in directive.flags and data else ""
    text = prefix + (
        data.hex(" ").replace(" ", " " + prefix) if " " in directive.flags else data.hex()
    )
    return directive.pad(text.upper() if directive.verb == "X" else text)


def _real(directive: _Directive, value: Any) -> str:
    if not _is_plain_number(value):
        raise directive.unfit(kind_of(value))
    number = Decimal(bounded(value))  # exact, where a float would round a large integer
    precision = 6 if directive.precision is None else directive.precision
    digits = format(number.copy_abs(), f".{precision}{directive.verb}")
    if directive.verb in "eE":
        mantissa, exponent = digits.split(directive.verb)
        digits = f"{mantissa}{directive.verb}{int(exponent) if number else 0:+03}"
    return directive.pad(digits, directive.sign(number.is_signed()))


_VERBS: dict[str, Callable[[_Directive, Any], str]] = {
    "v": _any,
    "t": _boolean,
    **dict.fromkeys("sq", _string),
    **dict.fromkeys("dbo", _integer),
    **dict.fromkeys("xX", _hexadecimal),
    **dict.fromkeys("fFeE", _real),
}
