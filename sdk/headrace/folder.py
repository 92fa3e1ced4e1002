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
        replace_file(self._path, to_json(value))

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)


def replace_file(path: Path, content: bytes) -> None:
    """For a file in a private folder. After a crash it has the old content or the new."""
    folder, draft = path.parent, path.with_suffix(".new")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(content)
        sync(draft)
        draft.replace(path)
        sync(folder)
    except OSError as error:
        raise Fatal(f'{folder} cannot be written ({error.strerror}); see "stateDir"') from None


def sync(path: Path) -> None:
    """Makes a file's content durable, or the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
