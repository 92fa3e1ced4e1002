"""Files that outlast a crash."""

import os
from pathlib import Path
from typing import Any

from headrace.errors import Fatal
from headrace.values import from_json, to_json


class Note:
    """One JSON value in a private folder. After a crash it is the old one or the new, whole."""

    def __init__(self, folder: Path, name: str) -> None:
        self._path = folder / f"{name}.json"

    def load(self) -> Any:
        """None if there is none."""
        try:
            return from_json(self._path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise Fatal(f"{self._path} cannot be read: {error}") from None

    def save(self, value: Any) -> None:
        folder, draft = self._path.parent, self._path.with_suffix(".new")
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(to_json(value))
            sync(draft)
            draft.replace(self._path)
            sync(folder)
        except OSError as error:
            raise Fatal(f'{folder} cannot be written ({error.strerror}); see "stateDir"') from None

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Makes a file's content durable, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
