"""Spark's errors, which are pages of stack traces, as one line and an instruction."""

import re

from headrace.secrets import mask
from headrace_host.errors import PipelineError

_LONGEST = 600
_SKIP = 'set "skipMissing" to true to go on with the oldest that is left'
_INSTALL = 'every executor needs this Python, with "headrace[spark]"; see PYSPARK_PYTHON'
_PRODUCER = "Spark cannot read it, so run without --spark until the group is past it"
# By what the text holds, the advice. Anything else may pass, and is tried again.
_FATAL = {
    r"messages are gone: ": _SKIP,
    r"ModuleNotFoundError|PYTHON_VERSION_MISMATCH|Cannot run program": _INSTALL,
    r"overflows when converting to Spark's": _PRODUCER,
    r"(Authentication|Authorization|SSLHandshake)Exception": "check the login and its rights",
    r"ConfigException|InvalidConfigurationException|PatternSyntax": "check the source's settings",
    r"UnsupportedFileSystem|No FileSystem for scheme|ClassNotFoundException": (
        "check --checkpoints and Spark's jars"
    ),
}
_DATA_LOSS = re.compile(r"Some data may have been lost.*?Reason:\s*", re.DOTALL)
_CAUSE = re.compile(r"^(?:Caused by: |: )?((?:\w+\.)*\w*(?:Exception|Error)\b.*)", re.MULTILINE)


def explain(error: BaseException) -> PipelineError:
    text = _DATA_LOSS.sub("messages are gone: ", mask(str(error)))
    for sign, advice in _FATAL.items():
        if found := re.search(rf"^.*(?:{sign}).*", text, re.MULTILINE):
            return PipelineError(f"Spark: {_gist(found[0])}; {advice}", fatal=True)
    lines = _CAUSE.findall(text) or text.strip().splitlines()[:1] or [type(error).__name__]
    return PipelineError(f"Spark: {_gist(lines[-1])}", fatal=False)


def _gist(line: str) -> str:
    """Spark puts its own words in front of the cause's."""
    for opening in ("terminated with exception: ", "executor driver): ", "Caused by: "):
        line = line.rpartition(opening)[2]
    line = re.sub(r".*(?=messages are gone: )", "", line)
    line = re.sub(r"\b(?:[a-z]\w*\.){2,}(?=[A-Z])", "", line)  # Java's packages
    return re.sub(r"\s*SQLSTATE: \w+", "", line).strip(" :.")[:_LONGEST]
