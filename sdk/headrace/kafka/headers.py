"""Kafka headers as metadata, and back.

A header is `kafka.header.<name>`. Where that would lose something (bytes that are not text, a null,
a repeated name), `kafka.headers` also has the whole list, as JSON pairs with base64 values.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from headrace import Batch

PREFIX = "kafka.header."
EXACT = "kafka.headers"

Headers = list[tuple[str, bytes | None]]


def to_metadata(headers: Headers) -> dict[str, str]:
    metadata = {}
    for name, value in headers:
        try:
            if value is not None:
                metadata[PREFIX + name] = value.decode()
        except UnicodeDecodeError:
            continue
    if len(metadata) < len(headers):
        metadata[EXACT] = msgspec.json.encode(headers).decode()
    return metadata


def to_columns(all_headers: Sequence[Any]) -> dict[str, Sequence[str | None]]:
    columns: dict[str, list[str | None]] = {}
    for index, headers in enumerate(all_headers):
        for name, text in to_metadata(headers).items() if headers else ():
            if name not in columns:
                columns[name] = [None] * len(all_headers)
            columns[name][index] = text
    return dict(columns)


def from_records(records: Batch) -> tuple[list[Headers | None], dict[int, str]]:
    """The headers of each record, and by index what is wrong with any."""
    names = sorted(
        name for name in records.metadata_names() if name.startswith(PREFIX) or name == EXACT
    )
    all_headers: list[Headers | None] = [None] * len(records)
    problems = {}
    for index, texts in enumerate(zip(*map(records.metadata_values, names), strict=True)):
        try:
            all_headers[index] = _from_metadata(dict(zip(names, texts, strict=True))) or None
        except ValueError:
            problems[index] = f'the metadata "{EXACT}" is not a list of names and base64 values'
    return all_headers, problems


def _from_metadata(metadata: Mapping[str, str | None]) -> Headers:
    if exact := metadata.get(EXACT):
        return msgspec.json.decode(exact, type=Headers)
    return [
        (name.removeprefix(PREFIX), text.encode())
        for name, text in metadata.items()
        if text is not None
    ]
