"""Finds a file again after it was rotated, and the files that came after it."""

import contextlib
import os
import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

from headrace_file.lines import checksum, open_file
from headrace_file.position import Position


class Rotated(NamedTuple):
    """An earlier generation of the file. These sort from oldest to newest."""

    modified: int
    rank: int
    inode: int
    path: Path


def rotated_files(path: Path) -> list[Rotated]:
    """The siblings named like `app.log.1`, `app.log-20270102.gz` or `app.2027-01-02.log`."""
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    stamp = r"[-._](\d[-\d._T]*)"
    pattern = re.compile(rf"(?:{name}{stamp}|{stem}{stamp}{suffix})(?:\.gz)?")
    found = []
    for sibling, stat in _siblings(path):
        if match := pattern.fullmatch(sibling.name):
            number = int(re.sub(r"\D", "", match[1] or match[2]))
            rank = -number if number < 1000 else number  # counters age upwards, dates downwards
            found.append(Rotated(stat.st_mtime_ns // 10**6, rank, stat.st_ino, sibling))
    return sorted(found)


def find(path: Path, position: Position) -> tuple[Path, BinaryIO] | None:
    """Opens the file that begins with the bytes which the position has seen."""
    renamed = [sibling for sibling, stat in _siblings(path) if stat.st_ino == position.inode]
    copies = [
        rotated.path for rotated in rotated_files(path) if rotated.modified >= position.modified
    ]
    for candidate in dict.fromkeys([*renamed, path, *copies]):
        if file := _open_if_it_matches(candidate, candidate != path, position):
            return candidate, file
    return None


def successor(path: Path, finished: Position) -> Path:
    """The file to read next: the oldest one that was rotated later, or else the live one."""
    generations = rotated_files(path)
    own = [rotated[:2] for rotated in generations if rotated.inode == finished.inode]
    for rotated in generations:
        later = rotated[:2] > own[0] if own else rotated.modified > finished.modified
        if later and not _is_copy(rotated.path, finished):
            return rotated.path
    return path


def _is_copy(candidate: Path, finished: Position) -> bool:
    """Whether it holds just what was read, as the compressed form of the same file does."""
    if candidate.suffix != ".gz" or not (file := _open_if_it_matches(candidate, True, finished)):
        return False
    with file:
        file.seek(finished.length)
        return not file.readline().endswith(b"\n")


def _open_if_it_matches(candidate: Path, rotated: bool, position: Position) -> BinaryIO | None:
    with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as closing:
        file = closing.enter_context(open_file(candidate, rotated))
        if checksum(file, position.length) == position.checksum:
            closing.pop_all()
            return file
    return None


def _siblings(path: Path) -> list[tuple[Path, os.stat_result]]:
    found = []
    with contextlib.suppress(FileNotFoundError, PermissionError):
        for sibling in path.parent.iterdir():
            with contextlib.suppress(OSError):  # it may be gone again, or a broken link
                if sibling.is_file():
                    found.append((sibling, sibling.stat()))
    return found
