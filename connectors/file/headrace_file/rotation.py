"""Finds a file again after it was rotated, and the files that came after it."""

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from headrace_file.config import FileSourceConfig
from headrace_file.lines import DECOMPRESSORS, Lines
from headrace_file.position import Position, path_hash

UNREADABLE_SUFFIXES = (".zst", ".zip", ".lz4")


class _Rotated(NamedTuple):
    """An earlier generation of the file. These sort from oldest to newest."""

    modified: int
    rank: int
    inode: int
    path: Path
    style: str
    """Empty if the stamp follows the whole name. Otherwise the stamp's shape."""


def find(config: FileSourceConfig, position: Position, only_copies: bool) -> Lines | None:
    """Opens the file that begins with the lines which the position has seen, just after them."""
    path = config.path
    candidates = [path]
    if position.path_hash == path_hash(path):
        renamed = [sibling for sibling, stat in _siblings(path) if stat.st_ino == position.inode]
        copies = [r for r in _rotated_files(path) if r.modified >= position.modified]
        if position.line:
            candidates = [*renamed, path, *(copy.path for copy in copies)]
        else:  # any file matches no lines, so go by the names alone
            first = [name for name in renamed if name != path] or [
                c.path for c in copies if not c.style
            ]
            candidates = [*first, path]
    for candidate in dict.fromkeys(candidates):
        if not (only_copies and candidate == path) and (
            lines := _open_at(config, candidate, position)
        ):
            return lines
    return None


def successors(config: FileSourceConfig, finished: Position) -> list[Path]:
    """The files that were rotated after the finished one, oldest first."""
    generations = _rotated_files(config.path)
    own = next((rotated for rotated in generations if rotated.inode == finished.inode), None)
    return [
        rotated.path
        for rotated in generations
        # `data_2019.csv` may have nothing to do with `data.csv`, unless ours got such a name too.
        if rotated.style == (own.style if own else "")
        and (rotated[:2] > own[:2] if own else rotated.modified > finished.modified)
        and not _is_packed_copy(config, rotated.path, finished)
    ]


def _rotated_files(path: Path) -> list[_Rotated]:
    """The siblings named like `app.log.1`, `app.log-20270102.gz` or `app.2027-01-02.log`."""
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    stamp = r"([-._]\d(?:[-\d._T]*\d)?)"
    packing = "|".join(map(re.escape, (*DECOMPRESSORS, *UNREADABLE_SUFFIXES)))
    pattern = re.compile(rf"(?:{name}{stamp}|{stem}{stamp}{suffix})(?:{packing})?")
    found = []
    for sibling, stat in _siblings(path):
        if match := pattern.fullmatch(sibling.name):
            number = int(re.sub(r"\D", "", match[1] or match[2]))
            rank = -number if number < 1000 else number  # counters age upwards, dates downwards
            style = re.sub(r"\d+", "0", match[2] or "")
            found.append(_Rotated(stat.st_mtime_ns // 10**6, rank, stat.st_ino, sibling, style))
    return sorted(found)


def _is_packed_copy(config: FileSourceConfig, candidate: Path, finished: Position) -> bool:
    """Whether it is the compressed form of the file that was read to its end."""
    if candidate.suffix not in DECOMPRESSORS or not (
        lines := _open_at(config, candidate, finished)
    ):
        return False
    with contextlib.closing(lines):
        lines.fill()
        return not any(map(bytes.strip, lines.buffer))


def _open_at(config: FileSourceConfig, candidate: Path, position: Position) -> Lines | None:
    if candidate != config.path and candidate.suffix in UNREADABLE_SUFFIXES:
        return None
    with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as closing:
        lines = closing.enter_context(contextlib.closing(Lines(config, candidate)))
        if lines.seek(position):
            closing.pop_all()
            return lines
    return None


def _siblings(path: Path) -> list[tuple[Path, os.stat_result]]:
    found = []
    with contextlib.suppress(FileNotFoundError, PermissionError):
        for sibling in path.parent.iterdir():
            with contextlib.suppress(OSError):  # it may be gone again, or a broken link
                if sibling.is_file():
                    found.append((sibling, sibling.stat()))
    return found
