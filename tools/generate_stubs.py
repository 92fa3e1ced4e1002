"""Writes the Python stubs of all .proto files. With --check, fails if those committed are stale."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
# A folder of .proto files, the folder that Python imports from, and the package of the stubs.
MODULES = [
    (ROOT / "proto", ROOT / "sdk", "headrace.wire.pb"),
    (ROOT / "connectors/etcd/proto", ROOT / "connectors/etcd", "headrace_etcd.pb"),
]


def generate(proto: Path, package: str) -> dict[Path, str]:
    """Returns the text of every stub, by its path within the package."""
    sources = sorted(str(path.relative_to(proto)) for path in proto.rglob("*.proto"))
    roots = "|".join({source.split("/")[0] for source in sources})
    stubs = {}
    with tempfile.TemporaryDirectory() as out:
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I."]
        subprocess.run(
            [*protoc, f"--python_out={out}", f"--pyi_out={out}", *sources], cwd=proto, check=True
        )
        for path in Path(out).rglob("*.py*"):
            name = path.relative_to(out)
            # protoc assumes that each proto package is a top-level Python package.
            stubs[name] = re.sub(rf"(?m)^from ({roots})\b", rf"from {package}.\1", path.read_text())
            stubs |= {folder / "__init__.py": "" for folder in name.parents}
    return stubs


def main() -> None:
    for proto, top, package in MODULES:
        folder, stubs = top.joinpath(*package.split(".")), generate(proto, package)
        found = [*folder.rglob("*.py"), *folder.rglob("*.pyi")]
        if {path.relative_to(folder): path.read_text() for path in found} == stubs:
            continue
        if "--check" in sys.argv:
            sys.exit("The generated stubs are out of date: run `make proto`.")
        shutil.rmtree(folder, ignore_errors=True)
        for name, text in stubs.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)


if __name__ == "__main__":
    main()
