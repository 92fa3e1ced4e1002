"""What workers log, and what of Spark's own output reaches the host's log."""

import logging
import re
from collections import deque
from typing import IO

from headrace.loglevels import LEVELS
from headrace.secrets import mask
from headrace_host.logs import printable

log = logging.getLogger("headrace.spark")

_OURS = re.compile(r"\S+ \S+ \[(\w+)\] (headrace\S*): (.*)")
_SPARKS = re.compile(r"\S+ \S+ (WARN|ERROR) (\S+): (.*)")
# These come with every job, or repeat an error that the host explains in its own words.
_NOISE = re.compile(
    r"NativeCodeLoader|ResolveWriteToStream|AdminClientConfig|MicroBatchExecution|Utils"
    r"|DAGScheduler|AppInfoParser|KafkaDataConsumer|KafkaSourceProvider|ProcessingTimeExecutor"
)


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record)).replace("\n", " ")


def start_in_worker(level: int) -> None:
    """Logs to the executor's stderr. The worker may run the user's code too, so root is left."""
    ours = logging.getLogger("headrace")
    ours.setLevel(level)
    if not ours.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(_OneLine("%(asctime)s [%(levelname)s] %(name)s: %(message)s"))
        ours.addHandler(handler)
        ours.propagate = False


def silence_py4j() -> None:
    """It logs tracebacks for errors that it also raises, and at debug level every argument."""
    logging.getLogger("py4j").setLevel(logging.CRITICAL + 1)
    logging.getLogger().addFilter(lambda record: "/py4j/" not in record.pathname)


def relay(output: IO[bytes], recent: deque[str]) -> None:
    """Logs the driver JVM's output until it ends. With a local master, the workers' is in it."""
    levels = logging.getLevelNamesMapping()
    with output:
        for line in output:
            text = mask(line.decode(errors="replace").rstrip())
            if not text or text[0].isspace() or text.startswith("Traceback"):
                log.log(LEVELS["trace"], "%s", text)
                continue
            recent.append(text)
            if ours := _OURS.fullmatch(text):
                logger = logging.getLogger(ours[2])
                level = levels.get(ours[1], logging.DEBUG)
                # The worker has applied the level, which is lower for a dead-letter queue.
                logger.handle(logger.makeRecord(logger.name, level, "", 0, "%s", (ours[3],), None))
            elif (sparks := _SPARKS.fullmatch(text)) and not _NOISE.fullmatch(sparks[2]):
                log.warning("%s", sparks[3].partition("Traceback")[0].rstrip(" :;"))
            else:
                log.debug("%s", text.partition("Traceback")[0])
