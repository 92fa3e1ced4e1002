"""The settings of the Cassandra destination."""

from datetime import timedelta, tzinfo
from pathlib import Path
from typing import ClassVar, Literal
from urllib.parse import urlsplit

from headrace import Config, DestinationConfig, Problems, Secret, Template, setting
from headrace.template import BY_COLLECTION
from headrace_cassandra.times import parse_ttl

DROP = "-"
"""In place of a column: the field is not written."""


class TableOptions(Config):
    columns: dict[str, str] = setting(
        "The column for a field, or `-` to leave the field out. The field `_key` is a raw key."
    )
    ttl: Template | None = setting(
        "How long rows live: seconds or a duration, or a template that gives one.", default=None
    )
    write_time: Template | None = setting(
        "A template for the write time: a date and time, or a number of `writeTimeUnit`s.",
        default=None,
    )
    write_time_unit: Literal["s", "ms", "us", "ns"] | None = setting(
        "The unit of a `writeTime` that is a number.", default=None
    )

    def check(self) -> Problems:
        if self.ttl and self.ttl.constant is not None:
            try:
                parse_ttl(self.ttl.constant)
            except ValueError as error:
                yield "ttl", str(error)
        if self.write_time and self.write_time.constant is not None:
            yield "writeTime", "must come from the record, or no change would replace another"


class CassandraConfig(TableOptions, DestinationConfig):
    stream_setting: ClassVar = "table"

    nodes: list[str] = setting("Nodes to contact first, each `host` or `host:port`.")
    keyspace: str = setting("The keyspace that has the tables.")
    table: Template = setting(
        "The table: a name, or a template. The metadata `cassandra.table` goes before it.",
        default=BY_COLLECTION,
    )
    tables: dict[str, TableOptions] = setting("The same for one table.")
    mechanism: Literal["none", "basic"] = setting(
        "How to log in.", name="auth.mechanism", default="none"
    )
    username: str = setting("For basic login.", name="auth.basic.username", default="")
    password: Secret | None = setting("For basic login.", name="auth.basic.password", default=None)
    tls: bool = setting("Whether to use TLS.", name="tls.enabled", default=False)
    ca_file: Path | None = setting(
        "The authorities to trust, as PEM. By default, the system's.",
        name="tls.caFile",
        default=None,
    )
    cert_file: Path | None = setting(
        "A client certificate, as PEM.", name="tls.certFile", default=None
    )
    key_file: Path | None = setting(
        "Its key, if that is in a file apart.", name="tls.keyFile", default=None
    )
    server_name: str = setting(
        "The name in the nodes' certificates. By default, each node's IP address.",
        name="tls.serverName",
        default="",
    )
    consistency: Literal[
        "LOCAL_QUORUM", "QUORUM", "EACH_QUORUM", "ALL", "LOCAL_ONE", "ONE", "TWO", "THREE"
    ] = setting("How many replicas must confirm a write.", default="LOCAL_QUORUM")
    local_dc: str = setting(
        "The local data centre. By default, that of the first nodes.", default=""
    )
    connect_timeout: timedelta = setting(
        "How long connecting may take.", default=timedelta(seconds=5)
    )
    request_timeout: timedelta = setting(
        "How long a request may take.", default=timedelta(seconds=20)
    )
    max_in_flight: int = setting(
        "The most requests under way at once.", default=512, minimum=1, maximum=2048
    )
    time_zone: str = setting(
        "The zone of times that name none, such as UTC. Without it they are rejected.", default=""
    )
    allow_rounding: bool = setting(
        "Whether to round what is too fine for a timestamp or float column, rather than reject it.",
        default=False,
    )

    @property
    def addresses(self) -> list[tuple[str, int]]:
        urls = [urlsplit(f"//{node}") for node in self.nodes]
        if not all(url.hostname and not (url.path or url.username) for url in urls):
            raise ValueError
        return [(url.hostname or "", url.port or 9042) for url in urls]

    @property
    def zone(self) -> tzinfo | None:
        from zoneinfo import ZoneInfo

        return ZoneInfo(self.time_zone) if self.time_zone else None

    def options_for(self, table: str) -> TableOptions:
        own = self.tables.get(table) or self.tables.get(table.lower()) or self
        return TableOptions(
            columns=self.columns | own.columns,
            ttl=own.ttl or self.ttl,
            write_time=own.write_time or self.write_time,
            write_time_unit=own.write_time_unit or self.write_time_unit,
        )

    def check(self) -> Problems:
        yield from TableOptions.check(self)
        yield from DestinationConfig.check(self)
        try:
            _ = self.addresses
        except ValueError:
            yield "nodes", "each must be host or host:port, with an IPv6 address in brackets"
        try:
            _ = self.zone
        except ValueError, LookupError, OSError:
            yield "timeZone", f'"{self.time_zone}" is not a zone such as UTC or Europe/Paris'
        login = {"auth.basic.username": self.username, "auth.basic.password": self.password}
        for name, given in login.items():
            if bool(given) != (self.mechanism == "basic"):
                yield name, 'is needed when "auth.mechanism" is basic, and only then'
        if not self.tls and (self.ca_file or self.cert_file or self.key_file or self.server_name):
            yield "tls.enabled", "must be true for the other TLS settings to apply"
        if self.key_file and not self.cert_file:
            yield "tls.certFile", 'is needed with "tls.keyFile"'
        for name, timeout in (("connect", self.connect_timeout), ("request", self.request_timeout)):
            if not timeout:
                yield f"{name}Timeout", "must be more than 0"
