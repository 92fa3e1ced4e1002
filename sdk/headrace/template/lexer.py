"""Splits a template into tokens. Comments and trimmed white space end here."""

import re
from collections.abc import Generator, Iterator

from msgspec import Struct

from headrace.template.errors import Span, TemplateError

_SPACE = " \t\r\n"
_OPEN = re.compile(r"\{\{(?P<trim>-[ \t\r\n])?")
_CLOSE = re.compile(r"(?P<trim>[ \t\r\n]-)?\}\}")
_TOKEN = re.compile(
    r"""
      (?P<string>  "(?:[^"\\\n]|\\.)*+" | `[^`]*` )
    | (?P<number>  [+-]?\.?[0-9] (?:[eE][+-]|[\w.])*+ )
    | (?P<field>   (?:\.[^\W\d]\w*)+ | \. )
    | (?P<name>    \w+ )
    | (?P<symbol>  [()|] )
    """,
    re.VERBOSE,
)
_OPERANDS = ("string", "number", "field", "name")
_AFTER_OPERAND = _SPACE + "|)}"

_USE_INDEX = 'use `index`, as in `index .Metadata "my-key"`'
_HINTS = {
    '"': "starts a string that does not end on its line",
    "`": "starts a string that does not end",
    "'": "is not supported: write strings in double quotes",
    "$": "starts a variable, and variables are not supported",
    "[": f"is not expected here: for a key or a list item, {_USE_INDEX}",
    "-": f"is not expected here: for a name that contains it, {_USE_INDEX}",
    **dict.fromkeys("=!<>&", "is not an operator: use a function, as in `eq .Key.id 1`"),
}


class Token(Struct, frozen=True):
    kind: str
    """text, string, number, field, name, or the symbol itself: {{ }} ( ) |"""
    span: Span


def tokenize(template: str) -> Iterator[Token]:
    """Lazy, so that the parser refuses `range $x` for its `range` before this sees the `$`."""
    at = 0
    while opening := _OPEN.search(template, at):
        text = template[at : opening.start()]
        yield from _text(template, at, at + len(text.rstrip(_SPACE) if opening["trim"] else text))
        braces = Span(template, opening.start(), opening.start() + 2)
        if template.startswith("/*", opening.end()):
            closing = _skip_comment(braces, opening.end())
        else:
            closing = yield from _action(braces, opening.end())
        at = closing.end()
        while closing["trim"] and at < len(template) and template[at] in _SPACE:
            at += 1
    yield from _text(template, at, len(template))


def _text(template: str, start: int, end: int) -> Iterator[Token]:
    if start < end:
        yield Token("text", Span(template, start, end))


def _skip_comment(braces: Span, at: int) -> re.Match[str]:
    end = braces.template.find("*/", at + 2)
    if end >= 0 and (closing := _CLOSE.match(braces.template, end + 2)):
        return closing
    raise braces.error("starts a comment that does not end with `*/}}`")


def _action(braces: Span, at: int) -> Generator[Token, None, re.Match[str]]:
    template = braces.template
    yield Token("{{", braces)
    while not (closing := _CLOSE.match(template, at)):
        if at == len(template):
            raise braces.error("has no matching `}}`")
        if template[at] in _SPACE:
            at += 1
            continue
        if not (found := _TOKEN.match(template, at)):
            raise _unexpected(template, at)
        kind = found.lastgroup if found.lastgroup in _OPERANDS else found[0]
        yield Token(kind, Span(template, at, found.end()))
        at = found.end()
        if kind in _OPERANDS and template[at : at + 1] not in _AFTER_OPERAND:
            raise _unexpected(template, at, touching=True)
    yield Token("}}", Span(template, closing.end() - 2, closing.end()))
    return closing


def _unexpected(template: str, at: int, *, touching: bool = False) -> TemplateError:
    character = template[at]
    problem = _HINTS.get(character, "is not expected here")
    if touching and character in '"`(':
        problem = "needs a space before it"
    return Span(template, at, at + 1).error(problem)
