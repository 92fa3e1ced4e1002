"""MongoDB as a replica set of one node, with a password. Its port takes TLS as well."""

import contextlib
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pymongo import MongoClient
from pymongo.errors import OperationFailure

from tests.services.base import Certificates, Service, free_ports
from tests.services.packages import conda_forge

VERSION = "8.0.23"
USER, PASSWORD = "tester", "correct-horse"


class Mongo(Service):
    """Its address is a URI."""

    name = "mongo"
    oplog_mb = 8000
    proxy: Callable[[int], int] | None = None
    """Gives the port of a proxy for a port. Clients of `set_address` then go through that."""

    @staticmethod
    def install() -> Path:
        return conda_forge("mongodb", VERSION)

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        (port,) = free_ports(1)
        self.host = f"127.0.0.1:{port}"
        self._member = f"127.0.0.1:{self.proxy(port)}" if self.proxy else self.host
        login = f"mongodb://{USER}:{PASSWORD}"
        self.address = self.set_address = f"{login}@{self._member}/?replicaSet=test"
        if self.proxy:
            self.address = f"{login}@{self.host}/?directConnection=true"
        self.certificates = Certificates(folder)
        self._is_set_up = False
        (folder / "data").mkdir()
        (folder / "key").touch(0o600)
        (folder / "key").write_text(secrets.token_hex())
        options = {
            "bind_ip": "127.0.0.1",
            "port": port,
            "dbpath": folder / "data",
            "replSet": "test",
            "keyFile": folder / "key",
            "tlsMode": "allowTLS",
            "tlsCAFile": self.certificates.ca_file,
            "tlsCertificateKeyFile": self.certificates.server_file,
            "wiredTigerCacheSizeGB": 2 if self.for_speed else 0.5,
            "oplogSize": self.oplog_mb,
            # Old entries leave the oplog only after a checkpoint.
            "syncdelay": 60 if self.for_speed else 1,
        }
        parameters = ["diagnosticDataCollectionEnabled=false"]
        if not self.for_speed:
            parameters += ["enableTestCommands=1", "periodicNoopIntervalSecs=1"]
        return [
            self.install() / "mongod",
            *("--nounixsocket", "--quiet", "--tlsAllowConnectionsWithoutCertificates"),
            *(f"--{name}={value}" for name, value in options.items()),
            *(f"--setParameter={parameter}" for parameter in parameters),
        ]

    def is_ready(self) -> bool:
        if not self._is_set_up:
            self._set_up()
        with self.connect(serverSelectionTimeoutMS=500) as client:
            return bool(client.admin.command("hello")["isWritablePrimary"])

    def connect(self, **options: Any) -> MongoClient[dict[str, Any]]:
        return MongoClient(self.address, **options)

    def _set_up(self) -> None:
        """Until it has a user, the server lets anyone on its own machine do this much."""
        client: MongoClient[dict[str, Any]]
        with MongoClient(self.host, directConnection=True, serverSelectionTimeoutMS=500) as client:
            with contextlib.suppress(OperationFailure):  # an earlier attempt got this far
                members = [{"_id": 0, "host": self._member}]
                client.admin.command("replSetInitiate", {"_id": "test", "members": members})
            client.admin.command("createUser", USER, pwd=PASSWORD, roles=["root"])
        self._is_set_up = True
