"""Camel's JMS and file endpoints, both ways, beside bare loops over the same endpoints."""

import base64
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec

from benchmarks import datasets, hosts
from benchmarks.race import Contender, Finish, race
from headrace_camel.camel import LIBRARIES
from tests.services.activemq import JMS, PASSWORD, USER, ActiveMQ
from tests.support import stomp

FROM_QUEUE, TO_QUEUE, FROM_FILES, TO_FILES = 100_000, 25_000, 15_000, 10_000

_PAYLOAD = {"sdk.record.format": "payload"}
# The connector's defaults, spelled out for the bare loop.
_INBOX = (
    "file:inbox?sortBy=file:modified;file:name&readLock=changed&readLockMinAge=1000"
    "&readLockMinLength=0&readLockMarkerFile=false"
)
_OUTBOX = "file:outbox?tempPrefix=.part-"


class Lines(Finish):
    """The file `out`. `fill` gives each run its input."""

    def __init__(self, bodies: list[bytes], fill: Callable[[Path], None]) -> None:
        self._bodies, self._fill = bodies, fill

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self._fill(folder)
        self._lines = self._offset = 0
        (folder / "out").touch()

    def count(self) -> int:
        with (self.folder / "out").open("rb") as file:
            file.seek(self._offset)
            self._lines += file.read().count(b"\n")
            self._offset = file.tell()
        return self._lines

    def verify(self) -> None:
        rows = list(map(msgspec.json.decode, (self.folder / "out").read_bytes().splitlines()))
        assert [base64.b64decode(row["payload"]["after"]) for row in rows] == self._bodies
        assert all(len(row["metadata"]) > 5 for row in rows)


class Queue(Finish):
    def __init__(self, broker: ActiveMQ, bodies: list[bytes]) -> None:
        self._broker, self._bodies = broker, bodies

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self.name = stomp.new_name()

    def count(self) -> int:
        return self._broker.size(self.name)

    def verify(self) -> None:
        assert [body for _, body in stomp.take_all(self._broker, self.name)] == self._bodies


class Files(Finish):
    poll_seconds = 0.1

    def __init__(self, bodies: list[bytes]) -> None:
        self._bodies = bodies

    def count(self) -> int:
        outbox = self.folder / "outbox"
        return sum(name[0] != "." for name in os.listdir(outbox)) if outbox.exists() else 0  # noqa: PTH208

    def verify(self) -> None:
        assert list(map(Path.read_bytes, sorted(self.folder.glob("outbox/*")))) == self._bodies


def install() -> None:
    ActiveMQ.install()
    LIBRARIES.resolve()
    replace(LIBRARIES, artifacts=(*LIBRARIES.artifacts, *JMS.split(","))).resolve()


def run(scratch: Path) -> None:
    _run_queues(scratch)
    _run_files(scratch)


def _run_queues(scratch: Path) -> None:
    with ActiveMQ(for_speed=True) as broker:
        login, names = (JMS, broker.url, USER, PASSWORD), []
        _, bodies = _input(scratch, FROM_QUEUE)

        def fill(folder: Path) -> None:
            names.append(stomp.new_name())
            stomp.put(broker, names[-1], bodies)

        contenders: dict[str, Contender] = {
            "Headrace": lambda folder: _read(folder, broker.settings(f"jms:{names[-1]}")),
            "Bare loop": lambda _: hosts.program("camel_loops", "read", f"jms:{names[-1]}", *login),
        }
        race(
            "Camel JMS to file", FROM_QUEUE, Lines(bodies, fill), contenders, scratch, warm_up=True
        )

        path, lines = _input(scratch, TO_QUEUE)
        queue = Queue(broker, lines)
        contenders = {
            "Headrace": lambda folder: _write(folder, path, broker.settings(f"jms:{queue.name}")),
            "Bare loop": lambda _: hosts.program(
                "camel_loops", "write", f"jms:{queue.name}", path, *login
            ),
        }
        race("File to Camel JMS", TO_QUEUE, queue, contenders, scratch)


def _run_files(scratch: Path) -> None:
    _, bodies = _input(scratch, FROM_FILES)

    def fill(folder: Path) -> None:
        (folder / "inbox").mkdir()
        for number, body in enumerate(bodies):
            (folder / f"inbox/{number:06}").write_bytes(body)

    contenders: dict[str, Contender] = {
        "Headrace": lambda folder: _read(folder, {"camelRoute": "file:inbox"}),
        "Bare loop": lambda _: hosts.program("camel_loops", "read", _INBOX),
    }
    race("Camel files to file", FROM_FILES, Lines(bodies, fill), contenders, scratch)

    path, lines = _input(scratch, TO_FILES)
    contenders = {
        "Headrace": lambda folder: _write(folder, path, {"camelRoute": "file:outbox"}),
        "Bare loop": lambda _: hosts.program("camel_loops", "write", _OUTBOX, path),
    }
    race("File to Camel files", TO_FILES, Files(lines), contenders, scratch)


def _input(scratch: Path, count: int) -> tuple[Path, list[bytes]]:
    path = scratch / "in.jsonl"
    datasets.write_json_lines(path, count)
    return path, path.read_bytes().splitlines()


def _read(folder: Path, settings: dict[str, str]) -> list[str]:
    return hosts.headrace(folder, ("builtin:camel", settings), ("builtin:file", {"path": "out"}))


def _write(folder: Path, path: Path, settings: dict[str, str]) -> list[str]:
    destination = "builtin:camel", settings | _PAYLOAD
    return hosts.headrace(folder, ("builtin:file", {"path": path}), destination)
