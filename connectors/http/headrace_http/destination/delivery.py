"""Sends the messages of one batch: side by side, and in order for each key."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, wait
from itertools import accumulate, groupby

from headrace import Fatal, Retry
from headrace.columns import group_indexes, select
from headrace.http.client import Client
from headrace.http.response import Response
from headrace_http.destination.config import HttpDestinationConfig
from headrace_http.destination.messages import Messages

WRITTEN = ""

Indexes = Sequence[int]
Outcomes = list[str | None]
"""For each record: WRITTEN, the reason for its rejection, or None while it is still to be sent."""

_RECORD_FAULTS = frozenset({400, 409, 412, 413, 414, 422})
_NOT_THERE = frozenset({404, 410})
_LIKE_JSON = re.compile(rb"\s*[{\[]")


class Delivery:
    def __init__(
        self, config: HttpDestinationConfig, client: Client, messages: Messages, outcomes: Outcomes
    ) -> None:
        self._config, self._client = config, client
        self._messages, self._outcomes = messages, outcomes
        self._size = 1 if config.batch_format == "none" else config.request_records
        self._has_failed = False

    def run(self, threads: Executor) -> None:
        """Fills in the outcomes. Whatever it raises, no request is under way any more."""
        lanes = self._lanes()
        waiting = iter(lanes)  # a list's iterator hands each item to one thread
        count = min(len(lanes), self._config.concurrency)
        workers = [threads.submit(self._work, waiting) for _ in range(count)]
        errors = [error for worker in wait(workers).done if (error := worker.exception())]
        if errors:
            raise max(errors, key=_gravity)

    def _lanes(self) -> list[Indexes]:
        """A lane is sent in order. It has all records of as many keys as fill one request."""
        keys, size = self._messages.keys, self._size
        todo: Indexes = range(len(keys))
        if self._outcomes.count(None) < len(todo):
            todo = [index for index in todo if self._outcomes[index] is None]
        if self._config.concurrency == 1:
            return [todo]
        if len(set(keys)) == len(keys):
            return [todo[start : start + size] for start in range(0, len(todo), size)]
        ranks = {key: rank // size for rank, key in enumerate(dict.fromkeys(keys))}
        groups = group_indexes(map(ranks.__getitem__, select(keys, todo))).values()
        return [select(todo, group) for group in groups]

    def _work(self, lanes: Iterator[Indexes]) -> None:
        try:
            for lane in lanes:
                for indexes in self._requests(lane):
                    if self._has_failed:
                        return
                    self._send(indexes)
        except BaseException:
            self._has_failed = True
            raise

    def _requests(self, lane: Indexes) -> Iterator[Indexes]:
        if self._size == 1:
            yield from ([index] for index in lane)
            return
        end = 0
        for _, run in groupby(select(self._messages.targets, lane)):
            start, end = end, end + len(list(run))
            while start < end:
                indexes = lane[start : min(end, start + self._size)]
                indexes = indexes[: self._fitting(select(self._messages.bodies, indexes))]
                start += len(indexes)
                yield indexes

    def _fitting(self, bodies: Sequence[bytes]) -> int:
        """How many of them go into a request, with a byte after each and one before all."""
        room = self._config.request_bytes - 1
        if sum(map(len, bodies)) + len(bodies) <= room:
            return len(bodies)
        return max(1, bisect_right(list(accumulate(len(body) + 1 for body in bodies)), room))

    def _send(self, indexes: Indexes) -> None:
        method, url = self._messages.targets[indexes[0]]
        body, content_type = self._body(select(self._messages.bodies, indexes))
        headers = {"content-type": content_type} if body else {}
        response = self._client.request(method, url, headers=headers, body=body or None)
        outcome = self._judge(response)
        # Halved until the record at fault is alone. Also if an error counts as written: that one
        # record was there already says nothing of the others.
        if response.status >= 400 and len(indexes) > 1:
            self._send(indexes[: len(indexes) // 2])
            self._send(indexes[len(indexes) // 2 :])
        else:
            outcomes = self._outcomes
            for index in indexes:
                outcomes[index] = outcome

    def _body(self, bodies: Sequence[bytes]) -> tuple[bytes, str]:
        match self._config.batch_format:
            case "array":
                return b"[%b]" % b",".join(bodies), "application/json"
            case "lines":
                return b"\n".join([*bodies, b""]), "application/x-ndjson"
        is_json = _LIKE_JSON.match(bodies[0])
        return bodies[0], "application/json" if is_json else "application/octet-stream"

    def _judge(self, response: Response) -> str:
        """Raises Fatal for an answer that any record would get."""
        status = response.status
        if (response.ok and status != 207) or status in self._config.accept_status:
            return WRITTEN
        if status in _NOT_THERE and self._config.url.constant is None:
            return WRITTEN if response.method == "DELETE" else str(response)
        if status in _RECORD_FAULTS:
            return str(response)
        if status < 400:
            raise Fatal(f'{response}; if that means written, add it to "acceptStatus"')
        raise response.error()


def _gravity(error: BaseException) -> tuple[bool, float]:
    return (False, error.after or 0) if isinstance(error, Retry) else (True, 0)
