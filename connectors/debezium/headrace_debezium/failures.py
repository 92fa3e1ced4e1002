"""What a Java exception means for the pipeline."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import jpype

from headrace import Fatal, Retry
from headrace.cdc import HistoryGone
from headrace.jvm.machine import causes, explain, is_caused_by, java

_NO_OFFSET = "the server no longer has the changes that follow the stored offset"
_GONE = {
    "no longer available on the server": _NO_OFFSET,
    "Could not find first log file name in binary log index file": _NO_OFFSET,
    "Could not find GTID state requested": _NO_OFFSET,
    "which is not in the master's binlog": _NO_OFFSET,
    "purged binary logs": _NO_OFFSET,
    "purged required binary logs": _NO_OFFSET,
    "to start replication from impossible position": _NO_OFFSET,
    "to start replication from position > file size": _NO_OFFSET,
    "db history topic is missing": "the schema history is missing from the private folder",
}
"""By a phrase of Debezium's message, whose own advice does not apply here."""
# Connections, resources, shutdown, an object in use, a lock's timeout, a deadlock.
_PASSING_STATES = ("08", "53", "57P", "55006", "55P03", "40")
# Logins, rights, and names that do not exist.
_LASTING_STATES = ("28", "3D", "42")
_LASTING = (
    "io.debezium.relational.history.SchemaHistoryException",
    "java.security.cert.CertificateException",
)
_PASSING = (
    "org.apache.kafka.connect.errors.RetriableException",
    "java.io.IOException",
    "java.sql.SQLRecoverableException",
    "java.sql.SQLTransientException",
    "java.util.concurrent.TimeoutException",
)
_PREAMBLE = "An exception occurred in the change event producer. This connector will be stopped: "


@contextlib.contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except jpype.JException as error:
        raise _meaning(error) from None


def _meaning(error: Any) -> Exception:
    reason = explain(error).removeprefix(_PREAMBLE)
    if gone := next((why for phrase, why in _GONE.items() if phrase in reason), None):
        return HistoryGone(gone)
    sql = [cause for cause in causes(error) if isinstance(cause, java("java.sql.SQLException"))]
    states = [str(cause.getSQLState()) for cause in sql]
    states += re.findall(r"SQLSTATE: (\w+)", reason)  # the binlog client has only IOException
    is_lasting = any(s.startswith(_LASTING_STATES) for s in states) or is_caused_by(
        error, *_LASTING
    )
    is_passing = any(s.startswith(_PASSING_STATES) for s in states) or is_caused_by(
        error, *_PASSING
    )
    if is_passing and not is_lasting:
        return Retry(f"the database is unavailable: {reason}")
    return Fatal(f"Debezium has failed: {reason}")
