"""Turns a template into a tree. A pipeline becomes nested calls: `a | f b` is `f b a`."""

from typing import Any, Final

from msgspec import Struct

from headrace.template.errors import Span, TemplateError, Unfit
from headrace.template.lexer import Token, tokenize
from headrace.template.literals import read_number, read_string

MAX_LENGTH: Final = 65_536
MAX_DEPTH: Final = 50

_CONSTANTS = {"true": True, "false": False, "nil": None}
_UNSUPPORTED = ("range", "with", "define", "template", "block", "break", "continue")


class Literal(Struct, frozen=True):
    """A constant, or the text between actions."""

    value: Any
    span: Span


class Field(Struct, frozen=True):
    """A path from the record, or from the value of `base`."""

    path: tuple[str, ...]
    base: Expression | None
    span: Span


class Call(Struct, frozen=True):
    name: str
    arguments: tuple[Expression, ...]
    name_span: Span
    span: Span


class If(Struct, frozen=True):
    branches: list[tuple[Expression, Body]]
    otherwise: Body


type Expression = Literal | Field | Call
type Body = list[Expression | If]


def parse(template: str) -> Body:
    if len(template) > MAX_LENGTH:
        raise TemplateError(
            f"the template has {len(template):,} characters, and the limit is {MAX_LENGTH:,}"
        )
    try:
        template.encode()
    except UnicodeEncodeError as error:
        raise TemplateError(f"character {error.start + 1} is not valid Unicode") from None
    body, stray = _Parser(template).body(depth=0)
    if stray:
        raise stray.error("has no matching `if`")
    return body


def check_depth(depth: int, span: Span) -> None:
    if depth > MAX_DEPTH:
        raise span.error(f"is nested too deeply: the limit is {MAX_DEPTH} levels")


class _Parser:
    def __init__(self, template: str) -> None:
        self._tokens = tokenize(template)
        self._end = Token("end of template", Span(template, len(template), len(template)))
        self._next = next(self._tokens, self._end)
        self._last = self._next

    def body(self, depth: int) -> tuple[Body, Span | None]:
        """Reads up to an `else` or `end`, which it also returns, or else to the end."""
        body: Body = []
        while self._next is not self._end:
            token = self._take()
            if token.kind == "text":
                body.append(Literal(token.span.text, token.span))
            elif keyword := self._take_keyword("else", "end"):
                return body, keyword
            elif keyword := self._take_keyword("if"):
                body.append(self._if(keyword, depth + 1))
            else:
                body.append(self._action(depth))
        return body, None

    def _if(self, opening: Span, depth: int) -> If:
        check_depth(depth, opening)
        branches = []
        while True:
            condition = self._action(depth)
            body, closing = self.body(depth)
            branches.append((condition, body))
            if not (closing and closing.text == "else" and self._take_keyword("if")):
                break
        otherwise: Body = []
        if closing and closing.text == "else":
            self._expect("}}")
            otherwise, closing = self.body(depth)
        if not closing:
            raise opening.error("has no matching `{{ end }}`")
        if closing.text == "else":
            raise closing.error("comes after the final `else`")
        self._expect("}}")
        return If(branches, otherwise)

    def _action(self, depth: int) -> Expression:
        expression = self._pipeline(depth)
        self._expect("}}")
        return expression

    def _pipeline(self, depth: int) -> Expression:
        start = self._next.span
        value = self._command(start, (), depth)
        while self._next.kind == "|":
            self._take()
            value = self._command(start, (value,), depth)
        return value

    def _command(self, start: Span, piped: tuple[Expression, ...], depth: int) -> Expression:
        is_named = self._next.kind == "name"
        head = self._operand(depth)
        arguments = []
        while self._next.kind not in ("|", ")", "}}"):
            arguments.append(self._operand(depth))
        if is_named and isinstance(head, Call):
            return Call(head.name, (*arguments, *piped), head.span, start.through(self._last.span))
        if arguments or piped:
            raise head.span.error("is not a function, so it takes no arguments")
        return head

    def _operand(self, depth: int) -> Expression:
        token = self._take()
        span, text = token.span, token.span.text
        match token.kind:
            case "(":
                return self._parenthesised(span, depth + 1)
            case "field":
                return Field(_path(text), None, span)
            case "string" | "number":
                read = read_string if token.kind == "string" else read_number
                try:
                    return Literal(read(text), span)
                except Unfit as problem:
                    raise span.error(problem) from None
            case "name" if text in _CONSTANTS:
                return Literal(_CONSTANTS[text], span)
            case "name" if text not in ("if", "else", "end"):
                return Call(text, (), span, span)
        raise span.error("is where a value should be")

    def _parenthesised(self, opening: Span, depth: int) -> Expression:
        check_depth(depth, opening)
        inner = self._pipeline(depth)
        if self._next.kind != ")":
            raise opening.error("has no matching `)`")
        closing = self._take().span
        if self._next.kind != "field" or self._next.span.start != closing.end:
            return inner
        field = self._take().span
        path, span = _path(field.text), opening.through(field)
        if not path:
            raise field.error("needs a field name after it")
        if isinstance(inner, Field):
            return Field(inner.path + path, inner.base, span)
        return Field(path, inner, span)

    def _take(self) -> Token:
        self._refuse_unsupported()
        self._last, self._next = self._next, next(self._tokens, self._end)
        return self._last

    def _take_keyword(self, *keywords: str) -> Span | None:
        return self._take().span if self._next.span.text in keywords else None

    def _expect(self, kind: str) -> None:
        token = self._take()
        if token.kind != kind:
            raise token.span.error(f"is where `{kind}` should be")

    def _refuse_unsupported(self) -> None:
        if self._next.kind == "name" and self._next.span.text in _UNSUPPORTED:
            raise self._next.span.error("is not supported: the only control structure is `if`")


def _path(field: str) -> tuple[str, ...]:
    return () if field == "." else tuple(field[1:].split("."))
