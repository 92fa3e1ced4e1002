"""An etcd cluster of one member, with a password. A second port takes TLS with client certificates.

Its own calls go through the JSON gateway, so they share nothing with the connector's stubs.
"""

import base64
import contextlib
import http.client
import json
import os
import subprocess
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from tests.services.base import Certificates, Service, free_ports
from tests.services.packages import CACHE, installing

USER, PASSWORD = "root", "correct-horse"
_TXN_OPS = 128


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


class Etcd(Service):
    """Its address is a URL."""

    name = "etcd"
    flags: Sequence[str] = ()

    @staticmethod
    def install() -> Path:
        """Debian's package is only unpacked, since installing it would start a daemon."""
        folder = CACHE / "etcd"
        with installing((folder / "complete").exists()):
            if not (folder / "complete").exists():
                folder.mkdir(exist_ok=True)
                if os.getuid() == 0:
                    subprocess.run(["apt-get", "update", "-qq"], check=True)
                fetch = "apt-get download -qq etcd-server && dpkg-deb -x etcd-server_*.deb ."
                subprocess.run(fetch, shell=True, cwd=folder, check=True)
                (folder / "complete").touch()
        return folder / "usr/bin/etcd"

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        port, tls_port, peer_port = free_ports(3)
        self.address, self.tls_address = f"http://127.0.0.1:{port}", f"https://127.0.0.1:{tls_port}"
        self.certificates = Certificates(folder)
        self._is_set_up = False
        peer = f"http://127.0.0.1:{peer_port}"
        options = {
            "data-dir": folder / "data",
            "listen-client-urls": f"{self.address},{self.tls_address}",
            "advertise-client-urls": self.address,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "cert-file": self.certificates.server_file,
            "key-file": self.certificates.server_file,
            "trusted-ca-file": self.certificates.ca_file,
            "client-cert-auth": "true",
            "bcrypt-cost": 4,
        }
        if not self.for_speed:
            options |= {
                "heartbeat-interval": 20,
                "election-timeout": 200,
                "auth-token-ttl": 2,
                "experimental-watch-progress-notify-interval": "200ms",
            }
        return [self.install(), *(f"--{k}={v}" for k, v in options.items()), *self.flags]

    def is_ready(self) -> bool:
        if not self._is_set_up:
            self._set_up()
        return self.revision() > 0

    def call(self, path: str, **request: Any) -> Any:
        token = self._post("auth/authenticate", {"name": USER, "password": PASSWORD})["token"]
        return self._post(path, request, {"Authorization": token})

    def write(self, changes: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Puts keys, or with None deletes them, in transactions that are as full as can be."""
        operations = (
            {"request_delete_range": {"key": encoded(key)}}
            if value is None
            else {"request_put": {"key": encoded(key), "value": encoded(value)}}
            for key, value in changes
        )
        while group := list(islice(operations, _TXN_OPS)):
            self.call("kv/txn", success=group)

    def read(self, prefix: bytes) -> dict[bytes, bytes]:
        """By key, without the prefix."""
        end = prefix[:-1] + bytes([prefix[-1] + 1])
        pairs = self.call("kv/range", key=encoded(prefix), range_end=encoded(end)).get("kvs", ())
        decode = base64.b64decode
        return {decode(p["key"])[len(prefix) :]: decode(p.get("value", "")) for p in pairs}

    def revision(self) -> int:
        return int(self.call("kv/range", key=encoded(b"none"))["header"]["revision"])

    def compact(self) -> None:
        """Drops all history."""
        self.call("kv/compaction", revision=self.revision(), physical=True)

    def metric(self, name: str) -> int:
        lines = self._request("GET", "/metrics").decode().splitlines()
        return next(int(float(line.split()[1])) for line in lines if line.startswith(f"{name} "))

    def _post(self, path: str, request: Any, headers: dict[str, str] | None = None) -> Any:
        return json.loads(self._request("POST", f"/v3/{path}", json.dumps(request), headers))

    def _request(
        self, method: str, path: str, body: str = "", headers: dict[str, str] | None = None
    ) -> bytes:
        host = self.address.removeprefix("http://")
        with contextlib.closing(http.client.HTTPConnection(host, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            if response.status != http.client.OK:
                raise RuntimeError(response.read().decode())
            return response.read()

    def _set_up(self) -> None:
        for path, request in (
            ("user/add", {"name": USER, "password": PASSWORD}),
            ("role/add", {"name": "root"}),
            ("user/grant", {"user": USER, "role": "root"}),
            ("enable", {}),
        ):
            with contextlib.suppress(RuntimeError):  # an earlier attempt got this far
                self._post(f"auth/{path}", request)
        self.revision()
        self._is_set_up = True
