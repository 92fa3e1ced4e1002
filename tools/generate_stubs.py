"""Writes the Python stubs for `proto/`. With --check, fails if the committed ones are stale."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROTO = ROOT / "proto"
STUBS = ROOT / "sdk/headrace/wire/pb"
PACKAGE = "headrace.wire.pb"


def generate() -> dict[Path, str]:
    """Returns the text of every stub, by its path under STUBS."""
    sources = sorted(str(path.relative_to(PROTO)) for path in PROTO.rglob("*.proto"))
    roots = "|".join({source.split("/")[0] for source in sources})
    stubs = {}
    with tempfile.TemporaryDirectory() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I."]
        subprocess.run(
            [*protoc, f"--python_out={out}", f"--pyi_out={out}", *sources], cwd=PROTO, check=True
        )
        for path in Path(out).rglob("*.py*"):
            name = path.relative_to(out)
            # protoc assumes that each proto package is a top-level Python package.
            stubs[name] = re.sub(rf"(?m)^from ({roots})\b", rf"from {PACKAGE}.\1", path.read_text())
            stubs |= {folder / "__init__.py": "" for folder in name.parents}
    return stubs


def main() -> None:
    stubs = generate()
    if "--check" in sys.argv:
        found = [*STUBS.rglob("*.py"), *STUBS.rglob("*.pyi")]
        if {path.relative_to(STUBS): path.read_text() for path in found} != stubs:
            sys.exit("The generated stubs are out of date: run `make proto`.")
        return
    shutil.rmtree(STUBS, ignore_errors=True)
    for name, text in stubs.items():
        (STUBS / name).parent.mkdir(parents=True, exist_ok=True)
        (STUBS / name).write_text(text)


if __name__ == "__main__":
    main()
