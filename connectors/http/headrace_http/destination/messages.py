"""What is to be sent for each record."""

import re
from collections.abc import Callable, Hashable, Sequence
from itertools import repeat
from typing import NamedTuple
from urllib.parse import quote_from_bytes

import msgspec

from headrace import Batch, Operation, Record, Rows
from headrace.changes import with_fields
from headrace.columns import is_uniform
from headrace.http.urls import with_query
from headrace.record import Data
from headrace.template import TemplateError
from headrace.values import to_json
from headrace_http.destination.config import HttpDestinationConfig

_EMPTY = b"\0"
_HOLLOW_SEGMENT = re.compile(rb"/(\0[\0.]*|\.\.?\0*|\.\0+\.\0*)(/|$)")
_HOLLOW_PARAMETER = re.compile(rb"=\0+(&|$)")


class Messages(NamedTuple):
    """By column. A record that is rejected has placeholders."""

    targets: Sequence[tuple[str, str]]
    """The method and the address."""
    bodies: Sequence[bytes]
    keys: Sequence[Hashable]
    """Equal for records that must keep their order."""
    rejections: dict[int, str]


class Speller:
    def __init__(self, config: HttpDestinationConfig) -> None:
        self._config = config
        constant = config.url.constant
        self._url = constant and with_query(constant, config.params)
        self._render: Callable[[Record], bytes] = config.url.escaping(_escaped)
        self._has_bare_deletes = config.format_name == "payload"

    def messages(self, records: Batch) -> Messages:
        """Raises Reject for records that the record format cannot spell."""
        config = self._config
        rejections: dict[int, str] = {}
        bodies = config.record_format.encode(records)
        methods = [config.method] * len(records)
        if Operation.DELETE in records.operations:
            for index, operation in enumerate(records.operations):
                if operation is Operation.DELETE:
                    methods[index] = config.delete_method or config.method
                    if reason := self._delete_problem():
                        rejections[index] = reason
        if config.batch_format != "none" and not self._is_compact_json(records):
            _compact(bodies, rejections)
        targets: list[tuple[str, str]]
        if self._url and is_uniform(methods):
            targets = [(methods[0], self._url)] * len(records)
        else:
            urls = repeat(self._url) if self._url else self._urls(records, rejections)
            targets = list(zip(methods, urls, strict=False))
        return Messages(targets, bodies, self._keys(records), rejections)

    def _delete_problem(self) -> str | None:
        config = self._config
        if not self._has_bare_deletes:
            return None
        whole = 'send whole records, with the "sdk.record.format" opencdc/json'
        if config.batch_format != "none":
            return f"a delete has no payload to put in a batch; {whole}"
        if self._url:
            return f'a delete has no payload to name its target; put the key in "url", or {whole}'
        if config.delete_method or config.method == "DELETE":
            return None
        return f'a delete has no payload to {config.method}; set "deleteMethod", or {whole}'

    def _is_compact_json(self, records: Batch) -> bool:
        if self._config.format_name == "payload":
            return isinstance(records.afters, Rows) or set(map(type, records.afters)) == {dict}
        return self._config.format_name != "template"

    def _urls(self, records: Batch, rejections: dict[int, str]) -> list[str]:
        urls = [""] * len(records)
        for index, record in enumerate(records):
            try:
                url = self._render(record)
            except TemplateError as error:
                rejections[index] = f'"url": {error}'
                continue
            if _HOLLOW_SEGMENT.search(url.partition(b"?")[0]):  # it would name another resource
                rejections[index] = '"url": the record makes a part of the path empty, or only dots'
            elif record.operation is Operation.DELETE and _HOLLOW_PARAMETER.search(url):
                rejections[index] = '"url": a delete leaves a parameter empty, which may mean all'
            urls[index] = with_query(url.replace(_EMPTY, b"").decode(), self._config.params)
        return urls

    def _keys(self, records: Batch) -> Sequence[Hashable]:
        keys = records.keys
        if not isinstance(keys, Rows):
            keys = with_fields(
                Batch.uniform(records.positions, Operation.CREATE, {}, keys, ())
            ).keys
        if isinstance(keys, Rows) and all(
            set(map(type, values)) in ({int}, {str}) for values in keys.columns.values()
        ):
            first, *others = keys.columns.values()
            return list(zip(first, *others, strict=True)) if others else first
        is_free = self._config.keyless == "concurrent"
        return [
            _label(key) if key else index if is_free else None for index, key in enumerate(keys)
        ]


def _label(key: Data) -> bytes | None:
    return to_json(sorted(key.items())) if isinstance(key, dict) else key


def _escaped(text: bytes) -> bytes:
    return quote_from_bytes(text, safe="").encode() or _EMPTY


def _compact(bodies: list[bytes], rejections: dict[int, str]) -> None:
    """Makes sure that each is one JSON value on one line, and so cannot pose as several."""
    for index, body in enumerate(bodies):
        try:
            body.decode()
            bodies[index] = msgspec.json.format(body, indent=-1)
        except ValueError, RecursionError:
            rejections.setdefault(index, 'the payload is not JSON, which "batch.format" needs')
