"""The folder that is read, in terms of UIDs."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from headrace import Fatal
from headrace_mail.config import MailSourceConfig
from headrace_mail.source.headers import moment
from headrace_mail.source.patience import Doubt
from headrace_mail.source.session import No, Session, quoted

WINDOW = 5000
"""The most UIDs that one command looks at."""

_NEEDS = {"move": "MOVE", "delete": "UIDPLUS"}
# Some servers refuse a line of over 8,000 bytes.
_UIDS_IN_A_LINE = 600
_UID = re.compile(rb"[( ]UID (\d+)", re.IGNORECASE)
_SIZE = re.compile(rb"RFC822\.SIZE (\d+)", re.IGNORECASE)
_FLAGS = re.compile(rb"FLAGS \(([^)]*)\)", re.IGNORECASE)
_RECEIVED = re.compile(rb'INTERNALDATE "([^"]*)"', re.IGNORECASE)
_FORBIDDEN = re.compile(r"\[(NOPERM|CANNOT)\]", re.IGNORECASE)


class Stored(NamedTuple):
    uid: int
    raw: bytes
    flags: list[str]
    received_at: datetime | None


class Folder:
    def __init__(self, config: MailSourceConfig, session: Session) -> None:
        self._config, self._session = config, session
        needed = _NEEDS.get(config.on_ack)
        if needed and not session.capabilities & {needed, "IMAP4REV2"}:
            raise Fatal(f'the IMAP server lacks {needed}, so "onAck" cannot be {config.on_ack}')
        name = config.move_to
        try:
            if name:
                session.command("status", quoted(name), "(UIDVALIDITY)")
            name = config.folder
            self.validity, self._next_uid = session.select(name, readonly=config.on_ack == "keep")
        except No as refusal:
            raise Fatal(f'the folder "{name}" cannot be used: {refusal}') from None

    def has_given(self, uid: int) -> bool:
        """Whether a message has had this UID or a higher one, as far as the server tells."""
        return self._next_uid is None or uid < self._next_uid or uid <= self.highest_uid()

    def highest_uid(self) -> int:
        """Of the messages that are there now, or 0."""
        self._ask("noop")
        self._session.has_news = False
        found = b" ".join(self._ask("uid", "SEARCH", "UID", "*")).split()
        return max(map(int, filter(bytes.isdigit, found)), default=0)

    def sizes(self, first: int, last: int) -> dict[int, int]:
        """By UID, rising."""
        lines = self._ask("uid", "FETCH", f"{first}:{last}", "(RFC822.SIZE)")
        sizes: dict[int, int | None] = {}
        for line in lines:  # one may only tell of a flag that has changed
            if (uid := _uid(line)) and first <= uid <= last:
                sizes[uid] = int(size[1]) if (size := _SIZE.search(line)) else sizes.get(uid)
        known = {uid: size for uid, size in sorted(sizes.items()) if size is not None}
        if len(known) < len(sizes):
            raise Doubt("the IMAP server has named a message without its size")
        return known

    def fetch(self, uids: Sequence[int], most_bytes: int | None = None) -> list[Stored]:
        """Those of these neighbouring messages that still exist. No flag changes."""
        body = "BODY.PEEK[]" if most_bytes is None else f"BODY.PEEK[]<0.{most_bytes}>"
        parts = self._ask("uid", "FETCH", f"{uids[0]}:{uids[-1]}", f"(FLAGS INTERNALDATE {body})")
        # An answer is cut in two by its literal, and its items may be on either side.
        found = [
            _stored(part[0] + rest, part[1])
            for part, rest in pairwise(parts)
            if isinstance(part, tuple) and isinstance(rest, bytes)
        ]
        messages = {message.uid: message for message in found if message}
        if doubtful := [uid for uid in uids if uid not in messages or not messages[uid].raw]:
            self._settle_doubts(doubtful, messages)
        return [messages[uid] for uid in uids if uid in messages]

    def finish(self, uids: Sequence[int]) -> None:
        """Does what `onAck` says. Doing it twice does no harm."""
        action, command = self._config.on_ack, self._session.command
        for start in range(0, len(uids), _UIDS_IN_A_LINE):
            some = ",".join(map(str, uids[start : start + _UIDS_IN_A_LINE]))
            try:
                if action == "move":
                    command("uid", "MOVE", some, quoted(self._config.move_to))
                else:
                    flag = r"(\Seen)" if action == "seen" else r"(\Deleted)"
                    command("uid", "STORE", some, "+FLAGS.SILENT", flag)
                if action == "delete":
                    command("uid", "EXPUNGE", some)
            except No as refusal:
                raise _refused('what "onAck" asks', refusal) from None

    def _settle_doubts(self, uids: list[int], messages: dict[int, Stored]) -> None:
        """A message that was expunged meanwhile is left out of an answer, or comes empty."""
        self._ask("noop")
        sizes = self.sizes(uids[0], uids[-1])
        for uid in uids:
            if uid not in sizes:
                messages.pop(uid, None)
            elif sizes[uid]:
                raise Doubt(f"the IMAP server has the message {uid}, but did not send it")
            else:
                messages.setdefault(uid, Stored(uid, b"", [], None))

    def _ask(self, name: str, *arguments: str) -> list[Any]:
        try:
            return self._session.command(name, *arguments)
        except No as refusal:  # as for a message that another client has just expunged
            raise _refused("to show messages", refusal) from None


def _refused(what: str, refusal: No) -> Exception:
    kind = Fatal if _FORBIDDEN.search(str(refusal)) else Doubt
    return kind(f"the IMAP server refuses {what}: {refusal}")


def _stored(items: bytes, raw: bytes) -> Stored | None:
    flags, received = _FLAGS.search(items), _RECEIVED.search(items)
    if not (uid := _uid(items)):
        return None
    names = flags[1].decode(errors="replace").split() if flags else []
    lasting = [name for name in names if name != r"\Recent"]
    return Stored(uid, raw, lasting, moment(received[1].decode()) if received else None)


def _uid(items: bytes) -> int | None:
    """A keyword among the flags could be spelled UID."""
    return int(found[1]) if (found := _UID.search(_FLAGS.sub(b"", items))) else None
