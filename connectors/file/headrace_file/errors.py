"""Tells a passing fault of the file system from a lasting one."""

import contextlib
import errno
import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path

from headrace import Fatal, Retry

_PASSING = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENFILE}


@contextlib.contextmanager
def translating_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        instruction = Retry if error.errno in _PASSING else Fatal
        raise instruction(f"{error.filename or path}: {error.strerror or error}") from error
    except (zlib.error, lzma.LZMAError) as error:
        raise Fatal(f"a rotated file of {path} is damaged: {error}") from error
    except EOFError as error:  # a rotated file that is still being compressed
        raise Retry(f"{path}: {error}") from error
