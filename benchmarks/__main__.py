"""Usage: python -m benchmarks [SUITE ...]"""

import sys
import tempfile
from pathlib import Path

from benchmarks import files, responsiveness, sqlite

SUITES = {"file": files.run, "sqlite": sqlite.run, "responsiveness": responsiveness.run}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SUITES):
        sys.exit(f"No benchmark is called {unknown.pop()}; there are {', '.join(SUITES)}.")
    for name in names or SUITES:
        with tempfile.TemporaryDirectory(prefix="headrace-bench-") as folder:
            SUITES[name](Path(folder))


main(sys.argv[1:])
