"""Clients, and what their errors mean."""

import contextlib
import logging
import re
from collections.abc import Iterator
from typing import Any

import pymongo
from pymongo import errors
from pymongo.database import Database as _Database

from headrace import ConfigError, Fatal, Retry
from headrace.record import Fields
from headrace_mongo.config import ServerConfig
from headrace_mongo.values.raw import OPTIONS

type Client = pymongo.MongoClient[Fields]
type Database = _Database[Fields]

# Its background thread prints tracebacks during an outage, which our own calls report anyway.
logging.getLogger("pymongo.client").setLevel(logging.CRITICAL)

SILENCE_SECONDS = 60

# By line: networks, starts and elections, shutdowns, time limits, locks, lost cursors, stale
# routing, a lack of room.
_OUTAGES = frozenset(
    {6, 7, 89, 9001}
    | {94, 134, 189, 211, 10107, 11602, 13435, 13436}
    | {91, 11600, 11601, 46841}
    | {50, 64, 202, 262}
    | {24, 46, 112}
    | {43, 136, 175, 234, 237}
    | {63, 133, 150, 13388}
    | {146, 365, 462, 14031}
)
_TLS_REFUSAL = re.compile("CERTIFICATE_VERIFY_FAILED|ALERT_(UNKNOWN_CA|.*CERTIFICATE)")
_LOOK_UP_FAILURE = re.compile("DNS|resolution|nameservers")


def new_client(
    config: ServerConfig, silence_seconds: int = SILENCE_SECONDS, **fixed: Any
) -> Client:
    """`silence_seconds` is how long the server may take over one answer."""
    usual = {
        "appname": "headrace",
        "connectTimeoutMS": 10_000,
        "serverSelectionTimeoutMS": 5000,
        "socketTimeoutMS": silence_seconds * 1000,
    }
    in_uri = re.findall(r"[?&;](\w+)=", config.uri.lower())
    token = config.aws_session_token
    given = {
        "username": config.username,
        "password": config.password,
        "authSource": config.auth_database,
        "authMechanism": config.mechanism,
        "authMechanismProperties": token and {"AWS_SESSION_TOKEN": token},
        "tls": bool(config.ca_file or config.certificate_file),
        "tlsCAFile": str(config.ca_file or ""),
        "tlsCertificateKeyFile": str(config.certificate_file or ""),
    }
    options: dict[str, Any] = {k: v for k, v in usual.items() if k.lower() not in in_uri}
    options |= {name: value for name, value in given.items() if value}
    try:
        return pymongo.MongoClient(config.uri, **options | fixed)
    except errors.InvalidURI, ValueError:  # the message may quote a part of the password
        advice = "such as mongodb://user:password@host:27017, with its signs percent-encoded"
        raise ConfigError({"uri": f"is not a connection string {advice}"}) from None
    except OSError as error:
        raise Fatal(f"a TLS file cannot be used: {error}") from None


def database_of(client: Client, config: ServerConfig) -> Database:
    return client.get_database(config.database, codec_options=OPTIONS)


def is_outage(code: int | None) -> bool:
    return code in _OUTAGES


@contextlib.contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except errors.OperationFailure as error:
        passes = is_outage(error.code) or error.has_error_label("ResumableChangeStreamError")
        raise (Retry if passes else Fatal)(f"MongoDB: {describe(error)}") from None
    except errors.ConnectionFailure as error:
        text = str(error).partition(", Topology Description")[0]
        raise (Fatal if _TLS_REFUSAL.search(text) else Retry)(f"MongoDB: {text}") from None
    except errors.PyMongoError as error:
        passes = bool(_LOOK_UP_FAILURE.search(str(error)))
        raise (Retry if passes else Fatal)(f"MongoDB: {error}") from None


def describe(error: errors.OperationFailure) -> str:
    return f"{(error.details or {}).get('errmsg', error)!s:.500}"
