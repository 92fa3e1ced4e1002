"""For servers that are a module of these tests."""

import sys
from pathlib import Path


def running(module: str, *arguments: object) -> list[str | Path]:
    """The command."""
    root = Path(__file__).parents[2]
    return ["env", f"PYTHONPATH={root}", sys.executable, "-m", module, *map(str, arguments)]


class Journal:
    """Entries without line breaks, which outlast a kill. One that a kill has torn is left out."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "journal"
        self._path.touch()

    def add(self, entry: bytes) -> None:
        with self._path.open("ab", buffering=0) as file:
            file.write(b"\n%b\r" % entry)

    def entries(self) -> list[bytes]:
        return [line[:-1] for line in self._path.read_bytes().split(b"\n") if line.endswith(b"\r")]
