"""Metadata as the headers of outgoing exchanges. A record must not be able to steer its write."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from headrace import Batch, Reject, Template
from headrace_camel.config import CamelDestinationConfig

TEXT = "camel.header."
BINARY = "camel.binaryHeader."
"""For bytes, which the metadata holds as base64."""

Header = str | bytes | None

_STEERING = re.compile(
    r"(org\.apache\.)?camel.*|jms.*|_?amq.*|kafka\..*|rabbitmq\..*"
    r"|host|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding|content-.*"
    r"|authorization|cookie|proxy-.*|forwarded|x-(forwarded|http-method|method|original|rewrite).*"
    r"|to|cc|bcc|resent-.*",
    re.IGNORECASE,
)
_HARMLESS = {"jmscorrelationid", "jmstype", "jmsxgroupid", "subject"}
_BAD_NAME = re.compile(r"[\x00-\x1f\x7f:]|^$")


class Headers:
    def __init__(self, config: CamelDestinationConfig, manual: Mapping[str, Any]) -> None:
        self._copies = config.copy_headers
        # A header whose name marks it as a secret arrives as text.
        self._templates = {name: Template(str(text)) for name, text in config.header.items()}
        self._understood = {name.lower() for name in manual.get("headers", ())}
        self._harmless = _HARMLESS | (
            {"content-type"} if config.format_name == "payload" else set()
        )
        if config.format_name.endswith("json") and "content-type" in self._understood:
            self._templates = {"Content-Type": Template("application/json")} | self._templates

    def of(self, records: Batch) -> list[tuple[str, Sequence[Header]]]:
        """Columns, with None for no header. A later one overrides an earlier one of its name."""
        columns: list[tuple[str, Sequence[Header]]] = []
        for item in sorted(records.metadata_names()) if self._copies else ():
            prefix = BINARY if item.startswith(BINARY) else TEXT
            if item.startswith(prefix) and self._may_copy(name := item.removeprefix(prefix)):
                texts = records.metadata_values(item)
                if _BAD_NAME.search(name):
                    _reject_holders(texts, f"the metadata {item!r} does not name a header")
                columns.append((name, _decoded(item, texts) if prefix == BINARY else texts))
        for name, template in self._templates.items():
            columns.append((name, [text or None for text in template.render_each(records)]))
        return columns

    def _may_copy(self, name: str) -> bool:
        name = name.strip().lower()
        return name in self._harmless or not (name in self._understood or _STEERING.fullmatch(name))


def _reject_holders(texts: Sequence[str | None], reason: str) -> None:
    if reasons := {index: reason for index, text in enumerate(texts) if text is not None}:
        raise Reject(reasons)


def _decoded(item: str, texts: Sequence[str | None]) -> list[bytes | None]:
    values: list[bytes | None] = []
    for index, text in enumerate(texts):
        try:
            values.append(None if text is None else msgspec.convert(text, bytes))
        except msgspec.ValidationError:
            raise Reject({index: f"the metadata {item!r} is not base64"}) from None
    return values
