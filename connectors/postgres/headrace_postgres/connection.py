"""Sessions that spell values one way whatever the server's settings, and what their errors mean."""

import contextlib
import re
import time
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict

from headrace import ConfigError, Fatal, Retry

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


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """Gives up on a frozen server, whose own timeouts never fire and whose kernel still answers."""

    patience: float

    def wait[T](self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._with_deadline(gen), *arguments, **options)

    def _with_deadline[T](self, steps: PQGen[T]) -> PQGen[T]:
        deadline = time.monotonic() + self.patience
        try:
            awaited = next(steps)
            while (ready := (yield awaited)) or time.monotonic() < deadline:
                awaited = steps.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result
        self.close()
        raise psycopg.OperationalError(f"the server has been silent for {self.patience:.0f} s")


def check_url(url: str) -> None:
    if not _is_well_formed(url):
        example = "postgres://user:password@host:5432/database"
        hint = "in a password, write @ as %40, / as %2F and % as %25"
        raise ConfigError({"url": f"is not a connection string such as {example}; {hint}"})


def _is_well_formed(url: str) -> bool:
    """An unescaped password spills into the host or the port, which errors would then quote."""
    try:
        options = conninfo_to_dict(url)
        hosts = str(options.get("host", "")).split(",")
        names = [host.encode("idna") for host in hosts if not host.startswith(("/", "@"))]
    except psycopg.Error, UnicodeError:
        return False
    ports = str(options.get("port", ""))
    return b"@" not in b"".join(names) and bool(re.fullmatch(r"[\d, ]*", ports))


def connect(url: str, patience: float = 90, **overrides: Any) -> Connection:
    """In autocommit mode. Raises psycopg.Error."""
    options: dict[str, Any] = {**_UNLESS_GIVEN, **conninfo_to_dict(url), "client_encoding": "UTF8"}
    connection = Connection.connect(autocommit=True, prepare_threshold=None, **options | overrides)
    connection.patience = patience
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
