"""The source: the messages of one folder, in the order of their UIDs."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from headrace import Batch, Fatal, Operation, Record, Rows
from headrace.cdc import ChangeSource, Event, HistoryGone, Quiet, Start
from headrace.record import COLLECTION
from headrace_mail.config import MailSourceConfig
from headrace_mail.connection import Access
from headrace_mail.source.folder import WINDOW, Folder, Stored
from headrace_mail.source.parsing import parse_within
from headrace_mail.source.patience import Patience
from headrace_mail.source.session import Session

_BATCH_BYTES = 2**21
# Fewer would make a distant server's round trips count.
_FEWEST = 50
_EXCERPT_BYTES = 2**16
_BESIDE_THE_FIELDS = 2048
_POLL_SECONDS = 1.0
_TIMEOUTS_OF_PATIENCE = 10


class Mark(NamedTuple):
    validity: int
    uid: int
    """The last one that was delivered."""
    finished: int
    """`onAck` has been applied up to this UID, or is not meant for what precedes it."""
    largest: int
    """Of the messages between the two, those with more bytes were set aside."""

    @classmethod
    def of(cls, token: bytes) -> Self:
        try:
            return cls(*map(int, token.split(b":")))
        except TypeError, ValueError:
            raise Fatal("the stored position is not that of a mail folder") from None

    @property
    def token(self) -> bytes:
        return b"%d:%d:%d:%d" % self


class MailSource(ChangeSource[MailSourceConfig]):
    _folder: Folder
    _finished: int | None = None
    """As in a mark. None until the stream has begun."""

    def configure(self, config: MailSourceConfig) -> None:
        self._access = Access(config)
        self._patience = Patience(_TIMEOUTS_OF_PATIENCE * config.server.timeout_ms / 1000)
        self._metadata = {COLLECTION: config.folder}
        # A record holds a message twice: raw, and parsed.
        self._largest = config.max_record_bytes // 2
        self._room = config.max_record_bytes - _BESIDE_THE_FIELDS

    def connect(self) -> str:
        config = self.config
        self._session, self._finished = Session(config, self._access), None
        with self._patience.watching():
            self._session.open()
            self._folder = Folder(config, self._session)
        return "\n".join([config.server.host.lower(), config.server.user, config.folder])

    def disconnect(self) -> None:
        self._session.close()

    def begin(self, start: Start) -> bytes:
        config = self.config
        skips = start == "NEWEST" and (config.resume_reset or not config.read_existing)
        with self._patience.watching():
            uid = self._folder.highest_uid() if skips else 0
        return Mark(self._folder.validity, uid, uid, self._largest).token

    def stream(self, token: bytes) -> Iterator[Event]:
        with self._patience.watching():
            for event in self._events(token):
                if isinstance(event, Quiet) or event:
                    self._patience.renew()
                yield event

    def confirm(self, token: bytes) -> None:
        with self._patience.watching():
            self._finish(token)

    def _events(self, token: bytes) -> Iterator[Batch | Quiet]:
        validity, uid, finished, _ = Mark.of(token)
        if validity != self._folder.validity:
            raise HistoryGone(
                f'the folder "{self.config.folder}" was recreated or numbered anew: its '
                f"UIDVALIDITY was {validity} and is {self._folder.validity}"
            )
        if not self._folder.has_given(uid):
            raise HistoryGone(
                f'the folder "{self.config.folder}" has gone back to before the UID {uid}, '
                "as after a restore from a backup"
            )
        self._finished = finished
        self._finish(token)  # a crash can come between the stored position and its ack
        while True:
            highest = self._folder.highest_uid()
            while uid < highest:
                last = min(uid + WINDOW, highest)
                yield from self._batches(self._folder.sizes(uid + 1, last))
                uid = last
                yield Batch.of([])
            yield from self._wait(uid)

    def _finish(self, token: bytes) -> None:
        validity, uid, _, largest = Mark.of(token)
        if self.config.on_ack == "keep" or validity != self._folder.validity:
            return
        while self._finished is not None and self._finished < uid:
            last = min(self._finished + WINDOW, uid)
            sizes = self._folder.sizes(self._finished + 1, last)
            # One that was too large has not been delivered whole, so it must stay.
            self._folder.finish([each for each, size in sizes.items() if size <= largest])
            self._finished = last

    def _wait(self, uid: int) -> Iterator[Quiet]:
        """Ends when there may be new messages."""
        session, config = self._session, self.config
        idles = config.idle and session.capabilities & {"IDLE", "IMAP4REV2"}
        poll_at = time.monotonic() + (_POLL_SECONDS if config.poll_ms is None else 0)
        while not session.has_news:
            yield Quiet(self._token(uid))
            if idles:
                session.idle(self.timeout)
            else:
                time.sleep(max(0, min(self.timeout, poll_at - time.monotonic())))
                session.has_news |= time.monotonic() >= poll_at

    def _batches(self, sizes: dict[int, int]) -> Iterator[Batch]:
        uids: list[int] = []
        total = 0
        for uid, size in sizes.items():
            is_full = total + size > min(_BATCH_BYTES, self._largest)
            if uids and (is_full or len(uids) >= max(self.limit, _FEWEST)):
                yield self._records(self._folder.fetch(uids))
                uids, total = [], 0
            if size > self._largest:
                yield self._too_large(uid, size)
            else:
                uids.append(uid)
                total += size
        if uids:
            yield self._records(self._folder.fetch(uids))

    def _records(self, messages: Sequence[Stored]) -> Batch:
        if not messages:
            return Batch.of([])
        uids, raws, flags, received = map(list, zip(*messages, strict=True))
        keys = Rows(
            {
                "folder": [self.config.folder] * len(uids),
                "uidValidity": [self._folder.validity] * len(uids),
                "uid": uids,
            }
        )
        parsed = Rows.of([parse_within(raw, self._room) for raw in raws]).columns
        afters = Rows({**keys.columns, "receivedAt": received, "flags": flags, **parsed})
        tokens = list(map(self._token, uids))
        return Batch.uniform(tokens, Operation.CREATE, self._metadata, keys, afters)

    def _too_large(self, uid: int, size: int) -> Batch:
        reason = (
            f'the message {uid} has {size:,} bytes, which is over half of "sdk.record.maxBytes"'
        )
        beginnings = self._folder.fetch([uid], min(_EXCERPT_BYTES, self._largest // 2))
        token = self._token(uid)
        return Batch.of(
            [
                Record.unreadable(token, message.raw, reason, self._metadata)
                for message in beginnings
            ]
        )

    def _token(self, uid: int) -> bytes:
        finished = uid if self.config.on_ack == "keep" else self._finished
        assert finished is not None
        return Mark(self._folder.validity, uid, finished, self._largest).token
