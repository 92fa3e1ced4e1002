"""One MariaDB server with a binary log of rows."""

import contextlib
import os
import subprocess
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pymysql

from tests.services.base import Service, free_ports
from tests.services.packages import debian

USER, PASSWORD = "tester", "correct-horse"


class MariaDB(Service):
    name = "mariadb"

    @staticmethod
    def install() -> Path:
        debian("mariadb-client-core", "usr/bin/my_print_defaults")
        return debian("mariadb-server-core", "usr/sbin/mariadbd")

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        (port,) = free_ports(1)
        self.address = f"127.0.0.1:{port}"
        server = self.install()
        common = [
            "--no-defaults",
            f"--datadir={folder}/data",
            *["--user=root"] * (os.getuid() == 0),
        ]
        common.append("--innodb-log-file-size=16M")
        setup = ["mariadb-install-db", *common, "--skip-test-db", "--skip-name-resolve"]
        subprocess.run(setup, check=True, capture_output=True)
        (folder / "init.sql").write_text(
            "SET sql_log_bin = 0;\n"
            f"CREATE USER IF NOT EXISTS {USER}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
            f"GRANT ALL ON *.* TO {USER}@'127.0.0.1' WITH GRANT OPTION;\n"
        )
        settings = {
            "bind-address": "127.0.0.1",
            "port": port,
            "socket": folder / "socket",
            "pid-file": folder / "pid",
            "init-file": folder / "init.sql",
            "skip-name-resolve": "on",
            "server-id": 1,
            "log-bin": "bin",
            "binlog-format": "ROW",
            "character-set-server": "utf8mb4",
            "innodb-buffer-pool-size": "32M",
            # A killed process loses nothing that it has handed to the kernel.
            "innodb-flush-log-at-trx-commit": 2,
        }
        return [server, *common, *(f"--{name}={value}" for name, value in settings.items())]

    def is_ready(self) -> bool:
        with self.connect():
            return True

    def connect(self, database: str | None = None) -> Any:
        host, port = self.address.split(":")
        login = {"user": USER, "password": PASSWORD, "database": database}
        return pymysql.connect(host=host, port=int(port), autocommit=True, **login)

    @contextlib.contextmanager
    def database(self) -> Iterator[str]:
        """A new database's name. It is dropped afterwards."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        with self.connect() as admin:
            admin.query(f"CREATE DATABASE {name}")
        try:
            yield name
        finally:
            with self.connect() as admin:
                admin.query(f"DROP DATABASE IF EXISTS {name}")
