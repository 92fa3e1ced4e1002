"""Spells headers and parts. No text that goes in can end a header or a part.

The standard library's message classes would take most of the connector's time.
"""

import base64
import binascii
import re
import secrets
from collections.abc import Sequence
from email.charset import BASE64, Charset
from itertools import repeat
from urllib.parse import quote

_CONTROL = re.compile(r"[\x00-\x08\n-\x1f\x7f]")
_PLAIN = re.compile(r"[!-~]+(?: +[!-~]+)*")
_PLAIN_NAME = re.compile(r"[ !#-\[\]-~]{1,60}")
_MEDIA_TYPE = re.compile(r"[\w!#$&^.+-]{1,127}/[\w!#$&^.+-]{1,127}", re.ASCII)
_LONGEST_LINE = 900
_UTF8 = Charset("utf-8")
_UTF8.header_encoding = BASE64


def header_text(text: str) -> str:
    """Raises ValueError."""
    _refuse_controls(text)
    if "=?" in text or not _PLAIN.fullmatch(text):
        return _encoded(text)
    if len(text) <= _LONGEST_LINE:
        return text
    words = text.split(" ")
    is_foldable = all(0 < len(word) <= _LONGEST_LINE for word in words)
    return "\r\n ".join(words) if is_foldable else _encoded(text)


def mailbox(name: str, address: str) -> str:
    """For an address that has been checked. Raises ValueError."""
    if not name:
        return address
    _refuse_controls(name)
    is_plain = _PLAIN_NAME.fullmatch(name) and "=?" not in name
    return f'"{name}" <{address}>' if is_plain else f"{_encoded(name)}\r\n <{address}>"


def text_part(subtype: str, text: bytes) -> bytes:
    lines = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    body = binascii.b2a_qp(lines).replace(b"\n", b"\r\n")
    head = f"Content-Type: text/{subtype}; charset=utf-8\r\n"
    return head.encode() + b"Content-Transfer-Encoding: quoted-printable\r\n\r\n" + body


def file_part(filename: str, media_type: str, content: bytes) -> bytes:
    """Raises ValueError."""
    if not _MEDIA_TYPE.fullmatch(media_type):
        raise ValueError("has a contentType that is not like text/csv")
    if media_type.lower().startswith(("message/", "multipart/")):  # which must not be in base64
        media_type = "application/octet-stream"
    head = (
        f"Content-Type: {media_type}\r\nContent-Transfer-Encoding: base64\r\n"
        f"Content-Disposition: attachment{_filename(filename)}\r\n\r\n"
    )
    return head.encode() + base64.encodebytes(content).replace(b"\n", b"\r\n")


def multipart(subtype: str, parts: Sequence[bytes]) -> bytes:
    """One part stays as it is."""
    if len(parts) == 1:
        return parts[0]
    boundary = f"=_{secrets.token_hex(12)}"  # neither encoding can spell its beginning
    head = f'Content-Type: multipart/{subtype}; boundary="{boundary}"\r\n'.encode()
    line = f"\r\n--{boundary}".encode()
    return b"".join([head, *(line + b"\r\n" + part for part in parts), line, b"--\r\n"])


def _filename(name: str) -> str:
    _refuse_controls(name)
    if not name:
        return ""
    if _PLAIN_NAME.fullmatch(name) and "=?" not in name:
        return f';\r\n filename="{name}"'
    pieces = [quote(name[start : start + 60], safe="") for start in range(0, len(name), 60)]
    pieces[0] = "utf-8''" + pieces[0]
    return "".join(f";\r\n filename*{number}*={piece}" for number, piece in enumerate(pieces))


def _encoded(text: str) -> str:
    return "\r\n ".join(filter(None, _UTF8.header_encode_lines(text, repeat(64))))


def _refuse_controls(text: str) -> None:
    if _CONTROL.search(text):
        raise ValueError("holds a line break or another control character")
