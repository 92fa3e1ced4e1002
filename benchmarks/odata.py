"""An OData load and as many changes to a file, beside a bare loop on urllib3."""

from pathlib import Path

from benchmarks.http import Api, read


def run(scratch: Path) -> None:
    with Api() as api:
        source = "builtin:odata", {"url": api.address, "path": "Orders"}
        read("OData to a file", api, source, "odata", scratch)
