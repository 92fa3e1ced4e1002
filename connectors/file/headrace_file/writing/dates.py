"""Java's date patterns, as SimpleDateFormat spells them in English."""

import re
from collections.abc import Callable
from datetime import UTC, datetime

_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
_PIECE = re.compile(r"''|'((?:[^']|'')+)'|([A-Za-z])\2*|'")
_NUMBERS: dict[str, Callable[[datetime], int]] = {
    "y": lambda time: time.year,
    "Y": lambda time: time.isocalendar().year,
    "M": lambda time: time.month,
    "w": lambda time: time.isocalendar().week,
    "D": lambda time: time.timetuple().tm_yday,
    "d": lambda time: time.day,
    "H": lambda time: time.hour,
    "k": lambda time: time.hour or 24,
    "K": lambda time: time.hour % 12,
    "h": lambda time: time.hour % 12 or 12,
    "m": lambda time: time.minute,
    "s": lambda time: time.second,
}


class DatePattern:
    def __init__(self, pattern: str) -> None:
        """Raises ValueError."""
        self._pattern = pattern
        self.format(datetime.now(UTC))

    def format(self, time: datetime) -> str:
        return checked_folder(_PIECE.sub(lambda piece: _spell(piece, time), self._pattern))


def checked_folder(folder: str) -> str:
    """Raises ValueError for one that would lie outside the root, or be hidden in it."""
    parts = [part for part in folder.split("/") if part not in ("", ".")]
    if folder.startswith("/") or any(part.startswith(".") for part in parts):
        raise ValueError("gives a folder that is absolute, hidden or outside the root")
    if not folder.isprintable() or max(map(len, map(str.encode, parts)), default=0) > 255:
        raise ValueError("gives a folder whose name is too long or has a control character")
    if len(folder.encode()) > 700:
        raise ValueError("gives a folder whose path is too long")
    return "/".join(parts)


def _spell(piece: re.Match[str], time: datetime) -> str:
    letter, count = piece[2], len(piece[0])
    if piece[0] == "'":
        raise ValueError("has a quote that is not closed")
    if not letter:
        return (piece[1] or "''").replace("''", "'")
    if letter == "E" or (letter == "M" and count > 2):
        name = _DAYS[time.weekday()] if letter == "E" else _MONTHS[time.month - 1]
        return name if count > 3 else name[:3]
    if letter == "a":
        return "AM" if time.hour < 12 else "PM"
    if letter not in _NUMBERS:
        known = "".join(_NUMBERS)
        raise ValueError(f"has the letter {letter}, not one of {known}Ea; put text in 'quotes'")
    number = _NUMBERS[letter](time)
    return f"{number % 100 if letter in 'yY' and count == 2 else number:0{count}}"
