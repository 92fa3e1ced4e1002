"""A file to etcd, and etcd's snapshot and history to a file, beside bare loops."""

import contextlib
from functools import partial
from pathlib import Path

import msgspec

from benchmarks import datasets, hosts
from benchmarks.race import Contender, Finish, race
from headrace_etcd.config import EtcdSourceConfig
from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb
from headrace_etcd.server import connect
from tests.services.etcd import PASSWORD, USER, Etcd

RECORDS = 640_000
"""A watch gets a backlog 1,000 transactions at a time: one such reply to warm up, and four more."""
SNAPSHOT_RECORDS = 384_000
WRITTEN_RECORDS = 100_000

_PREFIX = "/orders/"
_FROM_THE_START = {"snapshot": "false", "resumeReset": "OLDEST"}
_KEY_AND_VALUE = {
    "sdk.record.format": "template",
    "sdk.record.format.options": "{{ .Key }} {{ .Payload.After }}",
}


class Output(Finish):
    def __init__(self, pairs: list[tuple[bytes, bytes]]) -> None:
        self._wanted = b"".join(b"%b %b\n" % pair for pair in pairs)

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        (folder / "out").touch()

    def count(self) -> int:
        return (self.folder / "out").stat().st_size * self.total // len(self._wanted)

    def verify(self) -> None:
        assert (self.folder / "out").read_bytes() == self._wanted


class Keys(Finish):
    """Each run has a new server, since old revisions would slow the later ones."""

    poll_seconds = 0.05

    def __init__(self, lines: list[bytes], servers: contextlib.ExitStack) -> None:
        self._lines, self._servers = lines, servers

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._servers.close()
        self.etcd = self._servers.enter_context(Etcd(for_speed=True))

    def count(self) -> int:
        """Counting keys walks the server's whole index, so its own tally is read."""
        return self.etcd.metric("etcd_debugging_mvcc_keys_total")

    def verify(self) -> None:
        assert self.etcd.read(_PREFIX.encode()) == {
            b"%d" % number: line for number, line in enumerate(self._lines)
        }


def install() -> None:
    Etcd.install()


def run(scratch: Path) -> None:
    lines = list(map(msgspec.json.encode, datasets.orders(RECORDS)))
    read(lines, scratch)
    write(lines[:WRITTEN_RECORDS], scratch)


def read(lines: list[bytes], scratch: Path) -> None:
    creates = [(b"%07d" % number, line) for number, line in enumerate(lines)]
    updates = [(key, line.replace(b'"note":"', b'"note":"+')) for key, line in creates[::8]]
    file = "builtin:file", {"path": "out", **_KEY_AND_VALUE}
    history: list[tuple[bytes, bytes]] = []
    with Etcd(for_speed=True) as etcd:
        for title, mode, changes, settings in (
            ("etcd snapshot to a file", "snapshot", creates[:SNAPSHOT_RECORDS], {}),
            ("etcd creates to a file", "watch", creates[SNAPSHOT_RECORDS:], _FROM_THE_START),
            ("etcd creates and updates to a file", "watch", updates, _FROM_THE_START),
        ):
            _load(etcd, changes)
            history += changes
            source = _plugin(etcd, settings)
            contenders = {
                "Headrace": partial(hosts.headrace, source=source, destination=file),
                "Bare loop": partial(_bare_reader, etcd, mode),
            }
            race(title, len(history), Output(history), contenders, scratch)


def write(lines: list[bytes], scratch: Path) -> None:
    path = datasets.write_orders(scratch / "orders.jsonl", len(lines))
    file = "builtin:file", {"path": path, "format": "jsonl", "keyFields": "id"}
    with contextlib.ExitStack() as servers:
        keys = Keys(lines, servers)

        def headrace(folder: Path) -> list[str]:
            return hosts.headrace(folder, file, _plugin(keys.etcd, {"key": "{{ .Key.id }}"}))

        def bare(mode: str, folder: Path) -> list[str]:
            return hosts.program("jsonl_to_etcd", path, *_arguments(keys.etcd), mode)

        contenders: dict[str, Contender] = {
            "Headrace": headrace,
            "Bare guarded puts": partial(bare, "guard"),
            "Bare puts": partial(bare, "put"),
        }
        race("JSON Lines to etcd", len(lines), keys, contenders, scratch)


def _load(etcd: Etcd, pairs: list[tuple[bytes, bytes]]) -> None:
    """In order, and over gRPC, since the JSON gateway would take longer than the races."""
    _, settings = _plugin(etcd, {})
    with contextlib.closing(connect(EtcdSourceConfig.parse(settings))) as server:
        for start in range(0, len(pairs), 128):
            request = pb.TxnRequest()
            for key, value in pairs[start : start + 128]:
                put = request.success.add().request_put
                put.key, put.value = _PREFIX.encode() + key, value
            server.txn(request)


def _plugin(etcd: Etcd, settings: dict[str, str]) -> hosts.Connector:
    where = {"url": etcd.address, "namespace": _PREFIX, "user": USER, "password": PASSWORD}
    return "builtin:etcd", where | settings


def _arguments(etcd: Etcd) -> list[str]:
    return [etcd.address.removeprefix("http://"), USER, PASSWORD, _PREFIX]


def _bare_reader(etcd: Etcd, mode: str, folder: Path) -> list[str]:
    return hosts.program("etcd_to_file", *_arguments(etcd), mode)
