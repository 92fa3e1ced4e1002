"""PostgreSQL through the `debezium` source, beside the bare engine and our `postgres` source."""

import json
from pathlib import Path

import msgspec
import psutil

from benchmarks import capture, hosts
from benchmarks.postgres import Shop
from benchmarks.race import Finish, race
from headrace_debezium.config import DebeziumConfig
from tests.services import Postgres

RECORDS = 600_000

_ONLY_FOR_CONNECT = ("transforms", "key.converter", "value.converter")


class Lines(Finish):
    def __init__(self, shop: Shop, snapshot: bool) -> None:
        self._shop, self._snapshot = shop, snapshot

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._shop.reset(total * self._snapshot)
        self._lines = self._probes = self._read = 0
        (folder / "out").touch()

    def await_start(self, contender: psutil.Process) -> bool:
        if not self._snapshot:
            self._probes = capture.make_backlog(contender, self._shop, self, self.count)
        return not self._snapshot

    def count(self) -> int:
        with (self.folder / "out").open("rb") as file:
            file.seek(self._read)
            new = file.read()
        self._read, self._lines = self._read + len(new), self._lines + new.count(b"\n")
        return self._lines - self._probes

    def verify(self) -> None:
        lines = (self.folder / "out").read_bytes().splitlines()[self._probes :]
        if any(lines):  # the bare engine keeps nothing
            for line, wanted in zip(lines, capture.orders(self.total), strict=True):
                row = msgspec.json.decode(line)
                assert row | {"placed_at": wanted["placed_at"]} == wanted


def install() -> None:
    Postgres.install()
    connector = "io.debezium.connector.postgresql.PostgresConnector"
    DebeziumConfig.parse({"connector.class": connector}).libraries.resolve()


def run(scratch: Path) -> None:
    with Postgres(for_speed=True) as postgres:
        shop = Shop(postgres, RECORDS, per_transaction=1000)
        for snapshot in (True, False):
            _race(shop, snapshot, scratch)
        shop.reset(0)


def _race(shop: Shop, snapshot: bool, scratch: Path) -> None:
    tuned = {n: v for n, v in shop.connect(snapshot).items() if not n.startswith(_ONLY_FOR_CONNECT)}
    ours = {n: v for n, v in tuned.items() if not n.startswith(("max.", "poll.", "decimal."))}
    target = "builtin:file", {"path": "out", "sdk.record.format": "payload"}
    contenders = {
        "Headrace, `debezium`": lambda at: hosts.headrace(at, ("builtin:debezium", ours), target),
        "Embedded engine alone": lambda _: hosts.program(
            "debezium_engine", json.dumps(tuned), "out"
        ),
        "Headrace, `postgres`": lambda at: hosts.headrace(at, shop.headrace(snapshot), target),
    }
    title = f"PostgreSQL {'snapshot' if snapshot else 'changes'} to JSON Lines"
    race(title, RECORDS, Lines(shop, snapshot), contenders, scratch)
