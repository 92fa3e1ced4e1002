"""Maps a function over columns, and turns its failures into rejections."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace import Reject


def each[T](subject: str, function: Callable[..., T], *columns: Sequence[Any]) -> list[T]:
    """Raises Reject for every record that gave a ValueError, whose words follow the subject."""
    results: list[Any] = []
    reasons = {}
    remaining = map(function, *columns)
    while True:
        try:
            results += remaining  # keeps what came before a failure, and resumes after it
            break
        except ValueError as error:
            reasons[len(results)] = f"{subject} {error}"
        except TypeError as error:  # from an encoder, for what a custom function has put there
            reasons[len(results)] = f"{subject} cannot be processed: {error}"
        except RecursionError:
            reasons[len(results)] = f"{subject} is nested too deeply"
        results.append(None)
    if reasons:
        raise Reject(reasons)
    return results
