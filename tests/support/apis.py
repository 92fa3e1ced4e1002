"""A list of rows behind each kind of API that the http source reads."""

from tests.support.http import Reply

LIST = {"records.path": "data.items", "keyFields": "id"}
PAGINATIONS = {
    "cursor": LIST | {"pagination.type": "cursor", "pagination.path": "meta.next"},
    "link": LIST | {"pagination.type": "link"},
    "link in the body": LIST | {"pagination.type": "link", "pagination.path": "meta.link"},
    "page": LIST | {"pagination.type": "page"},
    "offset": LIST
    | {"pagination.type": "page", "pagination.param": "skip"}
    | {"pagination.first": 0, "pagination.step": 10},
}
TIME = {"time.path": "at", "time.param": "since", "time.format": "seconds", "time.overlap": "60s"}
ACTION = {"action": "feed/next", "source.stream": "orders", "keyFields": "id"}


class Api:
    """A cursor is the last id of a page, and `since` leaves out that very second."""

    def __init__(self, rows=(), size=10):
        self.rows, self.size = list(rows), size

    def __call__(self, request):
        if request.method == "HEAD":
            return Reply(405)
        return self._act(request.json) if request.method == "POST" else self._list(request.query)

    def _list(self, query):
        rows = list(self.rows)
        if "since" in query:
            rows = [row for row in rows if row["at"] > int(query["since"])]
        if "cursor" in query:
            rows = [row for row in rows if row["id"] > int(query["cursor"])]
        rows = rows[int(query.get("skip", (int(query.get("page", 1)) - 1) * self.size)) :]
        items, meta, headers = rows[: self.size], {}, {}
        if len(rows) > self.size:
            kept = query | {"cursor": items[-1]["id"]}
            link = "?" + "&".join(f"{name}={value}" for name, value in kept.items())
            meta, headers = {"next": items[-1]["id"], "link": link}, {"Link": f"<{link}>; rel=next"}
        return Reply(200, {"data": {"items": items}, "meta": meta}, headers)

    def _act(self, call):
        start = call["offset"] or 0
        content = self.rows[start : start + self.size]
        return {
            "wait": len(content) < self.size,
            "offset": start + len(content),
            "content": content,
        }
