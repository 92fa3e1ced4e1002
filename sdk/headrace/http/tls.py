"""The TLS settings as a context. It needs no driver."""

import re
import ssl

from headrace.errors import Fatal
from headrace.http.config import Tls

_LASTING_FAULTS = {
    "ALERT_(.*CERTIFICATE|UNKNOWN_CA)": 'wants a client certificate that it trusts; see "certFile"',
    "WRONG_VERSION_NUMBER": "does not speak TLS on that port",
    "ALERT_HANDSHAKE_FAILURE|ALERT_PROTOCOL_VERSION|UNSUPPORTED_PROTOCOL": (
        "wants a client certificate, or a version of TLS or a cipher that is not offered"
    ),
}


def lasting_fault(error: Exception) -> str | None:
    """Words to follow a server's name, if no further attempt would get past this error."""
    said = str(error) if "[SSL: " in str(error) else ""
    return next(
        (fault for reasons, fault in _LASTING_FAULTS.items() if re.search(reasons, said)), None
    )


def tls_context(tls: Tls, *, identify: bool) -> ssl.SSLContext:
    """`identify` is whether to offer the client certificate."""
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except OSError as error:
        raise Fatal(f"cannot use the authorities in {tls.ca_file}: {error}") from None
    if tls.insecure_skip_verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if identify and tls.cert_file:
        try:
            context.load_cert_chain(tls.cert_file, tls.key_file, password="")  # never prompt
        except OSError as error:
            raise Fatal(f"cannot use the certificate {tls.cert_file} or its key: {error}") from None
    return context
