"""Environment variables in pipeline files."""

import re
from collections.abc import Mapping

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_REFERENCE = re.compile(
    rf"\$(?:\$|(?P<bare>{_NAME})|\{{(?P<name>{_NAME})(?::-(?P<default>[^{{}}]*))?\}}|(?P<open>\{{))"
)


def expand(text: str, environment: Mapping[str, str]) -> str:
    """Fills in `$NAME`, `${NAME}`, `${NAME:-default}` and `$$`. Raises ValueError."""

    def fill(match: re.Match[str]) -> str:
        if match[0] == "$$":
            return "$"
        if match["open"]:
            raise ValueError("write a variable as ${NAME} or ${NAME:-default}, and a dollar as $$")
        name = match["name"] or match["bare"]
        if match["default"] is not None:
            return environment.get(name) or match["default"]
        if name in environment:
            return environment[name]
        if match["bare"] and match[0] != text:  # it may well be part of a password
            raise ValueError("a $ starts a variable that is not set; write $$ for a dollar sign")
        raise ValueError(f"the environment variable {name} is not set")

    return _REFERENCE.sub(fill, text)
