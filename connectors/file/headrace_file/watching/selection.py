"""Which files a path means."""

import contextlib
import fnmatch
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from headrace_file.stores import Store, Version
from headrace_file.stores.base import STAGING

_WILDCARD = re.compile(r"(\*+|\?|\[!?[^\]]+\])")


class Selection:
    """A file, a folder with all that is below it, or a glob."""

    def __init__(self, path: str, exclude: Sequence[str]) -> None:
        parts = PurePosixPath(path).parts
        self._is_glob = bool({"*", "?"} & set(path))
        fixed = [*takewhile(lambda part: not (self._is_glob and _WILDCARD.search(part)), parts)]
        self.root = str(PurePosixPath(*fixed))
        patterns = parts[len(fixed) :] or ("**",)
        patterns += ("*",) * (patterns[-1] == "**")
        self._is_deep = "**" in patterns
        # Who asks for `*.tmp` does not mean to leave it out.
        left_out = [name for name in exclude if not fnmatch.filter(patterns, name)]
        allowed = f"(?!(?:{'|'.join(map(_translate, [STAGING, *left_out]))})(?:/|\\Z))"
        steps = [
            f"(?:/{allowed}[^/]*)*" if pattern == "**" else f"/{allowed}{_translate(pattern)}"
            for pattern in patterns
        ]
        root = re.escape(self.root.rstrip("/"))
        folders = "|".join("".join(steps[:count]) for count in range(1, len(steps)))
        self._wants_file = re.compile(root + "".join(steps)).fullmatch
        self._wants_folder = re.compile(f"{root}(?:{folders})").fullmatch

    def find(self, store: Store) -> dict[str, Version]:
        """Raises FileNotFoundError if the root is missing."""
        if not self._is_glob and (version := store.version(self.root)):
            return {self.root: version}
        files, folders = store.list(self.root, self._is_deep)
        while folders:
            if self._wants_folder(folder := folders.pop()):
                with contextlib.suppress(FileNotFoundError):
                    more, below = store.list(folder, self._is_deep)
                    files |= more
                    folders += below
        return files

    def wants(self, path: str) -> bool:
        """`find` leaves this to its caller, who needs to ask only about what has changed."""
        return bool(self._wants_file(path)) or (path == self.root and not self._is_glob)


def _translate(pattern: str) -> str:
    """Brackets match as a set and also as themselves, since folders have them in their names."""
    pieces = []
    for index, piece in enumerate(_WILDCARD.split(pattern)):
        if index % 2 == 0:
            pieces.append(re.escape(piece))
        elif piece[0] == "[":
            one_of = fnmatch.translate(piece)[:-2]  # without its anchor
            pieces.append(f"(?:(?!/){one_of}|{re.escape(piece)})")
        else:
            pieces.append("[^/]" if piece == "?" else "[^/]*")
    return "".join(pieces)
