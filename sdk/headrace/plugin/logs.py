"""A plugin's log: JSON lines on stderr, in the form that go-plugin hosts read, without secrets."""

import logging
import os
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlsplit

import msgspec

from headrace.config import Config, Secret
from headrace.loglevels import LEVELS, level_name

_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message"}
# Masking anything shorter would garble messages, and give it away by doing so.
_SHORTEST_SECRET = 4

_secrets: list[str] = []


def start() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    level = LEVELS.get(os.environ.get("CONDUIT_CONNECTOR_LOG_LEVEL", ""), logging.INFO)
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.stderr.reconfigure(encoding="utf-8")  # type: ignore[union-attr]


def hide_secrets(config: Config) -> None:
    """From now on, `mask` hides the secrets of this config."""
    spellings = {text for secret in _secrets_in(config) for text in _spellings(secret)}
    _secrets.extend(text for text in spellings if len(text) >= _SHORTEST_SECRET)
    _secrets.sort(key=len, reverse=True)


def mask(text: str) -> str:
    """The text without secrets, and fit to be encoded."""
    for secret in _secrets:
        text = text.replace(secret, "***")
    return text.encode(errors="backslashreplace").decode()


def _secrets_in(value: Any) -> Iterator[str]:
    if isinstance(value, Secret):
        yield str(value)
    elif isinstance(value, Config | dict | list):
        members = vars(value) if isinstance(value, Config) else value
        for member in members.values() if isinstance(members, dict) else members:
            yield from _secrets_in(member)


def _spellings(secret: str) -> Iterator[str]:
    """The ways in which a driver's message might quote the secret, or the password within it."""
    yield from (secret, quote(secret, safe=""), repr(secret)[1:-1])
    try:
        yield urlsplit(secret).password or ""
    except ValueError:
        return


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        entry: dict[str, Any] = {
            name: value if isinstance(value, int | float) else mask(str(value))
            for name, value in vars(record).items()
            if name not in _STANDARD_ATTRIBUTES
        }
        if record.exc_info:
            entry["traceback"] = mask(self.formatException(record.exc_info))
        entry["@level"] = level_name(record.levelno)
        entry["@message"] = mask(record.getMessage())
        entry["@timestamp"] = time.isoformat(timespec="microseconds")
        return msgspec.json.encode(entry).decode()
