"""Pages of an API to a file, and a file to an API, beside bare loops on urllib3."""

import filecmp
from functools import partial
from pathlib import Path

import urllib3

from benchmarks import datasets, hosts
from benchmarks.race import Contender, Finish, race
from tests.services.base import Service, free_ports, is_listening

RECORDS = 1_000_000
REQUESTS = 16_000
SLOW_REQUESTS = 4000

TO_FILE = "builtin:file", {"path": "out", "sdk.record.format": "payload"}
_CONCURRENCY = 16


class Api(Service):
    name = "orders"

    @staticmethod
    def install() -> Path:
        return Path(__file__).parent

    def prepare(self, folder: Path) -> list[str]:
        self.file = datasets.write_orders(folder / "orders.jsonl", RECORDS)
        (self._port,) = free_ports(1)
        self.address = f"http://127.0.0.1:{self._port}"
        return hosts.program("orders_api", self._port, self.file)

    def is_ready(self) -> bool:
        return is_listening(self._port)


class Copy(Finish):
    """The output is to equal the API's file, whose lines are all about as long."""

    def __init__(self, original: Path) -> None:
        self._original = original

    def count(self) -> int:
        output = self.folder / "out"
        size = output.stat().st_size if output.exists() else 0
        return self.total * size // self._original.stat().st_size

    def verify(self) -> None:
        assert filecmp.cmp(self._original, self.folder / "out", shallow=False)


class Posted(Finish):
    def __init__(self, api: Api) -> None:
        self._api, self._pool = api, urllib3.connection_from_url(api.address)

    def count(self) -> int:
        return int(self._pool.urlopen("GET", "/count").data)

    def verify(self) -> None:
        posted = self._pool.urlopen("DELETE", "/orders").data.splitlines()
        assert sorted(posted) == sorted(_first_lines(self._api, self.total))


def _first_lines(api: Api, count: int) -> list[bytes]:
    return api.file.read_bytes().split(b"\n", count)[:count]


def read(title: str, api: Api, source: hosts.Connector, kind: str, scratch: Path) -> None:
    contenders: dict[str, Contender] = {
        "Headrace": partial(hosts.headrace, source=source, destination=TO_FILE),
        "Bare loop": lambda _: hosts.program("pages_to_jsonl", api.address, kind),
    }
    race(title, RECORDS, Copy(api.file), contenders, scratch)


def write(title: str, api: Api, path: str, count: int, size: int, scratch: Path) -> None:
    def sample(rows: int) -> Path:
        file = scratch / f"{rows}.jsonl"
        file.write_bytes(b"\n".join([*_first_lines(api, rows), b""]))
        return file

    url, file = api.address + path, sample(count)
    few = count // _CONCURRENCY if path == "/slow" else count
    short_file = sample(few)
    source = "builtin:file", {"path": file, "format": "jsonl", "keyFields": "id"}
    target = "builtin:http", {"url": url, "batch.format": "array" if size > 1 else "none"}
    serial = "Bare loop, one request at a time"
    contenders: dict[str, Contender] = {
        "Headrace": partial(hosts.headrace, source=source, destination=target),
        "Bare loop": lambda _: hosts.program("jsonl_to_http", file, url, _CONCURRENCY, size),
        serial: lambda _: hosts.program("jsonl_to_http", short_file, url, 1, size),
    }
    race(title, count, Posted(api), contenders, scratch, {serial: few})


def run(scratch: Path) -> None:
    with Api() as api:
        paging = {"pagination.type": "cursor", "pagination.path": "next"}
        listing = {"url": f"{api.address}/orders", "records.path": "items", "keyFields": "id"}
        read("HTTP pages to a file", api, ("builtin:http", listing | paging), "cursor", scratch)
        write("JSON Lines to HTTP, in batches of 500", api, "/orders", RECORDS, 500, scratch)
        write("JSON Lines to HTTP, singly", api, "/orders", REQUESTS, 1, scratch)
        write("JSON Lines to HTTP, singly, 20 ms away", api, "/slow", SLOW_REQUESTS, 1, scratch)
