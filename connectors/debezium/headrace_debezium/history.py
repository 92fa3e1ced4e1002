"""The schema history, which Debezium appends to a file and never syncs."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from headrace import Fatal
from headrace.folder import replace_file, sync
from headrace.values import from_json, to_json
from headrace_debezium import offsets

IN_MEMORY = {"schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory"}


class History:
    def __init__(self, folder: Path, name: str = "schema-history-1.jsonl") -> None:
        self._path = folder.absolute() / name
        self._synced = 0

    @property
    def properties(self) -> dict[str, str]:
        return {
            "schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory",
            "schema.history.internal.file.filename": str(self._path),
        }

    def clear(self) -> None:
        replace_file(self._path, b"")

    def adopt(self, other: History) -> None:
        replace_file(self._path, other._read())
        other._path.unlink()

    def mend(self, token: bytes) -> None:
        """Drops a torn last line, and the statements that would be applied twice.

        Debezium fails on a column that is renamed or dropped twice. A replay stores a statement
        again, and with GTIDs, the one that follows the token is both recovered and read.
        """
        between = [o["gtids"] for _, o in offsets.parse(token) if "gtids" in o and "event" not in o]
        entries: dict[bytes, bytes] = {}
        for line in (content := self._read()).split(b"\n")[:-1]:
            with self._naming_the_file():
                entry = from_json(line)
                if (
                    "snapshot" not in entry["position"]
                    and entry["position"].get("gtids") in between
                ):
                    break
                entries.setdefault(to_json({**entry, "ts_ms": None}), line + b"\n")
        if not content or content != b"".join(entries.values()):
            replace_file(self._path, b"".join(entries.values()))

    def sync(self) -> None:
        """Call it before a position is handed out, since that depends on the history so far."""
        with self._naming_the_file():
            if (size := self._path.stat().st_size) != self._synced:
                sync(self._path)
                self._synced = size

    def _read(self) -> bytes:
        with self._naming_the_file():
            return self._path.read_bytes() if self._path.exists() else b""

    @contextlib.contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, OSError, TypeError, ValueError) as error:
            raise Fatal(f"the schema history {self._path} cannot be used: {error}") from None
