"""Redis with a password and a port for TLS; and a master, its replica and a Sentinel."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import redis

from tests.services.base import Certificates, Service, free_ports
from tests.services.packages import debian

PASSWORD, SENTINEL_PASSWORD, MASTER = "correct-horse", "battery-staple", "main"


class Redis(Service):
    """Its address is a URI. It syncs each write before it answers."""

    name = "redis"
    password = PASSWORD
    follows: Redis | None = None

    @staticmethod
    def install() -> Path:
        """This package has the server under another name, and no daemon."""
        return debian("redis-tools", "usr/bin/redis-check-rdb")

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        self.port, self.tls_port = free_ports(2)
        self.address = f"redis://:{self.password}@127.0.0.1:{self.port}"
        self.certificates = Certificates(folder)
        lines = ["bind 127.0.0.1", f"port {self.port}", f"requirepass {self.password}"]
        (folder / "redis.conf").write_text("\n".join([*lines, *self.options(), ""]))
        (folder / "redis-server").symlink_to(self.install())
        return [folder / "redis-server", folder / "redis.conf"]

    def options(self) -> Iterator[str]:
        yield from ('save ""', "appendonly yes", "appendfsync always")
        yield from ("auto-aof-rewrite-percentage 0", "repl-diskless-sync-delay 0")
        yield f"masterauth {PASSWORD}"
        yield f"tls-port {self.tls_port}"
        yield f"tls-ca-cert-file {self.certificates.ca_file}"
        yield from (f"tls-{part}-file {self.certificates.server_file}" for part in ("cert", "key"))
        if self.follows:
            yield f"replicaof 127.0.0.1 {self.follows.port}"

    def is_ready(self) -> bool:
        with self.connect() as client:
            state = client.info("replication")
            return bool(client.ping() and state.get("master_link_status", "up") == "up")

    def connect(self, **options: Any) -> Any:
        return redis.Redis.from_url(self.address, protocol=2, socket_timeout=60, **options)


class Sentinel(Redis):
    password = SENTINEL_PASSWORD

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        return [*super().prepare(folder), "--sentinel"]

    def options(self) -> Iterator[str]:
        assert self.follows
        yield f"sentinel monitor {MASTER} 127.0.0.1 {self.follows.port} 1"
        yield f"sentinel auth-pass {MASTER} {PASSWORD}"
        yield f"sentinel down-after-milliseconds {MASTER} 2000"
        yield f"sentinel failover-timeout {MASTER} 5000"

    def is_ready(self) -> bool:
        with self.connect() as client:
            return any(r["master-link-status"] == "ok" for r in client.sentinel_slaves(MASTER))


@contextlib.contextmanager
def watched_pair() -> Iterator[tuple[Redis, Redis, Sentinel]]:
    """A master, its replica, and their Sentinel."""
    with Redis() as master:
        replica, sentinel = Redis(), Sentinel()
        replica.follows = sentinel.follows = master
        with replica, sentinel:
            yield master, replica, sentinel
