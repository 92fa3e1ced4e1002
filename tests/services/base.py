"""The life of a server process."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Self

import trustme
from cryptography.hazmat.primitives import serialization

_START_SECONDS = 300


class Service(ABC):
    """As a context manager, a fresh server. It keeps its data and ports across restarts."""

    name: ClassVar[str]
    address: str

    def __init__(self, *, for_speed: bool = False) -> None:
        """`for_speed` trades a quick start and kill-proof writes for the server's usual tuning."""
        self.for_speed = for_speed
        self.process: subprocess.Popen[bytes] | None = None
        self.folder: Path | None = None

    @classmethod
    def variable(cls) -> str:
        return f"HEADRACE_TEST_{cls.name.upper()}"

    @classmethod
    def existing(cls) -> Self | None:
        """The server that the environment names, if it names one. It cannot be stopped."""
        if not (address := os.environ.get(cls.variable())):
            return None
        service = cls()
        service.address = address
        return service

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix=f"headrace-{self.name}-"))
        try:
            self._command = list(map(str, self.prepare(self.folder)))
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()
        if self.folder:
            shutil.rmtree(self.folder)

    @staticmethod
    @abstractmethod
    def install() -> Path:
        """Fetches the server, unless it is there already. Returns where it is."""

    @abstractmethod
    def prepare(self, folder: Path) -> Sequence[str | Path]:
        """Writes the server's files and sets `address`. Returns its command."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether it serves requests. It may raise while it does not."""

    def start(self) -> None:
        assert self.folder
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, stdout=output, stderr=output, process_group=0
            )
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(Exception):
                if self.is_ready():
                    return
            time.sleep(0.2)
        raise RuntimeError(f"{self.name} did not start:\n{log.read_text(errors='replace')[-3000:]}")

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def restart(self) -> None:
        """Kills the server, as a crash would, and starts it again."""
        self.kill()
        self.start()

    def _end(self, number: signal.Signals) -> None:
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, number)
            self.process.wait(_START_SECONDS)


def free_ports(count: int) -> list[int]:
    """From below the range of outgoing connections, one of which could take a port meanwhile."""
    ports: list[int] = []
    while len(ports) < count:
        port = random.SystemRandom().randrange(15_000, 30_000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            ports += [port] * (port not in ports)
    return ports


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Certificates:
    """A new authority, with a certificate for the server at 127.0.0.1 and one for a client."""

    def __init__(self, folder: Path) -> None:
        authority = trustme.CA()
        server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("client.test")
        self.ca = authority.cert_pem.bytes().decode()
        self.client_cert = client.cert_chain_pems[0].bytes().decode()
        self.client_key = client.private_key_pem.bytes().decode()
        self.ca_file, self.server_file = folder / "ca.pem", folder / "server.pem"
        self.ca_file.write_text(self.ca)
        # Java reads keys only as PKCS #8.
        key = serialization.load_pem_private_key(server.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        self.server_file.write_bytes(pkcs8 + server.cert_chain_pems[0].bytes())
