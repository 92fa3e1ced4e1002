"""Relays what a plugin writes to its log."""

import logging
import re

import msgspec

from headrace.loglevels import LEVELS, level_name

_PREFIX = re.compile(r"\[(TRACE|DEBUG|INFO|WARN|ERROR)\] ?")


def relay(line: bytes, log: logging.Logger) -> str | None:
    """Logs one line of a plugin's output. Returns it if it was plain text and not a log entry."""
    try:
        entry = msgspec.json.decode(line, type=dict[str, object])
    except ValueError, RecursionError:
        entry = {}
    if "@message" in entry or "@level" in entry:
        level = LEVELS.get(str(entry.get("@level")), logging.INFO)
        fields = (f"{name}={value}" for name, value in entry.items() if not name.startswith("@"))
        log.log(level, "%s", " ".join([str(entry.get("@message", "")), *fields]).strip())
        return None
    text = line.decode(errors="replace").rstrip()
    if prefix := _PREFIX.match(text):
        log.log(LEVELS[prefix[1].lower()], "%s", text[prefix.end() :])
    elif text:
        log.info("%s", text)
    return text


def level_for_plugin(log: logging.Logger) -> str:
    return level_name(log.getEffectiveLevel())
