"""Sends the messages of one batch: side by side, and in order for each key."""

import re
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Executor, wait
from itertools import groupby

from headrace import Fatal, Retry
from headrace.columns import group_indexes
from headrace.http.client import Client
from headrace.http.response import Response
from headrace_http.destination.config import HttpDestinationConfig
from headrace_http.destination.messages import Messages

WRITTEN = ""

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
        if count == 1:
            return self._work(waiting)
        workers = [threads.submit(self._work, waiting) for _ in range(count)]
        errors = [error for worker in wait(workers).done if (error := worker.exception())]
        if errors:
            raise max(errors, key=_gravity)
        return None

    def _lanes(self) -> list[list[int]]:
        """A lane is sent in order. It has all records of as many keys as fill one request."""
        todo = [index for index, outcome in enumerate(self._outcomes) if outcome is None]
        keys: Sequence[Hashable] = self._messages.keys
        if self._config.concurrency == 1:
            return [todo]
        ranks = {key: rank // self._size for rank, key in enumerate(dict.fromkeys(keys))}
        if len(ranks) == len(keys):
            return [todo[start : start + self._size] for start in range(0, len(todo), self._size)]
        groups = group_indexes(ranks[keys[index]] for index in todo).values()
        return [[todo[place] for place in group] for group in groups]

    def _work(self, lanes: Iterator[list[int]]) -> None:
        try:
            for lane in lanes:
                for indexes in self._requests(lane):
                    if self._has_failed:
                        return
                    self._send(indexes)
        except BaseException:
            self._has_failed = True
            raise

    def _requests(self, lane: list[int]) -> Iterator[list[int]]:
        if self._size == 1:
            yield from ([index] for index in lane)
            return
        bodies, most_bytes = self._messages.bodies, self._config.request_bytes
        for _, run in groupby(lane, self._messages.targets.__getitem__):
            indexes: list[int] = []
            size = 1
            for index in run:
                needed = len(bodies[index]) + 1
                if indexes and (len(indexes) == self._size or size + needed > most_bytes):
                    yield indexes
                    indexes, size = [], 1
                indexes.append(index)
                size += needed
            yield indexes

    def _send(self, indexes: list[int]) -> None:
        method, url = self._messages.targets[indexes[0]]
        body, content_type = self._body(indexes)
        headers = {"content-type": content_type} if body else {}
        response = self._client.request(method, url, headers=headers, body=body or None)
        outcome = self._judge(response)
        if outcome != WRITTEN and len(indexes) > 1:  # halved until the record at fault is alone
            self._send(indexes[: len(indexes) // 2])
            self._send(indexes[len(indexes) // 2 :])
        else:
            for index in indexes:
                self._outcomes[index] = outcome

    def _body(self, indexes: list[int]) -> tuple[bytes, str]:
        bodies = list(map(self._messages.bodies.__getitem__, indexes))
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
