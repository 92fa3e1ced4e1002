"""Any file system that fsspec knows."""

import contextlib
import posixpath
import shutil
from collections.abc import Sequence
from datetime import datetime
from typing import Any, BinaryIO

import fsspec

from headrace import ConfigError
from headrace_file.errors import refusing_options
from headrace_file.location import Location
from headrace_file.stores.base import COPY_BYTES, Listing, Store, Version

# Cached listings would hide new files, and a cached instance would outlast its connection.
UNCACHED = {"use_listings_cache": False, "skip_instance_cache": True}
_TIMES = "mtime", "last_modified", "LastModified", "updated", "modificationTime", "created"


class FsspecStore(Store):
    def __init__(self, system: Any, prefix: str = "") -> None:
        """`prefix` is what the file system wants before a path, such as a bucket."""
        self._system, self._prefix = system, prefix

    def list(self, folder: str, deep: bool) -> Listing:
        files, folders = {}, []
        for info in self._system.ls(self._prefix + folder, detail=True):
            path = posixpath.join(folder, posixpath.basename(info["name"].rstrip("/")))
            if info["type"] == "file":
                files[path] = self._version(info)
            elif info["type"] == "directory":
                folders.append(path)
        return files, folders

    def version(self, path: str) -> Version | None:
        try:
            info = self._system.info(self._prefix + path)
        except FileNotFoundError:
            return None
        return self._version(info) if info["type"] == "file" else None

    def read(self, path: str, offset: int, size: int) -> bytes:
        return bytes(self._system.cat_file(self._prefix + path, start=offset, end=offset + size))

    def put(self, path: str, content: BinaryIO, draft: str) -> None:
        path, draft = self._prefix + path, self._prefix + draft
        for own in (draft, path):
            self._system.makedirs(posixpath.dirname(own), exist_ok=True)
        with self._system.open(draft, "wb") as file:
            shutil.copyfileobj(content, file, COPY_BYTES)
        self._system.mv(draft, path)
        self._system.info(path)  # not every driver reports a move that failed

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            with contextlib.suppress(FileNotFoundError):
                self._system.rm_file(self._prefix + path)

    def _version(self, info: dict[str, Any]) -> Version:
        moment = next(filter(None, map(info.get, _TIMES)), "")
        seconds = moment.timestamp() if isinstance(moment, datetime) else moment
        modified = int(seconds) * 10**9 if isinstance(seconds, float) else 0
        return info["size"], modified, str(seconds)


def connect(config: Location) -> Store:
    protocol, authority, _ = config.address
    try:
        driver = fsspec.get_filesystem_class(protocol)
    except (ValueError, ImportError) as error:
        name = "fsspec.protocol" if config.protocol else "uri"
        raise ConfigError({name: f"cannot be used: {error}"}) from None
    root = f"{protocol}://{authority}/"
    from_uri = driver._get_kwargs_from_urls(root) if authority else {}
    with refusing_options():
        system = driver(**from_uri | config.options | UNCACHED)
    return FsspecStore(system, driver._strip_protocol(root).rstrip("/") if authority else "")
