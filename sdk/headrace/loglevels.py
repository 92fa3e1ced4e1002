"""The protocol's names for log levels. A go-plugin host demotes any other name to debug."""

import logging
from typing import Final

LEVELS: Final = {
    "trace": 5,
    "debug": logging.DEBUG,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "error": logging.ERROR,
}


def level_name(level: int) -> str:
    return next((name for name, number in LEVELS.items() if level <= number), "error")
