"""File to file through the Python API, and with metrics on, beside the plain command."""

import contextlib
import time
import urllib.request
from pathlib import Path

from benchmarks import files, hosts
from benchmarks.programs import in_python
from benchmarks.race import Contender, race
from tests.services.base import free_ports

RECORDS, THROUGH_A_FUNCTION = 4_000_000, 1_500_000
_ROUNDS = 5
"""The differences are small."""
_SCRAPE_SECONDS = 1


class Scraped(files.OutputFile):
    """Asks for the metrics every second, of a contender that serves them."""

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        (self.port,), self._scrape_at = free_ports(1), 0.0

    def count(self) -> int:
        if time.monotonic() > self._scrape_at:
            self._scrape_at = time.monotonic() + _SCRAPE_SECONDS
            with contextlib.suppress(OSError):
                urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics", timeout=5).read()
        return super().count()


def run(scratch: Path) -> None:
    path = files.write_input(scratch, RECORDS)
    source, target = ("builtin:file", {"path": path}), ("builtin:file", {"path": "out"})
    finish = Scraped(path, as_json=True)
    contenders: dict[str, Contender] = {
        "`headrace run`": lambda at: hosts.headrace(at, source, target),
        "Python API": lambda _: hosts.program("in_python", path),
        "With `--http`": lambda at: hosts.headrace(at, source, target, f"--http={finish.port}"),
    }
    race("File to file", RECORDS, finish, contenders, scratch, rounds=_ROUNDS)

    path = files.write_input(scratch, THROUGH_A_FUNCTION)
    step = {"plugin": "custom.python", "settings": {"function": f"{in_python.__file__}:tagged"}}
    contenders = {
        "`headrace run`": lambda at: hosts.headrace(at, source, target, processors=[step]),
        "Python API": lambda _: hosts.program("in_python", path, "tagged"),
    }
    title = "File to file through a Python function"
    race(title, THROUGH_A_FUNCTION, finish, contenders, scratch, rounds=_ROUNDS)
