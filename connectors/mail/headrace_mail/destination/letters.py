"""Turns a record into a message and its envelope."""

import hashlib
import html
from collections.abc import Callable
from email.utils import formatdate
from typing import Any, NamedTuple

from headrace import Batch, Record, Reject, Template
from headrace.changes import BadRecord
from headrace.record import CREATED_AT, SOURCE_ID
from headrace.values import as_fields, convert, to_json
from headrace_mail.config import MailDestinationConfig
from headrace_mail.destination import mime
from headrace_mail.destination.addresses import is_address

_SHOWN = {"from": "From", "to": "To", "cc": "Cc", "replyTo": "Reply-To"}


class Letter(NamedTuple):
    fingerprint: str
    """The same whenever this record is sent."""
    sender: str
    recipients: list[str]
    data: bytes


class Mailbox(NamedTuple):
    address: str
    spelled: str


class Composer:
    def __init__(self, config: MailDestinationConfig, connector_id: str) -> None:
        self._config, self._connector_id = config, connector_id
        self._headers = {"subject": ("Subject", config.subject)} if config.subject else {}
        self._headers |= {f"headers.{name}": (name, own) for name, own in config.headers.items()}
        self._bodies: dict[str, tuple[str, Callable[[Record], bytes]]] = {}
        if config.text:
            self._bodies["text"] = "plain", config.text.escaping(_utf8)
        if config.html:
            escape = _escaped if config.escape_html else _utf8
            self._bodies["html"] = "html", config.html.escaping(escape)

    def compose(self, records: Batch) -> list[Letter]:
        """Raises Reject."""
        spelled = None if self._bodies else self._config.record_format.encode(records)
        date, letters, reasons = formatdate(usegmt=True), [], {}
        for index, record in enumerate(records):
            try:
                letters.append(self._letter(record, spelled[index] if spelled else b"", date))
            except BadRecord as error:
                reasons[index] = str(error)
        if reasons:
            raise Reject(reasons)
        return letters

    def _letter(self, record: Record, spelled: bytes, date: str) -> Letter:
        config = self._config
        boxes = {name: _of(name, self._mailboxes, name, record) for name in config.parties}
        if config.to_field:
            boxes["to"] += _each_of(record, config.to_field, _mailbox_of)
        recipients = [box.address for name in ("to", "cc", "bcc") for box in boxes[name]]
        if not (boxes["from"] and recipients):
            raise BadRecord(f'"{"to" if boxes["from"] else "from"}" gives no address')
        sender = boxes["from"][0].address

        headers = {
            header: ",\r\n ".join(box.spelled for box in boxes[name])
            for name, header in _SHOWN.items()
            if boxes[name]
        }
        for name, (header, template) in self._headers.items():
            if text := _of(name, _header, template, record):
                headers[header] = text
        bodies = [
            mime.text_part(subtype, _of(name, render, record))
            for name, (subtype, render) in self._bodies.items()
        ]
        parts = [mime.multipart("alternative", bodies) if bodies else _record_part(spelled)]
        if config.attachments_field:
            parts += _each_of(record, config.attachments_field, _file_part)

        fingerprint = self._fingerprint(record)
        given = set(map(str.lower, headers))
        usual = {"Date": date, "Message-ID": f"<{fingerprint}@{sender.partition('@')[2]}>"}
        headers |= {name: text for name, text in usual.items() if name.lower() not in given}
        head = "".join(f"{name}: {text}\r\n" for name, text in headers.items())
        data = f"{head}MIME-Version: 1.0\r\n".encode() + mime.multipart("mixed", parts)
        sender = config.server.envelope_sender or sender
        return Letter(fingerprint, sender, list(dict.fromkeys(recipients)), data)

    def _mailboxes(self, setting: str, record: Record) -> list[Mailbox]:
        """An address that comes out empty is left out."""
        return [
            _mailbox(_text(party.name, record) if party.name else "", address)
            for party in self._config.parties[setting]
            if (address := _text(party.address, record))
        ]

    def _fingerprint(self, record: Record) -> str:
        """A mailbox may drop a second message with one id, so all that differs goes into it."""
        origin = [self._connector_id, *map(record.metadata.get, (SOURCE_ID, CREATED_AT))]
        whole = [origin, record.position, record.operation, record.key, record.before, record.after]
        return hashlib.sha256(to_json(whole)).hexdigest()[:32]


def _of[T](setting: str, make: Callable[..., T], *arguments: Any) -> T:
    try:
        return make(*arguments)
    except ValueError as error:
        raise BadRecord(f'"{setting}": {error}') from None


def _each_of[T](record: Record, field: str, make: Callable[[Any], T]) -> list[T]:
    """For a field with a list, one item, or null."""
    fields = as_fields(record.before if record.after is None else record.after) or {}
    if field not in fields:
        raise BadRecord(f'field "{field}" is missing')
    items = fields[field]
    try:
        return list(map(make, items if isinstance(items, list) else filter(None, [items])))
    except ValueError as error:
        raise BadRecord(f'an item of the field "{field}" {error}') from None


def _text(template: Template, record: Record) -> str:
    return template.constant or template.render(record)


def _utf8(printed: bytes) -> bytes:
    return convert.to_str(printed).encode()


def _escaped(printed: bytes) -> bytes:
    return html.escape(convert.to_str(printed)).encode()


def _header(template: Template, record: Record) -> str:
    return mime.header_text(text) if (text := _text(template, record)) else ""


def _mailbox(name: str, address: str) -> Mailbox:
    if not is_address(address := address.strip(" ")):
        raise ValueError("is not one address in ASCII")
    return Mailbox(address, mime.mailbox(name, address))


def _mailbox_of(item: Any) -> Mailbox:
    fields = item if isinstance(item, dict) else {"address": item}
    return _mailbox(convert.to_str(fields.get("name") or ""), convert.to_str(fields.get("address")))


def _file_part(item: Any) -> bytes:
    if not isinstance(item, dict) or item.get("content") is None:
        raise ValueError('is not an object with "content"')
    name = convert.to_str(item.get("filename") or "")
    kind = convert.to_str(item.get("contentType") or "application/octet-stream")
    return mime.file_part(name, kind, convert.to_bytes(item["content"]))


def _record_part(spelled: bytes) -> bytes:
    try:
        spelled.decode()
    except UnicodeDecodeError:
        return mime.file_part("record", "application/octet-stream", spelled)
    return mime.text_part("plain", spelled)
