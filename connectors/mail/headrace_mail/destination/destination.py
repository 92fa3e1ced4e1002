"""The destination: one message for each record, in order."""

import time
from dataclasses import dataclass, field

from headrace import Batch, Destination, Fatal, Reject, Retry
from headrace_mail.config import MailDestinationConfig
from headrace_mail.connection import Access
from headrace_mail.destination.letters import Composer, Letter
from headrace_mail.destination.session import TOO_LARGE, Reply, Session, Undeliverable

# Servers hang up on a connection that is not used.
_IDLE_SECONDS = 20.0


@dataclass
class Progress:
    """Who has had their answer for one message. It outlasts an outage, so nobody gets it twice."""

    fingerprint: str
    served: set[str] = field(default_factory=set)
    refused: dict[str, Reply] = field(default_factory=dict)

    def pending(self, letter: Letter) -> list[str]:
        return [to for to in letter.recipients if to not in self.served and to not in self.refused]


class MailDestination(Destination[MailDestinationConfig]):
    _progress: Progress | None = None

    def configure(self, config: MailDestinationConfig) -> None:
        self._composer = Composer(config, self.context.connector_id)
        self._access = Access(config)
        self._session = Session(config, self._access)

    def open(self) -> None:
        self._used_at = time.monotonic()
        try:
            self._session.open()
        except OSError as error:
            raise self._access.failure(error) from None

    def write(self, records: Batch) -> None:
        for index, letter in enumerate(self._composer.compose(records)):
            try:
                reason = self._deliver(letter)
            except OSError as error:
                raise self._access.failure(error, index) from None
            except Retry as outage:
                outage.written = index
                raise
            if reason:
                raise Reject({index: reason}, written=index + 1)

    def tick(self) -> None:
        if time.monotonic() > self._used_at + _IDLE_SECONDS:
            self._session.close()

    def teardown(self) -> None:
        self._session.close()

    def _deliver(self, letter: Letter) -> str:
        """Returns why the record is rejected, if it is."""
        progress = self._progress
        if not progress or progress.fingerprint != letter.fingerprint:
            progress = self._progress = Progress(letter.fingerprint)
        reasons = []
        try:
            while progress.pending(letter) and self._may_go_on(progress):
                self._transact(letter, progress)
        except Undeliverable as refusal:
            reasons.append(str(refusal))
        self._progress, self._used_at = None, time.monotonic()
        reasons += [f"the recipient {to} is refused: {why}" for to, why in progress.refused.items()]
        blameless = sum(reply.code != TOO_LARGE for reply in progress.refused.values())
        if blameless == len(letter.recipients) and self.config.has_fixed_recipients:
            raise Fatal(f"{self._access.name} takes mail for none of the recipients: {reasons[0]}")
        if reasons:
            sent = f"{len(progress.served)} of {len(letter.recipients)}"
            reasons.append(f"the message went to {sent} recipients")
        return "; ".join(reasons)

    def _may_go_on(self, progress: Progress) -> bool:
        return self.config.server.sends_partly or not progress.refused

    def _transact(self, letter: Letter, progress: Progress) -> None:
        """Serves those whom the server takes now. A server takes only so many at once."""
        session = self._session
        if not session.is_open:
            session.open()
        session.begin(letter.sender, len(letter.data))
        replies = {}
        for to in progress.pending(letter):
            replies[to] = reply = session.address(to)
            if reply.refuses_recipient:  # noted at once, since servers hang up after many
                progress.refused[to] = reply
        taken = [to for to, reply in replies.items() if reply.is_ok]
        if taken and self._may_go_on(progress):
            session.send(letter.data)
            progress.served.update(taken)
            return
        if self._may_go_on(progress) and (waiting := progress.pending(letter)):
            raise Retry(f"{self._access.name} puts a recipient off: {replies[waiting[0]]}")
        session.reset()
