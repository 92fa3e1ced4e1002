"""The settings of the source and the destination."""

import re
from pathlib import Path
from typing import ClassVar, Literal

from headrace import Config, DestinationConfig, Problems, Secret, Template, setting
from headrace.cdc import ChangeConfig
from headrace.template import BY_COLLECTION

type Timestamps = Literal["exact", "date", "text"]

EVERY = "*"
NAME_RULE = 'a name has no "$", does not begin with "system.", and has dots only between words'
_COLLECTION = re.compile(r"(?!system\.)[^.$\0]+(\.[^.$\0]+)*")


def is_collection_name(name: str) -> bool:
    return bool(_COLLECTION.fullmatch(name))


class ServerConfig(Config):
    aliases: ClassVar = {"db": "database"}

    uri: Secret = setting("The connection string.", default=Secret("mongodb://localhost:27017"))
    database: str = setting("The database. `db` is another name for this setting.")
    username: str = setting("Who logs in.", name="auth.username", default="")
    password: Secret | None = setting("Their password.", name="auth.password", default=None)
    auth_database: str = setting("The database that has the user.", name="auth.db", default="")
    mechanism: (
        Literal["SCRAM-SHA-256", "SCRAM-SHA-1", "MONGODB-X509", "MONGODB-AWS", "MONGODB-CR"] | None
    ) = setting(
        "How to log in. By default, the server's best SCRAM. MONGODB-CR is refused.",
        name="auth.mechanism",
        default=None,
    )
    ca_file: Path | None = setting(
        "The authorities to trust, as PEM. It switches TLS on.",
        name="auth.tls.caFile",
        default=None,
    )
    certificate_file: Path | None = setting(
        "A client certificate and its key, as PEM. It switches TLS on.",
        name="auth.tls.certificateKeyFile",
        default=None,
    )
    aws_session_token: Secret | None = setting(
        "For MONGODB-AWS with temporary keys.", name="auth.awsSessionToken", default=None
    )

    def check(self) -> Problems:
        if not self.uri.startswith(("mongodb://", "mongodb+srv://")):
            yield "uri", "must begin with mongodb:// or mongodb+srv://"
        if not re.fullmatch(r'[^/\\. "$\0]{1,63}', self.database):
            yield "database", 'must be up to 63 characters, with no space and none of / \\ . " $'
        if self.mechanism == "MONGODB-CR":
            yield "auth.mechanism", "MongoDB no longer has MONGODB-CR; use SCRAM-SHA-256"
        if self.aws_session_token and self.mechanism != "MONGODB-AWS":
            yield "auth.awsSessionToken", 'applies only when "auth.mechanism" is MONGODB-AWS'
        if self.password and not (self.username or "@" in self.uri):
            yield "auth.username", 'is needed with "auth.password"'


class MongoSourceConfig(ChangeConfig, ServerConfig):
    stream_setting: ClassVar = "collection"
    start_settings: ClassVar = {"snapshot": ("true", "false")}
    aliases: ClassVar = {**ChangeConfig.aliases, **ServerConfig.aliases}
    # The server resumes exactly after a token, so there are no repeats to drop.
    offset_types: ClassVar = ("unordered", "comparable")

    collection: list[str] = setting(
        "One or several. Without any, or with `*`, the whole database.", default=[]
    )
    snapshot: bool = setting(
        "Whether the documents that are there already come first.", default=True
    )
    ordering_field: str = setting(
        "A field that orders the snapshot. Any but `_id` has the server sort the collection first.",
        default="_id",
    )
    fetch_size: int = setting(
        "The most documents or changes to fetch at once.",
        name="batchSize",
        default=10_000,
        minimum=1,
        maximum=99_999,
    )

    @property
    def names(self) -> list[str]:
        """Empty for the whole database."""
        return [] if EVERY in self.collection else list(dict.fromkeys(self.collection))

    @property
    def takes_snapshot(self) -> bool:
        return self.snapshot

    def check(self) -> Problems:
        yield from ChangeConfig.check(self)
        yield from ServerConfig.check(self)
        if self.database in ("admin", "config", "local"):
            yield "database", "is one of the server's own, which have no change streams"
        if not all(map(is_collection_name, self.names)):
            yield "collection", NAME_RULE
        if not re.fullmatch(r"[^.$\0][^.\0]*(\.[^.$\0][^.\0]*)*", self.ordering_field):
            yield "orderingField", "must be a field, or a path such as address.city"


class MongoDestinationConfig(DestinationConfig, ServerConfig):
    stream_setting: ClassVar = "collection"

    collection: Template = setting("The collection: a name, or a template.", default=BY_COLLECTION)
    match_by: Literal["id", "fields"] = setting(
        "How a key other than `_id` finds its document: it becomes the `_id`, or gets an index.",
        default="id",
    )
    timestamps: Timestamps = setting(
        "When another system's date or timestamp becomes a BSON date: if exact, always, or never.",
        default="exact",
    )

    def check(self) -> Problems:
        yield from DestinationConfig.check(self)
        yield from ServerConfig.check(self)
        if (name := self.collection.constant) is not None and not is_collection_name(name):
            yield "collection", NAME_RULE
