"""Compressed streams, which are recognised by their first bytes."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from compression import zstd
from functools import partial
from typing import Any, Protocol

from headrace_file.errors import Damaged

SUFFIXES = {"gzip": ".gz", "zstd": ".zst", "bzip2": ".bz2", "xz": ".xz"}
MAGIC_BYTES = 10

_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<bzip2>BZh\d(?:1AY|\x17rE))|(?P<xz>\xfd7zXZ)"
)


class Stream(Protocol):
    def read(self, size: int, /) -> bytes:
        """Returns fewer bytes only at the end."""

    def readline(self) -> bytes: ...


def recognise(start: bytes) -> str | None:
    match = _MAGIC.match(start)
    return match and match.lastgroup


def compressor(codec: str | None) -> Callable[[bytes], bytes]:
    """Each call makes a stream that is complete, and that others can follow in the same file."""
    if codec == "zstd":
        return partial(zstd.compress, options={zstd.CompressionParameter.checksum_flag: 1})
    return partial(zlib.compress, wbits=31) if codec == "gzip" else bytes


def unpacked(file: io.BufferedReader[Any]) -> Stream:
    """The file's content, whether it is compressed or not."""
    codec = recognise(file.peek(MAGIC_BYTES))
    return Unpacking(codec, file) if codec else file


class Unpacking:
    def __init__(self, codec: str, file: Any) -> None:
        library = {"gzip": gzip, "zstd": zstd, "bzip2": bz2, "xz": lzma}[codec]
        self._codec, self._stream = codec, library.open(file)
        self._fault = getattr(library, "ZstdError", lzma.LZMAError)

    def read(self, size: int, /) -> bytes:
        return self._take(self._stream.read, size)

    def readline(self) -> bytes:
        return self._take(self._stream.readline, -1)

    def _take(self, read: Callable[[int], bytes], size: int) -> bytes:
        try:
            return read(size)
        except (OSError, EOFError, zlib.error, self._fault) as error:
            raise Damaged(f"its {self._codec} data is damaged or cut short ({error})") from None
