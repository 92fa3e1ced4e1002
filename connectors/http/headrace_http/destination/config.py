"""The destination's settings."""

import re
from typing import Literal

from headrace import DestinationConfig, Problems, Template, setting
from headrace.http import url_problems
from headrace_http.endpoint import EndpointConfig

Method = Literal["POST", "PUT", "PATCH", "DELETE"]

_BATCH_SIZE = 500
_BATCH_BYTES = 2**20


class HttpDestinationConfig(EndpointConfig, DestinationConfig):
    url: Template = setting("Where to send a record. The path and the query may be a template.")
    method: Method = setting("The method.", default="POST")
    delete_method: Method | None = setting("Another method for deletes.", default=None)
    format_name: Literal["opencdc/json", "debezium/json", "payload", "template"] = setting(
        "How a record is spelled in a request.", name="sdk.record.format", default="payload"
    )
    concurrency: int = setting(
        "The most requests at a time. With 1, all records keep their order.",
        default=16,
        minimum=1,
        maximum=256,
    )
    keyless: Literal["ordered", "concurrent"] = setting(
        "Whether records without a key wait for each other.", default="ordered"
    )
    batch_format: Literal["none", "array", "lines"] = setting(
        "Whether a request has one record, a JSON array of them, or JSON Lines.",
        name="batch.format",
        default="none",
    )
    request_records: int = setting(
        "The most records in a request.", name="batch.size", default=_BATCH_SIZE, minimum=1
    )
    request_bytes: int = setting(
        "The most bytes in a request. A larger record goes alone.",
        name="batch.maxBytes",
        default=_BATCH_BYTES,
        minimum=1,
    )
    accept_status: list[int] = setting(
        "Further statuses that mean written, such as 409 for a replay.", default=[]
    )

    @property
    def fixed_start(self) -> str:
        """As much of the address as is the same for all records."""
        return self.url.constant or self.url.text.partition("{{")[0]

    def check(self) -> Problems:
        yield from super().check()
        if self.url.constant is None and not re.match(r"\w+://[^/?#]+[/?]", self.fixed_start):
            yield "url", "must spell out the server and a slash; a record cannot choose its server"
        else:
            yield from url_problems("url", self.fixed_start)
        if self.batch_format == "none":
            if self.request_records != _BATCH_SIZE:
                yield "batch.size", 'needs a "batch.format"'
            if self.request_bytes != _BATCH_BYTES:
                yield "batch.maxBytes", 'needs a "batch.format"'
        if self.delete_method and self.url.constant and self.format_name == "payload":
            yield "deleteMethod", 'needs the key in "url", or it would delete all that is there'
        for status in self.accept_status:
            if not 200 <= status < 500 or status in (401, 408, 425, 429):
                yield "acceptStatus", f"cannot have {status}, which never means written"
