"""Finds the functions that users name in settings."""

import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any


def load_function(reference: str) -> Any:
    """From `file.py:name` or `package.module:name`. Raises whatever importing it does."""
    place, _, name = reference.rpartition(":")
    is_file = place.endswith(".py")
    return getattr(
        _load(Path(place).resolve()) if is_file else importlib.import_module(place), name
    )


@cache
def _load(path: Path) -> ModuleType:
    """Under a name of its own, so that the user's `csv.py` hides no other."""
    specification = importlib.util.spec_from_file_location(f"_user_{len(sys.modules)}", path)
    assert specification and specification.loader
    module = sys.modules[specification.name] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module
