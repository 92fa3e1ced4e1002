"""Compares what went into a pipeline with what came out."""

from collections import defaultdict
from enum import Enum, auto
from typing import NamedTuple


class Change(NamedTuple):
    """No two of a key have the same value. None is a delete, and nothing follows it."""

    id: int
    value: str | None

    @property
    def row(self):
        return self._asdict()


class Promise(Enum):
    EVERY_CHANGE = auto()
    """Each arrives, and none before an earlier one of its key. A replay may go back."""
    LATEST_STATE = auto()
    """Each key ends as its last change left it. Those before may be merged away."""
    EVERY_CHANGE_IN_ANY_ORDER = auto()
    """For a system that keeps no order, which its connector's page must say."""


def faults_in(sent, arrived, promise):
    """Yields a line for each key that is lost, reordered or changed."""
    histories, arrivals = _by_key(sent), _by_key(arrived)
    for key in dict.fromkeys([*histories, *arrivals]):
        if problem := _problem(histories[key], arrivals[key], promise):
            yield f"{problem}: key {key}: sent {histories[key]}, and got {arrivals[key]}"


def _problem(history, values, promise):
    if not set(values) <= set(history):
        return "changed"
    if promise is Promise.LATEST_STATE:
        if (values or [None])[-1] == history[-1]:
            return None
        return "reordered" if history[-1] in values else "lost"
    if set(values) != set(history):
        return "lost"
    is_in_order = list(dict.fromkeys(values)) == history and values[-1] == history[-1]
    return "reordered" if promise is Promise.EVERY_CHANGE and not is_in_order else None


def _by_key(changes):
    values = defaultdict(list)
    for key, value in changes:
        values[key].append(value)
    return values
