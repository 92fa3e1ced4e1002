"""The settings of the mail source and destination."""

import re
from functools import cached_property
from typing import ClassVar, Literal

from headrace import DestinationConfig, Problems, Template, setting
from headrace.cdc import ChangeConfig
from headrace_mail.destination.addresses import Party, is_address, parse_parties
from headrace_mail.server import JAKARTA_ADVICE, Account, Server, jakarta_aliases

_OWN_HEADERS = r"from|to|cc|bcc|reply-to|subject|mime-version|content-(type|transfer-encoding)"


class MailSourceConfig(Account, ChangeConfig):
    stream_setting: ClassVar = "folder"
    start_settings: ClassVar = {"readExisting": ("true", "false")}
    scheme: ClassVar = "imap"
    protocol_setting: ClassVar = "mail.store.protocol"
    ports: ClassVar = (143, 993)
    aliases: ClassVar = {**ChangeConfig.aliases, **jakarta_aliases("imap")}
    refused: ClassVar = {
        **ChangeConfig.refused,
        "mail.imap.peek": 'reading never marks a message; see "onAck"',
        "mail.smtp*": "it belongs to the destination",
        "mail.transport.*": "it belongs to the destination",
        **JAKARTA_ADVICE,
    }

    store_protocol: Literal["imap", "imaps"] = setting(
        "`imaps` begins with TLS.", name="mail.store.protocol", default="imap"
    )
    imap: Server | None = setting("The server.", name="mail.imap", default=None)
    folder: str = setting("The folder to read.", default="INBOX")
    read_existing: bool = setting(
        "Whether a first start brings the messages that are there already.", default=True
    )
    on_ack: Literal["keep", "seen", "move", "delete"] = setting(
        "What becomes of a message once it is durable downstream.", default="keep"
    )
    move_to: str = setting("For `move`: the folder.", default="")
    idle: bool = setting(
        "Whether to wait with IDLE, where the server has it, or to poll.", default=True
    )

    @property
    def server(self) -> Server:
        assert self.imap
        return self.imap

    @property
    def protocol(self) -> str:
        return self.store_protocol

    def check(self) -> Problems:
        yield from super().check()
        yield from self.check_login(self.imap)
        if self.imap and not self.imap.user:
            yield "mail.imap.user", "is required"
        self.folder, self.move_to = (
            "INBOX" if name.upper() == "INBOX" else name for name in (self.folder, self.move_to)
        )
        if bool(self.move_to) != (self.on_ack == "move"):
            yield "moveTo", 'is needed when "onAck" is move, and only then'
        if self.move_to == self.folder:
            yield "moveTo", "is the folder that is read, so each message would come again"


class Relay(Server):
    envelope_sender: str = setting(
        "Where bounces go. By default, to the address in `from`.", name="from", default=""
    )
    local_name: str = setting(
        "The name to greet the server with. By default, this machine's.",
        name="localhost",
        default="",
    )
    sends_partly: bool = setting(
        "Whether a message goes to the others when a recipient is refused.",
        name="sendpartial",
        default=True,
    )

    def check(self) -> Problems:
        yield from super().check()
        if self.envelope_sender and not is_address(self.envelope_sender):
            yield "from", "must be one address, without a name"
        if not re.fullmatch(r"[!-~]*", self.local_name):
            yield "localhost", "must be one word of ASCII"


class MailDestinationConfig(Account, DestinationConfig):
    scheme: ClassVar = "smtp"
    protocol_setting: ClassVar = "mail.transport.protocol"
    ports: ClassVar = (25, 465)
    aliases: ClassVar = {**jakarta_aliases("smtp"), "mail.from": "from"}
    refused: ClassVar = {
        "mail.imap*": "it belongs to the source",
        "mail.store.*": "it belongs to the source",
        **JAKARTA_ADVICE,
    }

    batch_size: int = setting(
        "The most messages to send between acks, and so the most that a crash repeats.",
        name="sdk.batch.size",
        default=20,
        minimum=0,
    )
    transport_protocol: Literal["smtp", "smtps"] = setting(
        "`smtps` begins with TLS.", name="mail.transport.protocol", default="smtp"
    )
    smtp: Relay | None = setting("The server.", name="mail.smtp", default=None)
    sender: str = setting("The sender: an address. Also `mail.from`.", name="from")
    to: str = setting("Addresses, between commas.", default="")
    to_field: str = setting("A field of the payload with a list of further ones.", default="")
    cc: str = setting("Addresses that get a copy.", default="")
    bcc: str = setting("Addresses that get a copy, and are not shown.", default="")
    reply_to: str = setting("Addresses for replies.", default="")
    subject: Template | None = setting("A template.", default=None)
    text: Template | None = setting(
        "A template. With neither this nor `html`, the record in `sdk.record.format`.", default=None
    )
    html: Template | None = setting("A template.", default=None)
    escape_html: bool = setting("Whether the values that it prints are escaped.", default=True)
    attachments_field: str = setting("A field of the payload with a list of files.", default="")
    headers: dict[str, Template] = setting("A template for any other header.", default={})

    @property
    def server(self) -> Relay:
        assert self.smtp
        return self.smtp

    @property
    def protocol(self) -> str:
        return self.transport_protocol

    @cached_property
    def parties(self) -> dict[str, list[Party]]:
        """By setting."""
        return {name: parse_parties(text) for name, text in self._address_lists().items()}

    @property
    def has_fixed_recipients(self) -> bool:
        """Whether every record goes to the same addresses."""
        recipients = (party for name in ("to", "cc", "bcc") for party in self.parties[name])
        return not self.to_field and all(party.address.constant for party in recipients)

    def _address_lists(self) -> dict[str, str]:
        copies = {"cc": self.cc, "bcc": self.bcc}
        return {"from": self.sender, "to": self.to, **copies, "replyTo": self.reply_to}

    def check(self) -> Problems:
        yield from super().check()
        yield from self.check_login(self.smtp)
        for name, text in self._address_lists().items():
            try:
                if len(parse_parties(text)) != 1 and name == "from":
                    yield name, "must be one address"
            except ValueError as error:
                yield name, str(error)
        if not (self.to or self.to_field or self.cc or self.bcc):
            yield "to", 'is required, unless "toField", "cc" or "bcc" names the recipients'
        if (self.text or self.html) and self.format_name != "opencdc/json":
            yield "sdk.record.format", 'has no effect with "text" or "html"'
        for name in self.headers:
            if not re.fullmatch(r"[!-9;-~]{1,70}", name):
                yield f"headers.{name}", "is not the name of a header"
            elif re.fullmatch(_OWN_HEADERS, name.lower()):
                yield f"headers.{name}", "has a setting of its own, or follows from the content"
