"""The destination: checks records, folds them by key, and commits them."""

from collections.abc import Sequence

from headrace import Batch, Destination, Operation, Reject, Retry, Rows
from headrace.columns import group_indexes
from headrace.record import IMAGE
from headrace_etcd.config import EtcdDestinationConfig
from headrace_etcd.destination.keys import Keys
from headrace_etcd.destination.transactions import Transactions
from headrace_etcd.destination.writes import Write, combine, overlay
from headrace_etcd.failures import TooLarge
from headrace_etcd.server import Server, connect


class EtcdDestination(Destination[EtcdDestinationConfig]):
    _server: Server | None = None

    def open(self) -> None:
        self._keys = Keys(self.config.namespace, self.config.key)
        self._server = connect(self.config)
        self._transactions = Transactions(self._server, self.config)

    def teardown(self) -> None:
        if self._server:
            self._transactions.close()
            self._server.close()
            self._server = None

    def write(self, records: Batch) -> None:
        keys, moves = self._keys.of(records)
        values = self._values(records)
        self._check_sizes(keys, values)
        writes = list(map(Write, keys, values, self._merges(records, values)))
        reasons: dict[int, str] = {}
        done = 0
        try:
            for index, old_key in moves.items():
                reasons |= self._apply(writes, range(done, index))
                done = index
                if reason := self._move(old_key, writes[index]):
                    reasons[index] = reason
                done = index + 1
            reasons |= self._apply(writes, range(done, len(writes)))
        except Retry as outage:
            # A move must not be repeated once a later record may have reused its old key.
            outage.written = done
            if not reasons:
                raise
        else:
            done = len(writes)
        if reasons:
            raise Reject(reasons, written=done)

    def _values(self, records: Batch) -> Sequence[bytes | None]:
        puts = [i for i, op in enumerate(records.operations) if op is not Operation.DELETE]
        if self.config.format_name == "payload" and not isinstance(records.afters, Rows):
            problem = 'the record has no "after" to put, and is not a delete'
            if reasons := {index: problem for index in puts if records.afters[index] is None}:
                raise Reject(reasons)
        try:
            spelled = self.config.record_format.encode(records.select(puts)) if puts else []
        except Reject as reject:
            raise Reject({puts[index]: why for index, why in reject.reasons.items()}) from None
        if len(puts) == len(records):
            return spelled
        return list(map(dict(zip(puts, spelled, strict=True)).get, range(len(records))))

    def _check_sizes(self, keys: Sequence[bytes], values: Sequence[bytes | None]) -> None:
        most = self.config.max_request_bytes
        if reasons := {
            index: f'the key and value take {size:,} bytes, and "maxRequestBytes" is {most:,}'
            for index, (key, value) in enumerate(zip(keys, values, strict=True))
            if (size := len(key) + len(value or b"")) > most
        }:
            raise Reject(reasons)

    def _merges(self, records: Batch, values: Sequence[bytes | None]) -> list[bool]:
        """Whether a value that looks like a JSON object is one is found out when it matters."""
        if not self.config.merges or self.config.format_name != "payload":
            return [False] * len(values)
        return [
            image != "full" and value is not None and value.lstrip().startswith(b"{")
            for image, value in zip(records.metadata_values(IMAGE), values, strict=True)
        ]

    def _apply(self, writes: Sequence[Write], span: range) -> dict[int, str]:
        """Commits the writes at these indexes. Returns why, for those that the server refuses."""
        writes = writes[span.start : span.stop]
        keys = [write.key for write in writes]
        folded = writes
        if len(set(keys)) < len(keys):
            folded = [
                combine([writes[i] for i in own]) if len(own) > 1 else writes[own[0]]
                for own in group_indexes(keys).values()
            ]
        refused = self._transactions.commit(folded)
        # Of the records that were folded into a refused write, not all need be at fault.
        return {
            index: reason
            for index, write in (zip(span, writes, strict=True) if refused else ())
            if write.key in refused and (reason := self._commit_one(write))
        }

    def _move(self, old_key: bytes, write: Write) -> str | None:
        """The put comes first, so that a crash in between loses nothing."""
        try:
            old = self._transactions.read([old_key]).get(old_key) if write.merges else None
        except TooLarge as error:
            return f"the value at the old key is too large to read ({error})"
        if old and write.value is not None:
            write = Write(write.key, overlay(old.value, write.value), merges=True)
        return self._commit_one(write) or self._commit_one(Write(old_key, None))

    def _commit_one(self, write: Write) -> str | None:
        return self._transactions.commit([write]).get(write.key)
