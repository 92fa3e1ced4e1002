"""Turns a template's tree into closures, checking all that can be checked without a record."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace.record import Record
from headrace.template.errors import Span, Unfit, counted, suggest
from headrace.template.fields import resolve
from headrace.template.functions import FUNCTIONS, Converter, Function, unchanged
from headrace.template.parser import Body, Call, Expression, Field, If, Literal, check_depth
from headrace.template.printf import compile_format
from headrace.template.values import MISSING, OPERATION_NAMES, as_text, fields_of, present

type Evaluator = Callable[[Record], Any]
type Renderer = Callable[[Record], bytes]

_STOPS_AT = {"and": False, "or": True}


class Compiler:
    def __init__(self, printer: Converter, escaping: Converter | None = None) -> None:
        """`escaping` prints what comes from the record, if that is to differ from constants."""
        self._printer, self._escaping = printer, escaping or printer
        self.reads: dict[str, set[str | None]] = {}
        """The record's attributes that the closures need, and which fields of each: None is all."""

    def body(self, body: Body, depth: int = 0) -> Renderer:
        parts = [
            self._if(node, depth + 1)
            if isinstance(node, If)
            else self._converted(
                node, self._printer if isinstance(node, Literal) else self._escaping, depth
            )
            for node in body
        ]
        if len(parts) == 1:
            return parts[0]

        def concatenate(record: Record) -> bytes:
            output = b""
            for part in parts:
                output += part(record)
            return output

        return concatenate

    def _if(self, node: If, depth: int) -> Renderer:
        branches = [
            (self._expression(condition, depth), self.body(body, depth))
            for condition, body in node.branches
        ]
        otherwise = self.body(node.otherwise, depth)

        def choose(record: Record) -> bytes:
            for condition, body in branches:
                if condition(record):
                    return body(record)
            return otherwise(record)

        return choose

    def _converted(self, node: Expression, convert: Converter, depth: int) -> Evaluator:
        if isinstance(node, Literal):
            value = _checked(node.span, convert, node.value)
            return lambda record: value
        evaluate = self._expression(node, depth)
        return evaluate if convert is unchanged else _apply(convert, [evaluate], node.span)

    def _expression(self, node: Expression, depth: int) -> Evaluator:
        check_depth(depth, node.span)
        match node:
            case Literal():
                return self._converted(node, unchanged, depth)
            case Field():
                return self._field(node, depth)
            case Call(name="and" | "or"):
                return self._short_circuit(node, depth + 1)
            case Call():
                return self._call(node, depth + 1)

    def _field(self, node: Field, depth: int) -> Evaluator:
        if node.base:
            start, names = self._expression(node.base, depth), node.path
        else:
            part, names = _checked(node.span, resolve, node.path)
            for attribute in part.reads:
                self.reads.setdefault(attribute, set()).add(names[0] if names else None)
            start = part.get

        def look_up(record: Record) -> Any:
            try:
                value = start(record)
                for name in names:
                    value = (value if type(value) is dict else fields_of(value)).get(name, MISSING)
            except Unfit as problem:
                raise node.span.error(problem) from None
            return value

        return look_up

    def _short_circuit(self, node: Call, depth: int) -> Evaluator:
        _check_count(node, 1, or_more=True)
        operands = [self._expression(argument, depth) for argument in node.arguments]
        stops_at = _STOPS_AT[node.name]

        def decide(record: Record) -> Any:
            for operand in operands:
                if bool(value := operand(record)) is stops_at:
                    break
            return value

        return decide

    def _call(self, node: Call, depth: int) -> Evaluator:
        function, arguments = _bind(node)
        further = [function.rest or unchanged] * (len(arguments) - len(function.parameters))
        evaluators = [
            self._converted(argument, convert, depth)
            for argument, convert in zip(arguments, (*function.parameters, *further), strict=True)
        ]
        if function.call is unchanged:
            return evaluators[0]
        return _apply(function.call, evaluators, node.span)


def _bind(node: Call) -> tuple[Function, Sequence[Expression]]:
    """The function that a call stands for, and the arguments that are left to evaluate."""
    if node.name not in FUNCTIONS:
        hint = suggest(node.name, [*FUNCTIONS, *_STOPS_AT])
        raise node.name_span.error(f"is not a supported function: {hint}")
    function = FUNCTIONS[node.name]
    _check_count(node, len(function.parameters), or_more=function.rest is not None)
    match node.name, node.arguments:
        case "printf", (Literal(str(layout)), *values):
            format_values = _checked(node.span, compile_format, layout, len(values))
            return Function(format_values, (), rest=present), values
        case "index", (Field(("Metadata",), None), _):
            # Go's metadata is a map of strings, in which a missing key has the empty string.
            get = Function(lambda metadata, key: metadata.get(key, ""), (unchanged, as_text))
            return get, node.arguments
        case "eq" | "ne", _:
            _check_operation_names(node.arguments)
    return function, node.arguments


def _check_count(node: Call, count: int, *, or_more: bool) -> None:
    given = len(node.arguments)
    if given < count or (given > count and not or_more):
        wanted = ("at least " if or_more else "") + counted(count, "argument")
        raise node.name_span.error(f"takes {wanted}, and is given {given}")


def _check_operation_names(operands: Sequence[Expression]) -> None:
    """A misspelt operation would make a condition that quietly never holds."""
    names = OPERATION_NAMES.values()
    first, *others = operands
    for other in others:
        match first, other:
            case (Field(("Operation", *_), None), Literal(str(name), span)) | (
                Literal(str(name), span),
                Field(("Operation", *_), None),
            ) if name not in names:
                raise span.error(f"is not an operation: {suggest(name, names)}")


def _checked(span: Span, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Unfit as problem:
        raise span.error(problem) from None


def _apply(function: Callable[..., Any], arguments: list[Evaluator], span: Span) -> Evaluator:
    """Calls a function on what the arguments evaluate to. The usual counts need no list."""
    count = len(arguments)
    first, second, *_ = *arguments, unchanged, unchanged

    def call(record: Record) -> Any:
        try:
            if count == 1:
                return function(first(record))
            if count == 2:
                return function(first(record), second(record))
            return function(*[argument(record) for argument in arguments])
        except Unfit as problem:
            raise span.error(problem) from None

    return call
