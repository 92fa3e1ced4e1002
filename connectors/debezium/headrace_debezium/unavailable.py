"""Debezium's stand-in for a large value that an update left unchanged."""

import base64
import hashlib
import secrets
from typing import Any
from uuid import UUID

from headrace.values import to_json

PLACEHOLDER = secrets.token_hex(12)
"""Random, so that no real value is taken for it."""

_BYTES = PLACEHOLDER.encode()
_BASE64 = base64.b64encode(_BYTES).decode()
_UUID = str(UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3))
_MARKS = [_BYTES, _BASE64.encode(), _UUID.encode(), to_json(list(_BYTES))]
"""One of these is in the JSON of each stand-in, whatever its column's type."""


def occurs_in(json: bytes) -> bool:
    return any(mark in json for mark in _MARKS)


def is_placeholder(value: Any) -> bool:
    return isinstance(value, str | list | dict) and occurs_in(to_json(value))
