"""A compiled template, and the quickest way to render it for a batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, Self, cast

from headrace.batch import Batch
from headrace.columns import MetadataColumns, Rows
from headrace.errors import Reject
from headrace.record import Record
from headrace.template.columns import compile_columns
from headrace.template.compiler import Compiler
from headrace.template.errors import TemplateError
from headrace.template.parser import Call, Field, Literal, parse
from headrace.template.values import as_bytes, as_utf8


class Template:
    """A Go template, compiled once. Raises TemplateError if it is invalid or unsupported."""

    __slots__ = ("_body", "_constant", "_reads", "_render", "_render_columns", "_text")

    def __init__(self, text: str) -> None:
        self._text = text
        self._body = parse(text)
        compiler = Compiler(as_bytes)
        self._render = compiler.body(self._body)
        self._reads = compiler.reads
        self._render_columns = compile_columns(self._body)
        self._constant: str | None = None
        if not self._reads:
            output = self.render_bytes(Record(b""))
            with suppress(UnicodeDecodeError):
                self._constant = output.decode()

    @property
    def text(self) -> str:
        return self._text

    @property
    def constant(self) -> str | None:
        """The output, if it is text that does not depend on the record."""
        return self._constant

    def render(self, record: Record) -> str:
        """Raises TemplateError if the record cannot be rendered, or its output is not UTF-8."""
        try:
            return self._render(record).decode()
        except UnicodeDecodeError:
            # Checking each action is slower, and tells which of them is at fault.
            return Compiler(as_utf8).body(self._body)(record).decode()

    def render_bytes(self, record: Record) -> bytes:
        """Like `render`, but raw data comes out byte for byte, whatever it holds."""
        return self._render(record)

    def escaping(self, escape: Callable[[bytes], bytes]) -> Callable[[Record], bytes]:
        """Returns a `render_bytes` that passes the output of each action through `escape`."""
        return Compiler(as_bytes, lambda value: escape(as_bytes(value))).body(self._body)

    def render_each(self, batch: Batch) -> list[str]:
        """Each record's output. Raises Reject, listing every record that cannot be rendered."""
        if self._constant is not None:
            return [self._constant] * len(batch)
        match self._body:
            case [Call("index", (Field(("Metadata",), None), Literal(str(name))))]:
                texts = batch.metadata_values(name)
                return cast(list[str], texts) if None not in texts else [t or "" for t in texts]
        if (outputs := self._by_column(batch)) is not None:
            with suppress(UnicodeDecodeError):
                return list(map(bytes.decode, outputs))
        return self._by_record(batch, self.render)

    def render_each_bytes(self, batch: Batch) -> list[bytes]:
        """Like `render_each`, with the output of `render_bytes`."""
        if self._constant is not None:
            return [self._constant.encode()] * len(batch)
        if (outputs := self._by_column(batch)) is not None:
            return outputs
        return self._by_record(batch, self._render)

    def _by_column(self, batch: Batch) -> list[bytes] | None:
        return self._render_columns(batch) if self._render_columns else None

    def _by_record[Output: (str, bytes)](
        self, batch: Batch, render: Callable[[Record], Output]
    ) -> list[Output]:
        with suppress(TemplateError):
            if self._reads.keys() <= {"metadata"}:
                return batch.map_metadata(lambda metadata: render(Record(b"", metadata=metadata)))
            return list(map(render, self._records(batch)))
        # Failure is rare, so only a second pass pays for keeping track of it.
        reasons = {}
        for index, record in enumerate(self._records(batch)):
            try:
                render(record)
            except TemplateError as error:
                reasons[index] = f"template: {error}"
        raise Reject(reasons)

    def _records(self, batch: Batch) -> Iterator[Record]:
        """Records with only the parts that the template reads: rows cost time to assemble."""
        named = zip(Record.__struct_fields__, batch.columns, strict=True)
        count, reads = len(batch), self._reads
        return map(Record, *(_narrowed(column, reads.get(name), count) for name, column in named))

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Template({self._text!r})"

    def __eq__(self, other: object) -> bool:
        return self._text == other._text if isinstance(other, Template) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._text,)


def _narrowed(column: Sequence[Any], fields: set[str | None] | None, count: int) -> Iterable[Any]:
    if fields is None:
        return repeat(None, count)
    if None in fields or not isinstance(column, Rows) or isinstance(column, MetadataColumns):
        return column
    kept = {name: values for name, values in column.columns.items() if name in fields}
    if len(kept) == 1:  # the usual case, and a third of the cost
        ((name, values),) = kept.items()
        return [{name: value} for value in values]
    return Rows(kept) if kept else [{}] * count
