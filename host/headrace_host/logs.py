"""The host's log: one line for each event, on stderr."""

import logging
import sys

from headrace.loglevels import LEVELS, level_name

# Messages can quote record data, which must not drive the terminal.
_CONTROL_CHARACTERS = {
    code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"
}


def printable(text: str) -> str:
    return text.translate(_CONTROL_CHARACTERS)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stamp = logging.Formatter().formatTime(record, "%Y-%m-%d %H:%M:%S")
        subject = record.name.removeprefix("headrace").removeprefix(".")
        text = f"{subject}: {self.format(record)}" if subject else self.format(record)
        text = printable(text).replace("\n", "\n    ")
        try:
            # Looked up now, because the progress display replaces sys.stderr while it is shown.
            sys.stderr.write(f"{stamp} {level_name(record.levelno).upper():5} {text}\n")
        except OSError:  # a closed log must not stop the data
            self.handleError(record)


def start(level: str) -> None:
    logging.basicConfig(
        level=LEVELS[level], handlers=[_Handler()], format="%(message)s", force=True
    )
