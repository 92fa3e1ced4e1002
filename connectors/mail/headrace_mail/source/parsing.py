"""The fields of a message. Whatever cannot be understood is still in its raw bytes."""

import io
from collections import defaultdict
from collections.abc import Iterator
from email.generator import BytesGenerator
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32
from typing import Any, cast

import msgspec

from headrace.record import Fields
from headrace_mail.source.headers import addresses, decoded, moment, readable, unfolded

_ADDRESSES = {"from": "from", "to": "to", "cc": "cc", "bcc": "bcc", "replyTo": "reply-to"}
# The standard library takes quadratic time over the parameters of a header.
_LONGEST_HEADER = 8192
# Not even a message of empty parts or one-letter addresses grows so many times over.
_MOST_GROWTH = 64


class _Lenient(Compat32):
    """The older policy, which is several times as fast, with headers that are always text."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return unfolded(value[:_LONGEST_HEADER])


_PARSER = BytesParser(policy=_Lenient())
_AS_IT_WAS = Compat32(linesep="\r\n", max_line_length=None, mangle_from_=False)


def parse(raw: bytes) -> Fields:
    """Always the same fields."""
    try:
        message = _PARSER.parsebytes(raw)
        return _envelope(message) | _content(message) | {"raw": raw}
    except Exception as error:  # the parser is lenient, but not proof against every input
        message = _PARSER.parsebytes(raw, headersonly=True)
        nothing: Fields = {"text": None, "html": None, "attachments": []}
        return _envelope(message) | nothing | {"defects": [type(error).__name__], "raw": raw}


def parse_within(raw: bytes, most_bytes: int) -> Fields:
    """Only the raw bytes if the fields would take more, since no sender may stop the source."""
    fields = parse(raw)
    if len(raw) * _MOST_GROWTH > most_bytes and len(msgspec.msgpack.encode(fields)) > most_bytes:
        return parse(b"") | {"text": None, "defects": ["TooLargeToParse"], "raw": raw}
    return fields


def _envelope(message: Message) -> Fields:
    headers, by_name = [], defaultdict(list)
    for name, folded in message.raw_items():
        by_name[name.lower()].append(value := unfolded(folded))
        headers.append({"name": name, "value": readable(value)})
    first = {name: values[0] for name, values in by_name.items()}
    return {
        "messageId": first.get("message-id"),
        "date": moment(first["date"]) if "date" in first else None,
        **{field: addresses(by_name[name]) for field, name in _ADDRESSES.items()},
        "subject": readable(first["subject"]) if "subject" in first else None,
        "headers": headers,
    }


def _content(message: Message) -> Fields:
    texts: dict[str, list[str]] = {"text/plain": [], "text/html": []}
    attachments, defects = [], []
    for part in _parts(message):
        kind = part.get_content_type()
        if not (kind.startswith("multipart/") and part.is_multipart()):
            content, filename = _bytes_of(part), _filename(part)
            disposition = part.get_content_disposition()
            # A multipart whose boundary is missing is shown as text, as mail programs do.
            shown = texts["text/plain"] if kind.startswith("multipart/") else texts.get(kind)
            if shown is not None and filename is None and disposition != "attachment":
                text, is_certain = decoded(content, part.get_content_charset())
                shown.append(text)
                defects += [] if is_certain else ["CharsetError"]
            else:
                attachments.append(
                    {
                        "filename": filename,
                        "contentType": kind,
                        "contentId": part.get("content-id"),
                        "inline": disposition == "inline",
                        "content": content,
                    }
                )
        defects += [type(defect).__name__ for defect in part.defects]
    plain, html = ("\r\n".join(pieces) if pieces else None for pieces in texts.values())
    return {"text": plain, "html": html, "attachments": attachments, "defects": sorted({*defects})}


def _parts(message: Message) -> Iterator[Message]:
    """A message within a message is one part."""
    yield message
    if message.is_multipart() and message.get_content_maintype() == "multipart":
        for part in cast(list[Message], message.get_payload()):
            yield from _parts(part)


def _bytes_of(part: Message) -> bytes:
    if not part.is_multipart():
        return cast(bytes, part.get_payload(decode=True) or b"")
    output = io.BytesIO()
    for inner in cast(list[Message], part.get_payload()):
        BytesGenerator(output, policy=_AS_IT_WAS).flatten(inner)
    return output.getvalue()


def _filename(part: Message) -> str | None:
    name: Any = part.get_param("filename", header="content-disposition") or part.get_param("name")
    if isinstance(name, tuple):  # RFC 2231, with each byte as a character
        charset, _, text = name
        return (
            decoded(text.encode("latin-1"), charset)[0] if max(text, default="") <= "\xff" else text
        )
    return readable(name) if name else None
