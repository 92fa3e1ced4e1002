"""The settings of the source and the destination."""

import re
from typing import ClassVar, Literal

from headrace import Config, DestinationConfig, Problems, Secret, Template, setting
from headrace.cdc import ChangeConfig
from headrace.http import Tls

_URL = re.compile(r"https?://(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(:(?P<port>\d{1,5}))?/?", re.ASCII)
_CLIENT_PORT = "2379"


class ServerConfig(Config):
    urls: list[str] = setting(
        "One or several members, as `http://host:2379` or `https://host:2379`.", name="url"
    )
    namespace: str = setting(
        "The prefix of the keys, such as `/app/`. Records have their keys without it.", default=""
    )
    user: str = setting("Who logs in.", default="")
    password: Secret | None = setting("Their password.", default=None)
    tls: Tls | None = setting("For `https://`.", default=None)
    max_reply_bytes: int = setting(
        "The size of the largest reply to accept. More is fetched in parts.",
        default=128 * 2**20,
        minimum=4 * 2**20,
        maximum=2**31 - 1,
    )

    @property
    def addresses(self) -> list[str]:
        urls = filter(None, map(_URL.fullmatch, self.urls))
        return [f"{url['host']}:{url['port'] or _CLIENT_PORT}" for url in urls]

    @property
    def uses_tls(self) -> bool:
        return self.urls[0].startswith("https:")

    def check(self) -> Problems:
        ports = [int(address.rpartition(":")[2]) for address in self.addresses]
        if any("@" in url for url in self.urls):
            yield "url", 'takes no credentials; use "user" and "password"'
        elif len(ports) < len(self.urls) or not all(0 < port < 2**16 for port in ports):
            yield "url", "must be http://host:port or https://host:port, with commas between"
        elif any(url.startswith("https:") != self.uses_tls for url in self.urls):
            yield "url", "cannot mix http:// and https://"
        elif self.tls and not self.uses_tls:
            yield "url", 'must begin with https:// for the "tls" settings to apply'
        if self.tls and self.tls.insecure_skip_verify:
            yield "tls.insecureSkipVerify", 'is not possible with gRPC; use "tls.caFile"'
        if self.password and not self.user:
            yield "user", 'is needed with "password"'
        if self.user and not self.password:
            yield "password", 'is needed with "user"'


class EtcdSourceConfig(ChangeConfig, ServerConfig):
    start_settings: ClassVar = {"snapshot": ("true", "false")}
    offset_types: ClassVar = ("comparable", "long", "unordered")

    snapshot: bool = setting("Whether the keys that are there already come first.", default=True)
    collection: str = setting("The records' `opencdc.collection`.", default="etcd")
    page_keys: int = setting(
        "The most keys in a page of the snapshot.", name="batchSize", default=10_000, minimum=1
    )

    @property
    def takes_snapshot(self) -> bool:
        return self.snapshot

    def check(self) -> Problems:
        yield from ChangeConfig.check(self)
        yield from ServerConfig.check(self)


class EtcdDestinationConfig(DestinationConfig, ServerConfig):
    format_name: Literal["opencdc/json", "debezium/json", "payload", "template"] = setting(
        "How a record is spelled as a value.", name="sdk.record.format", default="payload"
    )
    key: Template | None = setting(
        "A template for the key within the namespace. By default, the record's key.", default=None
    )
    merges: bool = setting(
        "Whether a stored JSON object keeps the fields that a record's payload lacks.",
        name="merge",
        default=True,
    )
    max_txn_ops: int = setting("The server's `--max-txn-ops`.", default=128, minimum=1)
    max_request_bytes: int = setting(
        "The server's `--max-request-bytes`.", default=1536 * 1024, minimum=1024
    )

    def check(self) -> Problems:
        yield from DestinationConfig.check(self)
        yield from ServerConfig.check(self)
