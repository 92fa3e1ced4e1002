"""Tells a passing fault of the file system from a lasting one."""

import contextlib
import errno
import importlib
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from headrace import ConfigError, Fatal, Retry

_PASSING = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENFILE}


class Damaged(Exception):
    """A file is not what its format says. The message says how."""


def load(module: str, extra: str) -> ModuleType:
    """Imports a module that needs an optional library."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise Fatal(f'{error.name} is missing: pip install "headrace[{extra}]"') from None


def is_passing(error: OSError) -> bool:
    return error.errno in _PASSING


@contextlib.contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        instruction = Retry if is_passing(error) else Fatal
        raise instruction(f"{error.filename or path}: {error.strerror or error}") from error
    except (zlib.error, lzma.LZMAError) as error:
        raise Fatal(f"a rotated file of {path} is damaged: {error}") from error
    except EOFError as error:  # a rotated file that is still being compressed
        raise Retry(f"{path}: {error}") from error


@contextlib.contextmanager
def refusing_options() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, KeyError) as error:
        raise ConfigError({"fsspec.options": f"is refused by the driver: {error}"}) from None
