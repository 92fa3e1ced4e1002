"""Text, addresses and dates out of headers, whatever state they are in."""

import binascii
import contextlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from email.utils import getaddresses, parsedate_to_datetime
from itertools import groupby

from headrace.record import Fields

_WORD = r"=\?([^?\s*]{1,40})(?:\*[^?\s]{0,40})?\?([bBqQ])\?([ ->@-~]*)\?="
_ONE_WORD = re.compile(_WORD)
_WORDS = re.compile(rf"{_WORD}(?:\s*{_WORD})*")
_FOLD = re.compile(r"[\r\n]+")
_USUAL_ADDRESS = re.compile(r"(?:([\w ]*)<([\w.+-]+@[\w.-]+)>|([\w.+-]+@[\w.-]+))")
# Mailers write the name of the smaller character set, and use the larger.
_SUPERSETS = {
    "iso-8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "ks_c_5601-1987": "cp949",
    "euc-kr": "cp949",
    "iso-8859-8-i": "iso-8859-8",
    "windows-874": "cp874",
}
_PYTHONS_OWN = re.compile(r"puny|idna|escape|undefined")


def decoded(data: bytes, charset: str | None) -> tuple[str, bool]:
    """The text, and whether it is certain: in its own character set, or else in UTF-8."""
    charset = (charset or "utf-8").lower()
    names = [] if _PYTHONS_OWN.search(charset) else [_SUPERSETS.get(charset, charset), charset]
    for name in [*names, "utf-8"]:
        with contextlib.suppress(LookupError, ValueError):
            text = data.decode(name)
            text.encode()  # UTF-7 can spell half a character
            return text, True
    with contextlib.suppress(LookupError, ValueError):
        if names and charset not in ("us-ascii", "ascii"):
            return data.decode(names[0], "replace").encode(errors="replace").decode(), False
    return data.decode("cp1252", "replace"), False


def unfolded(value: str) -> str:
    """A header as the parser keeps it, on one line and with its 8-bit bytes decoded."""
    if not value.isascii():
        text, is_certain = decoded(data := value.encode("utf-8", "surrogateescape"), None)
        value = text if is_certain else data.decode("cp1252", "replace")
    return _FOLD.sub("", value).strip()


def readable(value: str) -> str:
    """With its encoded words decoded."""
    return _WORDS.sub(_decode_words, value) if "=?" in value else value


def addresses(values: Iterable[str]) -> list[Fields]:
    """Names are decoded last, so that a comma in one divides nothing."""
    pairs: list[tuple[str, str]] = []
    for value in values:
        if usual := _USUAL_ADDRESS.fullmatch(value):
            pairs.append((" ".join((usual[1] or "").split()), usual[2] or usual[3]))
        else:
            with contextlib.suppress(RecursionError):
                pairs += getaddresses([value], strict=False)  # or one slip would lose them all
    return [{"name": readable(name), "address": address} for name, address in pairs if address]


def moment(text: str) -> datetime | None:
    """In UTC, which is also what a time without a zone is taken to be in."""
    try:
        found = parsedate_to_datetime(text)
        return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
    except ValueError, OverflowError, IndexError:
        return None


def _decode_words(run: re.Match[str]) -> str:
    """A character can be split between two words."""
    texts = []
    for charset, words in groupby(_ONE_WORD.findall(run[0]), lambda word: word[0].lower()):
        try:
            data = b"".join(
                binascii.a2b_base64(text + "==") if form in "bB" else binascii.a2b_qp(text, True)
                for _, form, text in words
            )
        except ValueError:
            return run[0]
        texts.append(decoded(data, charset)[0])
    return "".join(texts)
