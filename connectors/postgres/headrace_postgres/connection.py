"""Sessions that spell values one way whatever the server's settings, and what their errors mean."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict

from headrace import ConfigError, Fatal, Retry

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]

_UNLESS_GIVEN = {
    "application_name": "headrace",
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
_SESSION = """
    SET DateStyle = ISO, YMD; SET IntervalStyle = iso_8601; SET TimeZone = UTC;
    SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C';
    SET standard_conforming_strings = on
"""
# Classes of SQLSTATE, and single states, that another attempt can get past.
_OUTAGES = ("08", "25006", "40", "53", "55006", "55P03", "57", "58")
# A failure to connect has no SQLSTATE.
_REFUSALS = re.compile(
    r"authentication failed|no password supplied|pg_hba\.conf|\" does not exist|permission denied"
    r"|must be superuser|not permitted to log in|certificate|does not support SSL|invalid .*value"
)


def check_url(url: str) -> None:
    try:
        conninfo_to_dict(url)
    except psycopg.Error:  # its message may quote the password
        example = "postgres://user:password@host:5432/database"
        raise ConfigError({"url": f"is not a connection string such as {example}"}) from None


def connect(url: str, **overrides: Any) -> Connection:
    """In autocommit mode. Raises psycopg.Error."""
    options: dict[str, Any] = {**_UNLESS_GIVEN, **conninfo_to_dict(url), "client_encoding": "UTF8"}
    connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options | overrides)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(connection.close)
        connection.execute(_SESSION)
        on_failure.pop_all()
    return connection


def is_outage(error: psycopg.Error) -> bool:
    if error.sqlstate:
        return error.sqlstate.startswith(_OUTAGES)
    return isinstance(error, psycopg.OperationalError) and not _REFUSALS.search(str(error))


def describe(error: psycopg.Error) -> str:
    """Without the details, which quote rows."""
    return error.diag.message_primary or " ".join(str(error).split())


@contextlib.contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        instruction = Retry if is_outage(error) else Fatal
        raise instruction(f"PostgreSQL: {describe(error)}") from None
