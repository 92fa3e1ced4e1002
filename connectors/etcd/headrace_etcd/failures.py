"""What etcd's errors ask of the connector. Their codes vary by version, but their words do not."""

from headrace import ConfigError, Fatal, Retry

_STALE_TOKEN = (
    "invalid auth token",
    "user name is empty",
    "revision of auth store is old",
    "revision in header is old",
)
_UNFIT = {
    'its certificate is not trusted; see "url" and "tls.caFile"': (
        "CERTIFICATE_VERIFY_FAILED",
        "Hostname Verification",
    ),
    # In TLS 1.3 the refusal follows the handshake, and gRPC says only that it cannot read it.
    'it wants a client certificate that it trusts; see "tls.certFile"': (
        "Unwrap failed",
        "ALERT_BAD_CERTIFICATE",
        "ALERT_UNKNOWN_CA",
    ),
    'it does not serve the v3 API; see "url"': ("unknown service", "Method not found"),
}


class StaleToken(Retry):
    """The call did nothing, and needs a new token."""


class AuthIsOff(Retry):
    """The server has no users to log in."""


class Unfit(Retry):
    """The member will never serve with these settings. Another may."""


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
    for problem, signs in _UNFIT.items():
        if any(sign in words for sign in signs):
            return Unfit(f"etcd at {address}: {problem} ({words})")
    if "has been compacted" in words:
        return Compacted(message)
    if "future revision" in words:
        return FutureRevision(message)
    if "too many operations" in words:
        return TooManyOperations(words)
    if "request is too large" in words or "larger than max" in words:
        return TooLarge(words)
    if "failed to connect" in words and "Socket closed" in words:
        return Retry(f'{message}; if this lasts, check http:// or https:// in "url"')
    return Retry(message)
