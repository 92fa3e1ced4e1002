"""File to file through json.decode, field.set and filter, beside Conduit's own processors."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import datasets, hosts
from benchmarks.race import Contender, Finish, race

RECORDS = 600_000
_LAST_ROW = {"country": "", "status": "last"}
_PROCESSORS: list[dict[str, Any]] = [
    {"plugin": "json.decode", "settings": {"field": ".Payload.After"}},
    {
        "plugin": "field.set",
        "settings": {"field": ".Payload.After.region", "value": "in-{{ .Payload.After.country }}"},
    },
    {"plugin": "filter", "condition": '{{ eq .Payload.After.status "new" }}', "settings": {}},
]
_NO_SCHEMAS = {
    f"sdk.schema.{step}.{part}.enabled": "false"
    for step in ("decode", "encode")
    for part in ("key", "payload")
}
_NO_EXTRACTION = {f"sdk.schema.extract.{part}.enabled": "false" for part in ("key", "payload")}


class FilteredFile(Finish):
    """Counts the records read, a third of which are filtered: the newest line has its number."""

    def __init__(self, source: Path) -> None:
        self._source = source

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._path = folder / "out"
        self._path.touch()

    def count(self) -> int:
        with self._path.open("rb") as file:
            file.seek(max(0, self._path.stat().st_size - 2**12))
            lines = file.read(2**12).split(b"\n")[1:-1]
        return int(_row(lines[-1])["id"]) + 1 if lines else 0

    def verify(self) -> None:
        with self._path.open("rb") as written:
            for wanted, line in zip(self._expected(), written, strict=True):
                assert _row(line) == wanted

    def _expected(self) -> Iterator[dict[str, Any]]:
        with self._source.open("rb") as lines:
            for row in map(msgspec.json.decode, lines):
                if row["status"] != "new":
                    yield row | {"region": f"in-{row['country']}"}


def _row(line: bytes) -> Any:
    return msgspec.json.decode(line)["payload"]["after"]


def run(scratch: Path) -> None:
    path = datasets.write_orders(scratch / "in.jsonl", RECORDS - 1)
    with path.open("ab") as file:
        file.write(msgspec.json.encode({"id": RECORDS - 1, **_LAST_ROW}) + b"\n")
    source, destination = {"path": path}, {"path": "out"}
    contenders: dict[str, Contender] = {
        "Headrace": partial(
            hosts.headrace,
            source=("builtin:file", source),
            destination=("builtin:file", destination),
            processors=_PROCESSORS,
        )
    }
    for batch in hosts.CONDUIT_BATCHES:
        contenders[f"Conduit, batches of {batch:,}"] = partial(
            hosts.conduit,
            source=("builtin:file", source | _NO_EXTRACTION),
            destination=("builtin:file", destination | _NO_EXTRACTION),
            batch=batch,
            processors=[p | {"settings": p["settings"] | _NO_SCHEMAS} for p in _PROCESSORS],
        )
    title = "File to file through json.decode, field.set and filter"
    race(title, RECORDS, FilteredFile(path), contenders, scratch)
