"""One watch of the namespace, read by a thread so that it can be waited on with a timeout."""

import queue
import threading
import time
from typing import Self

import grpc

from headrace import Retry
from headrace_etcd.failures import Compacted, meaning_of
from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb
from headrace_etcd.server import CALL_SECONDS, Metadata, Server

_QUEUE_BYTES = 4 * 2**20
_PROGRESS_SECONDS = 1.0
_NEVER = 2**62
_ASK_PROGRESS = pb.WatchRequest(progress_request=pb.WatchProgressRequest())


class Watch:
    @classmethod
    def open(cls, server: Server, revision: int, in_fragments: bool) -> Self:
        """Returns once the server has accepted it. The events of `revision` are the first."""
        create = pb.WatchCreateRequest(
            key=server.first_key,
            range_end=server.end_key,
            start_revision=revision,
            progress_notify=True,
            prev_kv=True,
            fragment=in_fragments,
        )
        return server.with_token(lambda metadata: cls(server, create, metadata))

    def __init__(self, server: Server, create: pb.WatchCreateRequest, metadata: Metadata) -> None:
        self._server = server
        exact_member = _member_with_exact_progress(server, metadata)
        self._requests: queue.SimpleQueue[pb.WatchRequest | None] = queue.SimpleQueue()
        self._requests.put(pb.WatchRequest(create_request=create))
        self._call = server.watch(iter(self._requests.get, None), metadata)
        self._changed = threading.Condition()
        self._arrived: list[bytes] = []
        self._bytes = 0
        self._end: Exception | None = None
        self._ask_at = 0.0
        threading.Thread(target=self._receive_all, daemon=True).start()
        try:
            with self._changed:
                if not self._wait(CALL_SECONDS):
                    raise Retry(f"etcd at {server.address} did not start a watch in time")
                created = pb.WatchResponse.FromString(self._arrived.pop(0))
            if created.canceled:
                raise _refusal(server, created)
        except Exception:
            self.close()
            raise
        self._may_ask = created.header.member_id == exact_member

    def take(self, timeout: float) -> list[pb.WatchResponse]:
        """The events and progress notices that have come. Raises once the watch has ended."""
        with self._changed:
            self._wait(timeout)
            messages, self._arrived, self._bytes = self._arrived, [], 0
            self._changed.notify_all()
        if not messages and self._may_ask and time.monotonic() >= self._ask_at:
            self._ask_at = time.monotonic() + _PROGRESS_SECONDS
            self._requests.put(_ASK_PROGRESS)
        responses = list(map(pb.WatchResponse.FromString, messages))
        for index, response in enumerate(responses):
            if response.canceled or response.compact_revision:
                self._stop(_refusal(self._server, response))
                return responses[:index]
        return responses

    def close(self) -> None:
        self._stop(Retry("the watch is closed"))
        self._requests.put(None)
        self._call.cancel()

    def _wait(self, timeout: float) -> bool:
        self._changed.wait_for(lambda: self._arrived or self._end, timeout)
        if self._end and not self._arrived:
            raise self._end
        return bool(self._arrived)

    def _stop(self, reason: Exception) -> None:
        with self._changed:
            self._end, self._arrived = reason, []
            self._changed.notify_all()

    def _receive_all(self) -> None:
        end: Exception = Retry(f"etcd at {self._server.address} ended the watch")
        try:
            for message in self._call:
                with self._changed:
                    if self._end:
                        return
                    self._arrived.append(message)
                    self._bytes += len(message)
                    self._changed.notify_all()
                    self._changed.wait_for(self._has_room)
        except grpc.RpcError as error:
            end = self._server.explain(error)
        finally:
            with self._changed:
                self._end = self._end or end
                self._changed.notify_all()

    def _has_room(self) -> bool:
        return self._bytes < _QUEUE_BYTES or self._end is not None


def _refusal(server: Server, response: pb.WatchResponse) -> Exception:
    """A watch that is refused, even for an expired token, gets a response and no gRPC error."""
    if response.compact_revision:
        return Compacted(f"the history now begins at revision {response.compact_revision}")
    return meaning_of(response.cancel_reason or "the watch was cancelled", server.address)


def _member_with_exact_progress(server: Server, metadata: Metadata) -> int | None:
    """The member's id, if a progress notice that it is asked for cannot overtake events.

    Before 3.4.25 and 3.5.8 it can, and a position taken from it would skip them. Such a server
    gives itself away by reporting progress for a watch that has not begun.
    """
    requests = [
        pb.WatchRequest(
            create_request=pb.WatchCreateRequest(key=server.first_key, start_revision=_NEVER)
        ),
        _ASK_PROGRESS,
        pb.WatchRequest(cancel_request=pb.WatchCancelRequest()),
    ]
    call = server.watch(iter(requests), metadata, CALL_SECONDS)
    try:
        for response in map(pb.WatchResponse.FromString, call):
            if response.created and response.canceled:
                raise _refusal(server, response)
            if not response.created:
                return response.header.member_id if response.canceled else None
    except grpc.RpcError as error:
        raise server.explain(error) from None
    finally:
        call.cancel()
    return None
