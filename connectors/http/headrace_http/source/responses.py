"""As in Conduit: a record for each answer, unless the user's functions say otherwise."""

import re
import time
from collections.abc import Iterator
from typing import Any

from headrace import Batch, EndOfSource, Fatal, Operation, Record, Retry
from headrace.cdc import Event, HistoryGone, Quiet
from headrace.functions import describe_failure
from headrace.http.response import Response
from headrace.http.urls import split
from headrace.secrets import mask
from headrace_http.source.reader import Reader

_PRIVATE_HEADER = re.compile(r"(?i)cookie|authorization|authentication|token|secret|api-?key")


class ResponseReader(Reader):
    """A token is the position that `parseResponse` gave to a record."""

    def history(self) -> str:
        return f"scripts {self.config.url}" if self.config.hooks else "answers"

    def adopts(self, position: bytes) -> bool:
        return bool(self.config.hooks or re.fullmatch(rb"unix-[0-9]+", position))

    def events(self, token: bytes) -> Iterator[Event]:
        previous: dict[str, Any] = {}
        while True:
            response = self.ask(self._next_url(previous, token)).require_ok()
            records, previous = self._parse(response)
            if records:
                token = records[-1].position
                yield Batch.of(records)
            if previous.get("more") is not True:
                yield Quiet()

    def _next_url(self, previous: dict[str, Any], token: bytes) -> str:
        if "getRequestData" not in self.config.hooks:
            return self.url
        settings = {"url": self.url, "params": dict(self.config.params)}
        url = self._call("getRequestData", settings, previous, token or None)
        try:
            split(url)
        except TypeError, ValueError:
            raise Fatal('"script.getRequestData" must return an HTTP address, as text') from None
        return str(url)

    def _parse(self, response: Response) -> tuple[list[Record], dict[str, Any]]:
        metadata = {
            name.title(): mask(value)
            for name, value in response.headers.items()
            if not _PRIVATE_HEADER.search(name)
        } | self.metadata
        if "parseResponse" not in self.config.hooks:
            now = int(time.time())
            whole = Record(
                b"unix-%d" % now, metadata=metadata, key=b"%d" % now, after=response.body
            )
            return [whole], {}
        match self._call("parseResponse", response.body):
            case tuple((list() as records, dict() as custom)) if all(map(_is_record, records)):
                pass
            case list() as records if all(map(_is_record, records)):
                custom = {}
            case _:
                raise Fatal(
                    '"script.parseResponse" must return a list of records whose positions are '
                    "bytes, or a pair of such a list and a dict"
                )
        for record in records:
            record.metadata = metadata | record.metadata if record.metadata else metadata
        return records, custom

    def _call(self, hook: str, *arguments: Any) -> Any:
        try:
            return self.config.hooks[hook](*arguments)
        except Retry, Fatal, EndOfSource, HistoryGone:
            raise
        except (Exception, SystemExit) as error:
            kind = Retry if isinstance(error, OSError) else Fatal
            raise kind(f'"script.{hook}" failed: {describe_failure(error)}') from None


def _is_record(record: Any) -> bool:
    return (
        isinstance(record, Record)
        and isinstance(record.position, bytes)
        and isinstance(record.operation, Operation)
        and isinstance(record.metadata, dict)
    )
