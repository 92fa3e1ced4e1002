"""Functions of the user's, named in a setting as `file.py:name` or `package.module:name`."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any


def load_function(
    reference: str, arguments: int, keywords: Mapping[str, str] = {}
) -> Callable[..., Any]:
    """A function of so many arguments, with the keywords bound.

    Raises ValueError with words that can follow the setting's name.
    """
    place, colon, name = reference.rpartition(":")
    if not colon:
        raise ValueError("must be file.py:name or package.module:name")
    try:
        module = _load(Path(place).resolve()) if place.endswith(".py") else import_module(place)
        return checked_function(getattr(module, name), arguments, keywords)
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot be used: {type(error).__name__}: {error}") from None


def checked_function(
    function: Callable[..., Any], arguments: int, keywords: Mapping[str, str] = {}
) -> Callable[..., Any]:
    """The same for a function that is at hand. Raises TypeError."""
    inspect.signature(function).bind(*[None] * arguments, **keywords)
    if inspect.iscoroutinefunction(function):
        raise TypeError("it is async")
    return partial(function, **keywords)


def describe_failure(error: BaseException) -> str:
    """The error and the user's line, for one that was caught right around the call."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = frames[min(1, len(frames) - 1)]  # the first is the caller's
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}:{frame.lineno})"


@cache
def _load(path: Path) -> ModuleType:
    """Under a name of its own, so that the user's `csv.py` hides no other."""
    specification = importlib.util.spec_from_file_location(f"_user_{len(sys.modules)}", path)
    assert specification and specification.loader
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module
