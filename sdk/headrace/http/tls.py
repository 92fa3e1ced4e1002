"""The TLS settings as a context. It needs no driver."""

import ssl

from headrace.errors import Fatal
from headrace.http.config import Tls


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
