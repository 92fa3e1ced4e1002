"""The types that a setting can have, and how each is read from text."""

import math
import re
import types
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAliasType, Union, get_args, get_origin

from headrace.config.durations import format_duration, parse_duration
from headrace.secrets import Secret
from headrace.template import Template, TemplateError


class Kind(NamedTuple):
    name: str
    """The protocol's name for the type."""
    parse: Callable[[str], Any]
    """Raises ValueError with words that can follow the quoted value."""
    choices: tuple[str, ...] = ()
    secret: bool = False


def kind_of(annotation: Any) -> Kind:
    if isinstance(annotation, TypeAliasType):
        return kind_of(annotation.__value__)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Union and arguments[1:] == (types.NoneType,):
        return kind_of(arguments[0])
    if origin is Literal:
        return Kind("string", lambda text: parse_choice(text, arguments), arguments)
    if origin is list:
        item = kind_of(arguments[0])
        return Kind("string", lambda text: _parse_list(text, item), secret=item.secret)
    if annotation not in _SIMPLE:
        raise TypeError(f"a setting cannot have the type {annotation!r}")
    return _SIMPLE[annotation]


def to_setting_text(value: Any) -> str:
    """A value as it would be typed."""
    match value:
        case None | dict():
            return ""
        case bool():
            return str(value).lower()
        case timedelta():
            return format_duration(value)
        case list():
            return ",".join(map(to_setting_text, value))
        case _:
            return str(value)


def parse_choice(text: str, choices: tuple[str, ...]) -> str:
    for choice in choices:
        if choice.casefold() == text.casefold():
            return choice
    raise ValueError(f"is not one of {', '.join(choices)}")


def _parse_list(text: str, item: Kind) -> list[Any]:
    try:
        return [item.parse(part) for part in map(str.strip, text.split(",")) if part]
    except ValueError as error:
        raise ValueError(f"has an item that {error}") from None


def _parse_bool(text: str) -> bool:
    if text.lower() in ("true", "t", "1", "yes", "on"):
        return True
    if text.lower() in ("false", "f", "0", "no", "off"):
        return False
    raise ValueError("is neither true nor false")


def _parse_int(text: str) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,19}", text):
        raise ValueError("is not a whole number")
    return int(text)


def _parse_float(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("is not a number")
    return number


def _parse_path(text: str) -> Path:
    if "\0" in text:
        raise ValueError("is not a path")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise ValueError("names a home folder that does not exist") from None


def parse_template(text: str) -> Template:
    try:
        return Template(text)
    except TemplateError as error:
        raise ValueError(f"is not a supported template: {error}") from None


_SIMPLE: dict[Any, Kind] = {
    str: Kind("string", str),
    Secret: Kind("string", Secret, secret=True),
    bool: Kind("bool", _parse_bool),
    int: Kind("int", _parse_int),
    float: Kind("float", _parse_float),
    timedelta: Kind("duration", parse_duration),
    Path: Kind("string", _parse_path),  # the protocol's "file" means a file's contents
    Template: Kind("string", parse_template),
}
