"""A file to RocketMQ and back, beside bare Python loops and the Java client alone."""

import subprocess
import uuid
import zlib
from functools import partial
from pathlib import Path

from benchmarks import datasets, hosts
from benchmarks.race import Contender, Finish, race
from headrace_rocketmq.client import LIBRARIES
from tests.services.java import java
from tests.services.rocketmq import RocketMQ
from tests.services.rocketmq_client import Tool, tool_for

RECORDS = 400_000
QUEUES = 4
# Only so that verifying is quick. Every contender pulls 32 messages at a time, the usual limit.
_LARGE_PULLS = {"maxTransferCountOnMessageInMemory": 1000}
_PAYLOAD = {"sdk.record.format": "payload"}


def install() -> Path:
    RocketMQ.install()
    return LIBRARIES.resolve()


def _digest(lines: list[bytes]) -> tuple[int, int]:
    return len(lines), sum(map(zlib.crc32, lines))


class Topic(Finish):
    """An empty topic for each run."""

    poll_seconds = 0.1

    def __init__(self, tool: Tool, digest: tuple[int, int]) -> None:
        self._tool, self._digest = tool, digest

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self.name = self._tool.new_topic(QUEUES)

    def count(self) -> int:
        return self._tool.count(self.name)

    def verify(self) -> None:
        messages = self._tool.read(self.name)
        assert _digest([message.body for message in messages]) == self._digest
        assert all(m.key and m.body.startswith(m.key[:-1].encode() + b",") for m in messages)


class Lines(Finish):
    """A file with the input's lines in any order. They are counted from its size."""

    def __init__(self, size: int, digest: tuple[int, int]) -> None:
        self._size, self._digest = size, digest

    def count(self) -> int:
        path = self.folder / "out"
        return self.total * path.stat().st_size // self._size if path.exists() else 0

    def verify(self) -> None:
        assert _digest((self.folder / "out").read_bytes().splitlines()) == self._digest


def _in_java(*arguments: object) -> list[str]:
    source = Path(__file__).parent / "programs/rocketmq_alone.java"
    command = [*java(install(), "1g", for_speed=True), "-Drocketmq.serialize.type=ROCKETMQ"]
    return [*command, str(source), *map(str, arguments)]


def run(scratch: Path) -> None:
    path = datasets.write_orders(scratch / "orders.jsonl", RECORDS)
    digest = _digest(path.read_bytes().splitlines())
    with (
        RocketMQ(for_speed=True, properties=_LARGE_PULLS) as broker,
        tool_for(broker.address) as tool,
    ):
        address, topic = broker.address, Topic(tool, digest)
        connection = {"nameserver.address": address}
        sending = partial(hosts.program, "jsonl_to_rocketmq", path, address)
        full = tool.new_topic(QUEUES)
        subprocess.run(sending(full), check=True)  # which also warms the broker up

        def writing(folder: Path) -> list[str]:
            source = "builtin:file", {"path": path, "format": "jsonl", "keyFields": "id"}
            settings = connection | _PAYLOAD | {"topic": topic.name}
            return hosts.headrace(folder, source, ("builtin:rocketmq", settings))

        def reading(folder: Path) -> list[str]:
            settings = connection | {
                "consumer.topic": full,
                "consumer.group": uuid.uuid4().hex,
                "consumer.offset.reset.to": "earliest",
            }
            destination = "builtin:file", {"path": "out", **_PAYLOAD}
            return hosts.headrace(folder, ("builtin:rocketmq", settings), destination)

        writers: dict[str, Contender] = {
            "Headrace": writing,
            "Bare Python loop": lambda _: sending(topic.name),
            "Java client alone": lambda _: _in_java("send", path, address, topic.name),
        }
        race("JSON Lines to RocketMQ", RECORDS, topic, writers, scratch)
        readers: dict[str, Contender] = {
            "Headrace": reading,
            "Bare Python loop": lambda _: hosts.program("rocketmq_to_file", "out", address, full),
            "Java client alone": lambda _: _in_java("read", "out", address, full),
        }
        lines = Lines(path.stat().st_size, digest)
        race("RocketMQ to a file", RECORDS, lines, readers, scratch, warm_up=True)
