"""Whose fault a Java exception is. Components share no classes for that, so names must tell."""

import re
from collections.abc import Collection
from typing import Any

from headrace import Fatal, Retry
from headrace.jvm.machine import causes, explain

_BAD_RECORD = re.compile(
    r"MaxFrameSizeExceeded|MessageFormat|RecordTooLarge|JsonProcessing|CharacterCoding"
    r"|AddressException|SQLData|SQLIntegrityConstraint"
)
_BAD_FILE_NAME = re.compile(r"File already exist|File name too long|(Is|Not) a directory")
_BAD_SETUP = re.compile(
    r"Authenticat|Authoriz|Security|Login|Credential|AccessDenied|InvalidSelector|SQLSyntaxError"
    r"|SSLPeerUnverified|ClassNotFound|LinkageError|VirtualMachineError"
)
_OUTAGE = re.compile(
    r"IOException|Connect|Time[dO]?[oO]ut|Unavailable|Throttl|Retriable|Retryable|Recoverable"
    r"|(?<!Non)Transient|Interrupted|RejectedExecution|JMSException|JmsException|MessagingException"
    r"|GenericFileOperationFailed|SdkClient|ResourceFailure|ShutdownSignal|Socket|NotPrimary"
)
_BUSY = {408, 423, 425, 429}


def is_outage(error: Any) -> bool:
    names = _class_names(error)
    return bool(_OUTAGE.search(names)) and not _BAD_SETUP.search(names)


def reason_to_reject(error: Any, reject_statuses: Collection[int]) -> str:
    """Raises Retry or Fatal for a failed exchange that is not its record's fault."""
    reason, names = explain(error), _class_names(error)
    if status := _status_of(error):
        if status in reject_statuses:
            return reason
        if status >= 500 or status in _BUSY:
            raise Retry(reason)
        raise Fatal(f'{reason}; if the record is at fault, add {status} to "rejectStatuses"')
    if _BAD_RECORD.search(names) or ("GenericFile" in names and _BAD_FILE_NAME.search(reason)):
        return reason
    if _BAD_SETUP.search(names):
        raise Fatal(reason)
    if _OUTAGE.search(names):
        raise Retry(reason)
    return reason


def _class_names(error: Any) -> str:
    """Of the exception and its causes, with their superclasses."""
    kinds = (kind for cause in causes(error) for kind in type(cause).__mro__)
    return " ".join(kind.__name__.rpartition(".")[2] for kind in kinds)


def _status_of(error: Any) -> int | None:
    """The HTTP components, and the clients of most cloud services, spell it in one of two ways."""
    for cause in causes(error):
        getter = getattr(cause, "getStatusCode", None) or getattr(cause, "statusCode", None)
        if callable(getter) and isinstance(status := getter(), int) and 300 <= status < 600:
            return int(status)
    return None
