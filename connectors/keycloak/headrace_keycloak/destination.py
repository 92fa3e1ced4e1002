"""The destination: several users at once, and each one's changes in order."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from headrace import Batch, Destination, Reject, Retry
from headrace.changes import BadRecord, with_fields
from headrace.http.tokens import TokenSource
from headrace_keycloak.admin import Admin, Conflict
from headrace_keycloak.config import KeycloakConfig
from headrace_keycloak.newcomers import Newcomers
from headrace_keycloak.replays import Replays, mark_of
from headrace_keycloak.rules import Rules
from headrace_keycloak.users import Found, Users
from headrace_keycloak.wishes import Wish, wish_of

log = logging.getLogger("headrace")


class KeycloakDestination(Destination[KeycloakConfig]):
    _admin: Admin | None = None

    def configure(self, config: KeycloakConfig) -> None:
        self._tokens = TokenSource(config.grant, config)

    def open(self) -> None:
        self._pool = ThreadPoolExecutor(self.config.concurrency)
        self._admin = admin = Admin(self.config, self._tokens)
        self._replays = Replays(self.context.state_dir, admin.realm)
        self._newcomers = Newcomers(self.context.state_dir, admin.realm)
        admin.get("/users", max="1")  # so that a right that is missing shows at once
        self._users = Users(admin, self.config.roles, self._newcomers)

    def write(self, records: Batch) -> None:
        wishes = self._wishes(records)
        for start, end in _waves(wishes):
            try:
                faults = self._write_wave(wishes[start:end])
            except Retry as outage:
                outage.written = start
                raise
            if reasons := {index: str(why) for index, why in enumerate(faults, start) if why}:
                raise Reject(reasons, written=end)

    def teardown(self) -> None:
        """It waits for the requests that are under way, which must not land after a retry's."""
        self._pool.shutdown(cancel_futures=True)
        if self._admin:
            self._admin.close()
            self._replays.close()

    def _wishes(self, records: Batch) -> list[Wish]:
        assert self._admin
        rules, wishes, reasons = Rules(self._admin), [], {}
        for index, record in enumerate(with_fields(records)):
            try:
                wishes.append(wish_of(record, self.config, rules))
            except BadRecord as fault:
                reasons[index] = str(fault)
        if reasons:
            raise Reject(reasons)
        return wishes

    def _write_wave(self, wave: Sequence[Wish]) -> list[BadRecord | None]:
        found = list(self._pool.map(self._users.find, wave))
        if self.config.roles:
            pairs = zip(wave, found, strict=True)
            self._newcomers.expect([w.username for w, f in pairs if f.is_new and not w.deletes])
        marks = {i: mark_of(w) for i, w in enumerate(wave) if w.sets_address or w.sets_password}
        passwords = [index for index in marks if wave[index].sets_password]
        dates = self._pool.map(self._users.password_date, [found[index] for index in passwords])
        self._replays.expect(dict(zip(map(marks.__getitem__, passwords), dates, strict=True)))
        faults = list(self._pool.map(self._attempt, wave, found))
        for index, wish in enumerate(wave):
            # An earlier record may have freed the address since. Or the conflict was with this very
            # user, from a request that was repeated.
            if isinstance(faults[index], Conflict):
                faults[index] = self._attempt(wish, self._users.find(wish))
            if (fault := faults[index]) and index in marks:
                faults[index] = self._attempt_as_replay(wish, marks[index], fault)
        if marks:
            written = [mark for index, mark in marks.items() if not faults[index]]
            self._replays.settle(written, [mark for i, mark in marks.items() if faults[i]])
        self._newcomers.settle([name for wish in wave for name in wish.names])
        return faults

    def _attempt_as_replay(self, wish: Wish, mark: bytes, fault: BadRecord) -> BadRecord | None:
        """Leaves out what Keycloak has taken from this record before, and refuses now.

        The rest is written again, since the replay of earlier records may have undone it.
        """
        if not (earlier := self._replays.find(mark)):
            return fault
        found = self._users.find(wish)
        if isinstance(fault, Conflict):
            if not (wish.sets_address and earlier.is_written):
                return fault
            log.warning(
                "a replayed record has an address that another user now has; it stays theirs"
            )
            wish = wish.without_address()
        elif wish.sets_password and self._users.password_date(found) != earlier.password_date:
            wish = wish.without_password()
        else:
            return fault
        further = self._attempt(wish, found)
        return further and self._attempt_as_replay(wish, mark, further)

    def _attempt(self, wish: Wish, found: Found) -> BadRecord | None:
        try:
            self._users.apply(wish, found)
        except BadRecord as fault:
            return fault
        return None


def _waves(wishes: Sequence[Wish]) -> Iterator[tuple[int, int]]:
    """Runs of records in which no name or address comes twice."""
    start = 0
    claimed: set[str] = set()
    for index, wish in enumerate(wishes):
        if not claimed.isdisjoint(claims := wish.claims):
            yield start, index
            start, claimed = index, set()
        claimed |= claims
    yield start, len(wishes)
