"""The source, on the shared policy for change capture."""

import bisect
import contextlib
from collections.abc import Iterator, Sequence
from itertools import chain

from headrace import Batch, Fatal
from headrace.cdc import ChangeSource, Event, HistoryGone, Quiet, Start
from headrace_etcd.config import EtcdSourceConfig
from headrace_etcd.failures import Compacted, FutureRevision, TooLarge
from headrace_etcd.server import Server, connect
from headrace_etcd.source.columns import revision_of
from headrace_etcd.source.records import Records, last_whole_revision, token_after
from headrace_etcd.source.snapshot import Pages
from headrace_etcd.source.watch import Watch


class EtcdSource(ChangeSource[EtcdSourceConfig]):
    _server: Server | None = None

    def connect(self) -> str:
        self._records = Records(self.config)
        self._needs_fragments = False
        self._server = connect(self.config)
        return f"etcd {self._server.cluster_id:x} {self.config.namespace}"

    def disconnect(self) -> None:
        if self._server:
            self._server.close()
            self._server = None

    def begin(self, start: Start) -> bytes:
        assert self._server
        revision = self._server.header().revision
        if start == "OLDEST":
            revision = bisect.bisect(range(revision), False, lo=1, key=self._has_revision)
        return token_after(revision)

    def snapshot(self, collection: str, cursor: bytes | None, token: bytes) -> Iterator[Batch]:
        assert self._server
        revision = last_whole_revision(token)
        pages = Pages(self._server, revision, self.config.page_keys)
        with _reading(f"revision {revision}, at which the snapshot is taken,"):
            for page in pages.after(cursor, self.timeout):
                if not page:
                    yield Batch.of([])
                for start, stop in self._spans(0, len(page)):
                    yield self._records.of_keys(page[start:stop])

    def stream(self, token: bytes) -> Iterator[Event]:
        """The watch begins at the last revision that was delivered, not at the next.

        That way the server refuses it if it has compacted up to the next, which takes away that
        revision's before-images and, before 3.4.34 and 3.5.16, its deletes.
        """
        assert self._server
        revision = last_whole_revision(token)
        with _reading("the revision of the position"):
            self._server.header(revision)  # a watch would wait in silence for a future revision
            watch = Watch.open(self._server, revision, self._needs_fragments)
            with contextlib.closing(watch):
                try:
                    yield from self._follow(watch, revision)
                except TooLarge:
                    if self._needs_fragments:
                        raise
                    # A last resort: the server takes quadratic time to cut a response up.
                    self._needs_fragments = True

    def _follow(self, watch: Watch, revision: int) -> Iterator[Event]:
        held: Sequence[bytes] = ()
        is_cut = False
        progress = latest = revision
        while True:
            parts = [held] if held else []
            for response in watch.take(self.timeout):
                if response.events:
                    parts.append(response.events)
                    is_cut = response.fragment
                else:
                    progress = response.header.revision
            # A backlog comes in huge responses, which are best copied a batch at a time.
            events = parts[0] if len(parts) == 1 else list(chain.from_iterable(parts))
            first = bisect.bisect(events, revision, key=revision_of) if latest == revision else 0
            # After a fragment, only the next event tells whether the last ends its revision.
            end = max(first, len(events) - is_cut)
            latest = revision_of(events[-1]) if events else latest
            for start, stop in self._spans(first, end):
                following = revision_of(events[stop]) if stop < len(events) else 0
                yield self._records.of_events(events[start:stop], following)
            held = events[end:]
            if first == end:
                yield Quiet(token_after(progress) if progress > latest else None)

    def _spans(self, first: int, end: int) -> Iterator[tuple[int, int]]:
        stop = first
        while stop < end:
            start, stop = stop, min(end, stop + self.limit)
            yield start, stop

    def _has_revision(self, revision: int) -> bool:
        assert self._server
        try:
            self._server.header(revision)
        except Compacted:
            return False
        return True


@contextlib.contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except Compacted:
        raise HistoryGone(f"{what} has been compacted") from None
    except FutureRevision:
        raise HistoryGone(f"{what} is ahead of the cluster, as it is after a restore") from None
    except TooLarge as error:
        raise Fatal(f'a reply from etcd is too large ({error}); raise "maxReplyBytes"') from None
