"""Which collections have had their snapshot, so that one added later gets its own."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from headrace.cdc.place import digest
from headrace.folder import Note

NONE_COPIED = "0"


def with_copied(copied: str, name: str) -> str:
    return digest(copied + name)


def all_copied(names: Sequence[str]) -> str:
    return _digests(names)[-1]


def divide(names: Sequence[str], copied: str, folder: Path) -> tuple[list[str], list[str]]:
    """Returns those that are done and those that are not.

    A position has room only for a digest. It stands for the beginning of a list: the last run's,
    or this one's. If it fits neither, all is copied again.
    """
    note = Note(folder, "collections")
    earlier = note.load() or []
    done: Sequence[str] = []
    for candidates in (earlier, names):
        if copied in (digests := _digests(candidates)):
            done = candidates[: digests.index(copied)]
            break
    wanted = set(names)
    kept = [name for name in done if name in wanted]
    wanted.difference_update(kept)
    todo = [name for name in names if name in wanted]
    if kept + todo != earlier:
        note.save(kept + todo)
    return kept, todo


def _digests(names: Sequence[str]) -> list[str]:
    return list(accumulate(names, with_copied, initial=NONE_COPIED))
