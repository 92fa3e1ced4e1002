"""Commits writes to distinct keys, in transactions that the server's limits allow."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from headrace import Fatal, Retry
from headrace_etcd.config import EtcdDestinationConfig
from headrace_etcd.destination.writes import Write, overlay
from headrace_etcd.failures import TooLarge, TooManyOperations
from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb
from headrace_etcd.server import Server

log = logging.getLogger("headrace")

# Transactions that wait together share one sync of the server's log.
_IN_FLIGHT = 8
_FRAMING_BYTES = 40
_CONFLICTS = 10


def size_of(write: Write) -> int:
    """At most what it adds to a request, where a comparison repeats the key."""
    return 2 * len(write.key) + len(write.value or b"") + _FRAMING_BYTES


class Transactions:
    def __init__(self, server: Server, config: EtcdDestinationConfig) -> None:
        self._server = server
        self._most_operations, self._most_bytes = config.max_txn_ops, config.max_request_bytes
        self._senders = ThreadPoolExecutor(_IN_FLIGHT)
        self._keys_exist = False
        """Whether the last merge met a stored key. Until one does, none is read in advance."""

    def close(self) -> None:
        self._senders.shutdown(wait=False, cancel_futures=True)

    def commit(self, writes: Sequence[Write]) -> dict[bytes, str]:
        """Returns, with the reasons, the keys whose write is too large even alone."""
        sent = [self._senders.submit(self._commit, group) for group in self._groups(writes)]
        if unfinished := wait(sent, return_when=FIRST_EXCEPTION).not_done:
            # None may be left to land after a later write.
            wait([future for future in unfinished if not future.cancel()])
        results = [future.result() for future in sent if not future.cancelled()]
        return {key: reason for refused in results for key, reason in refused.items()}

    def read(self, keys: Sequence[bytes]) -> dict[bytes, pb.KeyValue]:
        request = pb.TxnRequest()
        for key in keys:
            request.success.add().request_range.key = key
        results = self._server.txn(request).responses
        pairs = (pb.KeyValue.FromString(p) for result in results for p in result.response_range.kvs)
        return {pair.key: pair for pair in pairs}

    def _groups(self, writes: Sequence[Write]) -> Iterator[Sequence[Write]]:
        start = total = 0
        for index, size in enumerate(map(size_of, writes)):
            is_full = index - start >= self._most_operations or total + size > self._most_bytes
            if is_full and index > start:
                yield writes[start:index]
                start, total = index, 0
            total += size
        if writes:
            yield writes[start:]

    def _commit(self, writes: Sequence[Write]) -> dict[bytes, str]:
        """Halves a transaction that is refused, or that keeps meeting other writers."""
        try:
            if any(self._attempt(writes, self._keys_exist or n > 0) for n in range(_CONFLICTS)):
                return {}
            if len(writes) == 1:
                raise Retry("another client keeps changing a key while a record is written to it")
        except TooManyOperations:
            if len(writes) == 1:
                raise Fatal("etcd allows no transactions; raise its --max-txn-ops") from None
            if len(writes) // 2 < self._most_operations:
                self._most_operations = len(writes) // 2
                log.warning('etcd refuses %d operations at once; lower "maxTxnOps"', len(writes))
        except TooLarge as error:
            if len(writes) == 1:
                return {writes[0].key: f"the value is too large for etcd ({error})"}
        half = len(writes) // 2
        return self._commit(writes[:half]) | self._commit(writes[half:])

    def _attempt(self, writes: Sequence[Write], reads_first: bool) -> bool:
        """Returns False, with nothing written, if a key has changed meanwhile.

        That also voids a transaction that was given up, and arrives after a later write.
        """
        merging = [write.key for write in writes if write.merges]
        stored = {}
        if merging and reads_first:
            stored = self.read(merging)
            self._keys_exist = bool(stored)
        request = pb.TxnRequest()
        add_operation, add_comparison = request.success.add, request.compare.add
        upcoming = self._server.revision + 1
        for write in writes:
            key, value = write.key, write.value
            comparison = add_comparison()
            comparison.target, comparison.key = pb.Compare.TARGET_MOD, key
            if write.merges and value is not None:
                if pair := stored.get(key):
                    value = overlay(pair.value, value)
                comparison.mod_revision = pair.mod_revision if pair else 0
            else:
                comparison.result, comparison.mod_revision = pb.Compare.RELATION_LESS, upcoming
            if value is None:
                add_operation().request_delete_range.key = key
            else:
                put = add_operation().request_put
                put.key, put.value = key, value
        return self._server.txn(request).succeeded
