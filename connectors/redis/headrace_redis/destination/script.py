"""The commands for a batch, and how values are spelled in them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from headrace import Reject, Rows
from headrace.record import Data, Fields
from headrace.values import to_json_lines, to_text
from headrace_redis.link import Command

_AS_THEY_ARE = {str, bytes, int}


class Script(NamedTuple):
    commands: Sequence[Command]
    owners: Sequence[int]
    """For each command, the index of its record."""

    @classmethod
    def of(cls, each: Sequence[Sequence[Command]]) -> Script:
        """From the commands of each record."""
        owners = chain.from_iterable(map(repeat, range(len(each)), map(len, each)))
        return cls(list(chain.from_iterable(each)), list(owners))


def reject_any(reasons: Mapping[int, str]) -> None:
    if reasons:
        raise Reject(reasons)


def spell(value: Any) -> str | bytes:
    return value if isinstance(value, bytes) else to_text(value)


def spell_each(values: Sequence[Any]) -> Sequence[Any]:
    """The same for a column, except that integers stay: hiredis spells those."""
    kinds = set(map(type, values))
    if kinds <= _AS_THEY_ARE:
        return values
    if kinds <= {bool, float, int}:  # only NaN and the infinities have quotes
        return to_json_lines(values).replace(b'"', b"").split()
    return list(map(spell, values))


def pairs_of(fields: Fields) -> list[str | bytes]:
    """Names and values in turn. Redis has no null, so such a field is left out."""
    return [part for name, v in fields.items() if v is not None for part in (name, spell(v))]


def pair_columns(afters: Sequence[Data]) -> list[Iterator[Any]] | None:
    """The same for all records at once, to be zipped, if they have the same fields and no nulls."""
    if not isinstance(afters, Rows) or any(None in values for values in afters.columns.values()):
        return None
    return [
        column
        for name, values in afters.columns.items()
        for column in (repeat(name, len(values)), iter(spell_each(values)))
    ]
