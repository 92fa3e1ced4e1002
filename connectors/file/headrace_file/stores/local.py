"""Local disks."""

import contextlib
import errno
import os
import stat
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from headrace.folder import sync
from headrace_file.stores.base import AppendingStore, Listing, Output, Version


class LocalStore(AppendingStore):
    """A version includes the time of the last change, which no program can set back."""

    def list(self, folder: str, deep: bool) -> Listing:
        files: dict[str, Version] = {}
        folders = []
        with os.scandir(folder) as entries:
            for entry in entries:
                try:
                    if entry.is_file():
                        status = entry.stat()
                        files[entry.path] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
                    elif entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                except OSError as error:
                    if error.errno not in (errno.ENOENT, errno.ELOOP):
                        raise
        return files, folders

    def version(self, path: str) -> Version | None:
        try:
            status = os.stat(path)  # noqa: PTH116
        except FileNotFoundError:
            return None
        is_file = stat.S_ISREG(status.st_mode)
        return (status.st_size, status.st_mtime_ns, status.st_ctime_ns) if is_file else None

    def read(self, path: str, offset: int, size: int) -> bytes:
        with Path(path).open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def remove(self, paths: Sequence[str]) -> None:
        for path in paths:
            Path(path).unlink(missing_ok=True)

    def still_open(self, paths: Collection[str]) -> Collection[str]:
        written = set(_open_for_writing())
        names = {os.path.basename(path) for path in written}  # noqa: PTH119
        likely = (path for path in paths if path.rpartition("/")[2] in names)
        return [path for path in likely if os.path.realpath(path) in written]

    def rename(self, old: str, new: str) -> None:
        _make_folder(Path(new).parent)
        sync(Path(old).replace(new).parent)

    def _create(self, path: str) -> Output:
        _make_folder(Path(path).parent)
        file = Path(path).open("xb")  # noqa: SIM115
        sync(Path(path).parent)
        return file

    def _sync(self, output: Any) -> None:
        output.flush()
        os.fsync(output.fileno())


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync(folder.parent)


def _open_for_writing() -> Iterator[str]:
    """By the processes that this one may look into. Only Linux tells."""
    for descriptors in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError), os.scandir(descriptors / "fd") as links:
            for link in links:
                with contextlib.suppress(OSError):
                    if link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        yield os.readlink(link)  # noqa: PTH115
