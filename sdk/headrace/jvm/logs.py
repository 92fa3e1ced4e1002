"""Brings what Java prints into the plugin's log, where secrets are masked."""

import logging
import os
import re
import threading

log = logging.getLogger("java")

_ENTRY = re.compile(r"\[([A-Z]+)\] (.*)")
_FRAME = re.compile(r"\s+(at |\.\.\. \d+ )")
_LEVELS = {
    "ERROR": logging.ERROR,
    "SEVERE": logging.ERROR,
    "WARN": logging.WARNING,
    "WARNING": logging.WARNING,
}
_LONGEST_LINE = 2**20


def options() -> list[str]:
    """Java libraries say much at `info`, so that is our `debug`."""
    level = "info" if log.isEnabledFor(logging.DEBUG) else "warn"
    return [
        f"-Dorg.slf4j.simpleLogger.defaultLogLevel={level}",
        "-Dorg.slf4j.simpleLogger.levelInBrackets=true",
        "-Dorg.slf4j.simpleLogger.showThreadName=false",
        "-Dorg.slf4j.simpleLogger.showShortLogName=true",
        "-Djava.util.logging.SimpleFormatter.format=[%4$s] %3$s - %5$s%n",
    ]


def open_pipe() -> str:
    """Returns a path. What is written to it is logged."""
    reading, writing = os.pipe()
    threading.Thread(target=_relay, args=[reading], daemon=True).start()
    return f"/dev/fd/{writing}"


def _relay(descriptor: int) -> None:
    level = logging.INFO
    with os.fdopen(descriptor, encoding="utf-8", errors="replace") as pipe:
        while line := pipe.readline(_LONGEST_LINE):
            if entry := _ENTRY.match(line):
                level, line = _LEVELS.get(entry[1], logging.DEBUG), entry[2]
            if line.strip():  # a line with no level continues the entry before it
                log.log(logging.DEBUG if _FRAME.match(line) else level, "%s", line.rstrip())
