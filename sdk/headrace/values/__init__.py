"""The values that structured data may hold, and their one JSON and text form."""

from headrace.values.json import (
    as_fields,
    from_json,
    to_json,
    to_json_lines,
    to_text,
)

__all__ = [
    "as_fields",
    "from_json",
    "to_json",
    "to_json_lines",
    "to_text",
]
