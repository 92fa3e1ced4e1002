"""The users who are being created, and may not have the default roles yet.

Keycloak takes a user and its roles in two requests. After a crash between them, nothing there tells
this user from one who has always existed, or from one whose roles were taken away.
"""

from collections.abc import Collection
from pathlib import Path

from headrace import Fatal
from headrace.folder import Note

_VERSION = 1


class Newcomers:
    def __init__(self, folder: Path, realm: str) -> None:
        self._note, self._realm = Note(folder, "newcomers"), realm
        self._names: set[str] = set()
        match self._note.load():
            case None:
                pass
            case {"version": 1, "realm": str(noted), "usernames": list(names)}:
                self._names = set(names) if noted == realm else set()
            case _:
                raise Fatal(f"newcomers.json in {folder} is not of a version that can be read")

    def __contains__(self, username: object) -> bool:
        return username in self._names

    def expect(self, usernames: Collection[str]) -> None:
        """Comes before their creation."""
        self._save(self._names.union(usernames))

    def settle(self, usernames: Collection[str]) -> None:
        """They have their roles, or do not exist."""
        self._save(self._names.difference(usernames))

    def _save(self, names: set[str]) -> None:
        if names != self._names:
            self._note.save({"version": _VERSION, "realm": self._realm, "usernames": sorted(names)})
            self._names = names
