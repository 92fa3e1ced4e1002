"""The source: hands out what is fetched, and lets the group's offsets follow the acks."""

import contextlib
import logging
from collections.abc import Iterator, Sequence

from headrace import Fatal, Record, Retry, Source
from headrace.cdc.screen import Screen
from headrace_rocketmq.client import Client, reserved_properties, start_java, translating
from headrace_rocketmq.config import RocketSourceConfig
from headrace_rocketmq.decoding import Decoder
from headrace_rocketmq.fetcher import Fetcher
from headrace_rocketmq.group import Group
from headrace_rocketmq.ledger import Ledger, start_note
from headrace_rocketmq.member import Member
from headrace_rocketmq.names import member_name

log = logging.getLogger(__name__)


class RocketSource(Source[RocketSourceConfig]):
    _client: Client | None = None
    _member: Member | None = None

    def configure(self, config: RocketSourceConfig) -> None:
        self._screen = Screen(config)

    def on_created(self) -> None:
        start_note(self.context.state_dir).delete()

    def open(self, position: bytes | None) -> None:
        config, folder = self.config, self.context.state_dir
        self._ledger = ledger = Ledger(config, position, folder)
        self._failure: Exception | None = None
        self._checkpoint = position
        with self._working():
            start_java(config, self.context)
            name = member_name(folder, config)
            self._client = client = Client(config, name, config.callback_threads)
            self._decoder = Decoder(config, reserved_properties())
            group = Group(client, config)
            self._fetcher = Fetcher(client, group, ledger, config, self._on_gap)
            self._member = Member(group, ledger, config)
            self._member.join()
        self._checkpoint_if_moved()

    def read(self, limit: int, timeout: float) -> Sequence[Record]:
        assert self._member
        records: Sequence[Record] = []
        with self._working():
            self._member.keep_up()
            self._fetcher.follow(self._member.reading)
            runs = self._fetcher.fetch(limit, timeout)
        if any(run.offsets for run in runs.values()):
            batch = self._decoder.decode(runs, self._ledger.place(self._ledger.handed))
            records, self._failure = self._screen.apply(batch)
        # Before a failure, only the records' own positions say how far they go.
        offsets = {} if self._failure else {queue: run.next for queue, run in runs.items()}
        self._ledger.hand_out(len(records), offsets)
        return records

    def ack(self, positions: Sequence[bytes]) -> None:
        self._ledger.acknowledge(positions)

    def tick(self) -> None:
        assert self._member
        ledger, seconds = self._ledger, self.config.process_ms / 1000
        with self._working():
            ledger.catch_up()
            self._member.keep_up()
        if seconds and self._member.reading and ledger.is_overdue(seconds):
            log.warning("no ack for %g s, so the unacked messages are read again", seconds)
            ledger.replay(self._member.reading)
        self._checkpoint_if_moved()

    def teardown(self) -> None:
        client, member, self._client, self._member = self._client, self._member, None, None
        if client:
            client.hurry()
            # The position has what a failed commit would have said.
            with contextlib.closing(client), contextlib.suppress(Retry, Fatal), translating():
                if member:
                    member.leave()
        self._screen.report()

    def _checkpoint_if_moved(self) -> None:
        """Stores how far a tag filter has passed over messages, before those age out."""
        position = self._ledger.place(self._ledger.handed).position
        if position != self._checkpoint and not self._ledger.unacked:
            self._checkpoint = position
            self.outlet.checkpoint(position)

    def _on_gap(self, what: str) -> None:
        if (action := self.config.on_resume_fail) == "FATAL":
            advice = 'to go on with the oldest message there is, set "onResumeFail" to SKIP'
            raise Fatal(f"the source cannot resume: {what}; {advice}")
        self._screen.skip(action, "gaps", f"going on, with a gap: {what}")

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        """After a failure, nothing goes on until the next `open`."""
        if self._failure:
            raise self._failure
        try:
            with translating():
                yield
        except Exception as error:
            self._failure = error
            raise
