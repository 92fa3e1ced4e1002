"""Calls an action with the last offset. It answers with `wait`, `offset` and `content`."""

from collections.abc import Iterator
from typing import Any

from headrace import Fatal
from headrace.cdc import Event, HistoryGone, Quiet
from headrace.http.polling import spanning
from headrace.http.urls import with_query
from headrace.values import from_json, to_json, to_text
from headrace.values.convert import to_int
from headrace_http.source.items import Items
from headrace_http.source.reader import Reader


class ActionReader(Reader):
    """A token is the offset as JSON, so that the action gets it back in its own type."""

    def history(self) -> str:
        return f"action {self.config.url} {self.config.action} {self.config.stream}"

    def begin(self) -> bytes:
        return b"null"

    def events(self, token: bytes) -> Iterator[Event]:
        items = Items(self.config.key_fields, self.metadata)
        offset = from_json(token)
        while True:
            wait, following, content = self._call(offset)
            start = token
            if following is not None:
                if self._is_repeat(following, offset):
                    content = []
                else:
                    offset, token = following, to_json(following)
            yield spanning(items.records(content), start, token)
            if wait or (token == start and not content):
                yield Quiet(token)

    def _call(self, offset: Any) -> tuple[bool, Any, list[Any]]:
        stream = self.config.stream
        if self.config.method == "POST":
            source = {"source": {"stream": stream}} if stream else {}
            response = self.ask(self.url, to_json({"offset": offset, **source}))
        else:
            query = {} if offset is None else {"offset": to_text(offset)}
            query |= {"source.stream": stream} if stream else {}
            response = self.ask(with_query(self.url, query))
        if response.status == 410 and offset is not None:
            raise HistoryGone(f"the action no longer knows the offset: {response}")
        answer = {} if response.require_ok().status == 204 else response.json()
        if not isinstance(answer, dict) or (
            answer and answer.keys().isdisjoint(("wait", "offset", "content"))
        ):
            raise Fatal(f'an action must answer with "wait", "offset" or "content", but {response}')
        if not isinstance(wait := answer.get("wait"), bool | None):
            raise Fatal(f'an action\'s "wait" must be true or false, but {response}')
        content = answer.get("content")
        if not isinstance(content, list):
            content = [] if content is None else [content]
        return bool(wait), answer.get("offset"), content

    def _is_repeat(self, offset: Any, last: Any) -> bool:
        match self.config.own_offset_type:
            case "long":
                number = _as_long(offset)
                return last is not None and number <= _as_long(last)
            case "comparable" if not isinstance(offset, str):
                raise Fatal(f'the offset {to_text(offset):.100} is not text; see "offset.type"')
            case "comparable":
                return last is not None and bool(offset <= to_text(last))
        return False


def _as_long(offset: Any) -> int:
    try:
        return to_int(offset)
    except ValueError:
        shown = to_text(offset)[:100]
        raise Fatal(f'the offset "{shown}" is not a whole number; see "offset.type"') from None
