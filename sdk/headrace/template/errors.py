"""What goes wrong with a template, and where."""

from collections.abc import Collection

from msgspec import Struct

_LONGEST_EXCERPT = 80


class TemplateError(ValueError):
    """A template cannot be compiled, or cannot be rendered for a record."""


class Unfit(Exception):
    """A value does not suit its use. Whoever knows the expression turns this into a TemplateError.

    The message continues a sentence that starts with the expression, such as "is null". It may
    name the kind of a value but never the value, which would carry record data into logs.
    """


class Span(Struct, frozen=True):
    """A stretch of a template's text."""

    template: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.template[self.start : self.end]

    def through(self, last: Span) -> Span:
        return Span(self.template, self.start, last.end)

    def error(self, problem: str | Unfit) -> TemplateError:
        """An error that reads: column 4: `.Key.id` <problem>."""
        line = self.template.count("\n", 0, self.start) + 1
        column = self.start - self.template.rfind("\n", 0, self.start)
        place = f"line {line}, column {column}" if line > 1 else f"column {column}"
        excerpt = self.text
        if len(excerpt) > _LONGEST_EXCERPT:
            excerpt = excerpt[:_LONGEST_EXCERPT] + "..."
        return TemplateError(f"{place}: `{excerpt}` {problem}")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def suggest(name: str, known: Collection[str]) -> str:
    """What to write instead of an unknown name."""
    from difflib import get_close_matches  # slow to import, and needed only here

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    if close := get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75):
        return f"did you mean `{by_lower_case[close[0]]}`?"
    return f"use one of {', '.join(sorted(known))}"
