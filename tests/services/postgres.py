"""One PostgreSQL server with logical WAL, TLS and a password."""

import contextlib
import os
import shutil
import signal
import subprocess
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import psutil
import psycopg
from psycopg.conninfo import make_conninfo

from headrace.testing import eventually
from tests.services.base import Certificates, Service, free_ports
from tests.services.packages import debian

USER, PASSWORD = "tester", "correct-horse"
# It refuses to run as root.
_AS_OWNER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (os.getuid() == 0)


class Postgres(Service):
    """Its address is a URL."""

    name = "postgres"

    @staticmethod
    def install() -> Path:
        return debian("postgresql", "usr/lib/postgresql/*/bin/initdb").parent

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        (port,) = free_ports(1)
        self.address = f"postgres://{USER}:{PASSWORD}@127.0.0.1:{port}/postgres?sslmode=disable"
        self.certificates = Certificates(folder)
        self.certificates.server_file.chmod(0o600)
        (folder / "password").write_text(PASSWORD)
        for path in (folder, *folder.iterdir()) if _AS_OWNER else ():
            shutil.chown(path, "nobody")
        programs = self.install()
        login = [f"--username={USER}", "--pwfile=password", "--auth=scram-sha-256"]
        initdb = [f"{programs}/initdb", "-D", "data", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"]
        subprocess.run(
            [*_AS_OWNER, *initdb, *login], cwd=folder, check=True, stdout=subprocess.DEVNULL
        )
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": port,
            "unix_socket_directories": "",
            "wal_level": "logical",
            "max_replication_slots": 100,
            "max_wal_senders": 30,
            "ssl": "on",
            "ssl_cert_file": self.certificates.server_file,
            "ssl_key_file": self.certificates.server_file,
            # A killed process loses nothing that it has handed to the kernel.
            "fsync": "on" if self.for_speed else "off",
            "shared_buffers": "1GB" if self.for_speed else "64MB",
            "max_wal_size": "8GB" if self.for_speed else "1GB",
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        return [*_AS_OWNER, programs / "postgres", "-D", folder / "data", *options]

    def is_ready(self) -> bool:
        with self.connect():
            return True

    def connect(self, url: str = "") -> psycopg.Connection[tuple[Any, ...]]:
        return psycopg.connect(url or self.address, autocommit=True)

    @contextlib.contextmanager
    def database(self, options: str = "") -> Iterator[str]:
        """A new database's connection string. It is dropped afterwards, with its slots."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        with self.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} {options}")
        try:
            yield make_conninfo(self.address, dbname=name)
        finally:
            with self.connect() as admin:
                sessions = f"pg_stat_activity WHERE datname = '{name}'"
                admin.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM {sessions}")
                admin.execute(f"DROP DATABASE {name} WITH (FORCE)")

    def _end(self, number: signal.Signals) -> None:
        """Its backends each have a process group of their own. SIGTERM would wait for clients."""
        if number == signal.SIGTERM or not self.process or self.process.poll() is not None:
            return super()._end(signal.SIGINT)
        self.process.send_signal(signal.SIGSTOP)
        backends = psutil.Process(self.process.pid).children()
        for backend in backends:
            with contextlib.suppress(psutil.NoSuchProcess):
                backend.kill()
        super()._end(number)
        eventually(lambda: not any(map(_is_alive, backends)))
        return None


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
