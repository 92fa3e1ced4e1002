"""What a change source remembers by itself, where its host cannot do so."""

import os

from headrace.component import Context
from headrace.folder import Note


class Bookmark:
    """A position that is later than the host's. It counts only until the host's moves."""

    def __init__(self, context: Context) -> None:
        self._note = Note(context.state_dir, "bookmark")

    def follow(self, stored: bytes | None) -> bytes | None:
        match self._note.load():
            case {"from": start, "to": end} if start == (stored or b"").hex():
                return bytes.fromhex(end)
        return stored

    def save(self, stored: bytes | None, later: bytes) -> None:
        self._note.save({"from": (stored or b"").hex(), "to": later.hex()})

    def delete(self) -> None:
        self._note.delete()


def is_started_by_a_person(context: Context) -> bool:
    """Conduit does not say why it starts a plugin, so only the first start in its life counts."""
    if context.recovery is not None:
        return not context.recovery
    # In a container the process id is always the same, but the service's port is not.
    host = [os.getppid(), os.environ.get("CONDUIT_CONNECTOR_UTILITIES_GRPC_TARGET")]
    note = Note(context.state_dir, "host")
    if note.load() == host:
        return False
    note.save(host)
    return True
