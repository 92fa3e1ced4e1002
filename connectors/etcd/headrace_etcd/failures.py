"""What etcd's errors ask of the connector. Their codes vary by version, but their words do not."""

from headrace import ConfigError, Fatal, Retry

_STALE_TOKEN = (
    "invalid auth token",
    "user name is empty",
    "revision of auth store is old",
    "revision in header is old",
)


class StaleToken(Retry):
    """The call did nothing, and needs a new token."""


class AuthIsOff(Retry):
    """The server has no users to log in."""


class Untrusted(Retry):
    """The member's certificate does not verify. Another's may."""


class Compacted(Retry):
    """The revision has left the history."""


class FutureRevision(Retry):
    """The history has not reached the revision."""


class TooLarge(Exception):
    """A request or its reply is over a limit in bytes."""


class TooManyOperations(TooLarge):
    """A transaction is over the server's `--max-txn-ops`."""


def meaning_of(words: str, address: str) -> Exception:
    """What is not recognised is an outage."""
    message = f"etcd at {address}: {words}"
    if any(sign in words for sign in _STALE_TOKEN):
        return StaleToken(message)
    if "authentication is not enabled" in words:
        return AuthIsOff(message)
    if "authentication failed" in words:
        return ConfigError({"password": f'etcd at {address} does not accept it for this "user"'})
    if "etcdserver: permission denied" in words:
        return Fatal(f'{message}; the user needs a role that covers all of "namespace"')
    if "CERTIFICATE_VERIFY_FAILED" in words or "Hostname Verification" in words:
        return Untrusted(message)
    if "has been compacted" in words:
        return Compacted(message)
    if "future revision" in words:
        return FutureRevision(message)
    if "too many operations" in words:
        return TooManyOperations(words)
    if "request is too large" in words or "larger than max" in words:
        return TooLarge(words)
    return Retry(message)
