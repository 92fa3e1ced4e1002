"""A file to a stream and to hashes, and each of those back to a file, beside bare loops."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import datasets, hosts
from benchmarks.race import Finish, race
from headrace.values import to_text
from tests.services.redis import PASSWORD, Redis

RECORDS = 200_000

_PAGE = 10_000


class Orders:
    def __init__(self) -> None:
        rows = datasets.orders(RECORDS)
        self._rows = [{name: to_text(value) for name, value in row.items()} for row in rows]

    def verify(self, rows: Iterable[dict[str, str]], *, in_order: bool) -> None:
        found = list(rows) if in_order else sorted(rows, key=lambda row: int(row["id"]))
        assert found == self._rows


class Loaded(Finish):
    poll_seconds = 0.05

    def __init__(self, db: Any, orders: Orders, mode: str) -> None:
        self._db, self._orders, self._is_stream = db, orders, mode == "stream"

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._db.flushall()

    def count(self) -> int:
        return int(self._db.xlen("orders") if self._is_stream else self._db.dbsize())

    def verify(self) -> None:
        self._orders.verify(self._entries() if self._is_stream else self._hashes(), in_order=True)

    def _entries(self) -> Iterator[dict[str, str]]:
        start = "-"
        while entries := self._db.xrange("orders", start, count=_PAGE):
            start = f"({entries[-1][0]}"
            yield from (fields for _, fields in entries)

    def _hashes(self) -> Iterator[dict[str, str]]:
        for start in range(0, self.total, _PAGE):
            pipeline = self._db.pipeline(transaction=False)
            for number in range(start, start + _PAGE):
                pipeline.hgetall(f"order:{number}")
            yield from pipeline.execute()


class Unloaded(Finish):
    def __init__(self, db: Any, orders: Orders, mode: str) -> None:
        self._db, self._orders, self._is_stream = db, orders, mode == "stream"

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._path, self._size, self._lines = folder / "out", 0, 0
        self._path.touch()
        if self._is_stream:
            self._db.xgroup_destroy("orders", "bench")

    def count(self) -> int:
        with self._path.open("rb") as file:
            file.seek(self._size)
            self._lines += file.read().count(b"\n")
            self._size = file.tell()
        return self._lines

    def verify(self) -> None:
        rows = msgspec.json.Decoder().decode_lines(self._path.read_bytes())
        self._orders.verify(rows, in_order=self._is_stream)


def install() -> None:
    Redis.install()


def run(scratch: Path) -> None:
    file, orders = datasets.write_orders(scratch / "orders.jsonl", RECORDS), Orders()
    with Redis(for_speed=True) as server, server.connect(decode_responses=True) as db:

        def there_and_back(name: str, writing: dict[str, str], reading: dict[str, str]) -> None:
            login, uri = (server.port, PASSWORD), {"uri": server.address}
            lines = "builtin:file", {"path": file, "format": "jsonl", "keyFields": "id"}
            out = "builtin:file", {"path": "out", "sdk.record.format": "payload"}
            target, origin = ("builtin:redis", uri | writing), ("builtin:redis", uri | reading)
            mode = writing["mode"]
            loaders = {
                "Headrace": lambda folder: hosts.headrace(folder, lines, target),
                "Bare loop": lambda _: hosts.program("jsonl_to_redis", file, *login, mode),
            }
            race(f"JSON Lines to {name}", RECORDS, Loaded(db, orders, mode), loaders, scratch)
            readers = {
                "Headrace": lambda folder: hosts.headrace(folder, origin, out),
                "Bare loop": lambda _: hosts.program("redis_to_jsonl", *login, reading["mode"]),
            }
            race(f"From {name} to a file", RECORDS, Unloaded(db, orders, mode), readers, scratch)

        stream = {"mode": "stream", "redis.key": "orders"}
        there_and_back("a Redis stream", stream, stream | {"group": "bench"})
        hashes = {"mode": "hashes", "redis.key": "order:{{ .Key.id }}"}
        there_and_back("Redis hashes", hashes, {"mode": "keys", "redis.key": "order:*"})
