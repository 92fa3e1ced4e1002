"""A plugin's log: JSON lines on stderr, in the form that go-plugin hosts read, without secrets."""

import io
import logging
import os
import sys
from datetime import UTC, datetime
from typing import Any

import msgspec

from headrace.loglevels import LEVELS, level_name
from headrace.secrets import mask

_STANDARD_ATTRIBUTES = {*vars(logging.makeLogRecord({})), "message"}


def start() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    level = LEVELS.get(os.environ.get("CONDUIT_CONNECTOR_LOG_LEVEL", ""), logging.INFO)
    logging.basicConfig(level=level, handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.stderr.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    sys.stdout.flush()
    sys.stdout = sys.stderr = io.TextIOWrapper(
        _Masking(2, "w", closefd=False), "utf-8", "backslashreplace", line_buffering=True
    )


class _Masking(io.FileIO):
    """For what is printed, tracebacks of other threads included."""

    def write(self, data: Any) -> int:
        rest = mask(bytes(data).decode(errors="replace")).encode()
        while rest:
            rest = rest[super().write(rest) :]
        return len(data)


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
