"""Reads a mail folder over IMAP, and sends mail over SMTP."""

from headrace import Connector, Lazy
from headrace_mail.config import MailDestinationConfig, MailSourceConfig

_EXTRA = "headrace[mail]"

connector = Connector(
    name="mail",
    summary="Reads the messages of an IMAP folder; sends a message for each record over SMTP.",
    source=Lazy("headrace_mail.source.source:MailSource", MailSourceConfig, _EXTRA),
    destination=Lazy(
        "headrace_mail.destination.destination:MailDestination", MailDestinationConfig, _EXTRA
    ),
)
