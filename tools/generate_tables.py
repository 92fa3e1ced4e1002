"""Writes the settings tables of the docs from the config classes. With --check, fails if stale.

A table stands between `<!-- settings: module.Class -->` and `<!-- end -->`.
"""

import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from headrace import Config
from headrace.config.kinds import Kind

ROOT = Path(__file__).parent.parent
_TABLE = re.compile(r"(<!-- settings: ([\w.]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def rows(config: type[Config]) -> Iterator[str]:
    yield "| Setting | Type | Default | Meaning |\n|---|---|---|---|\n"
    is_the_sdks = config.__module__.startswith("headrace.config")
    for name, setting in config.describe().items():
        assert isinstance(setting.kind, Kind)
        if is_the_sdks or not name.startswith("sdk."):
            kind = ", ".join(f"`{choice}`" for choice in setting.kind.choices)
            kind = kind or ("secret" if setting.kind.secret else setting.kind.name)
            default = f"`{setting.default_text}`" if setting.default_text else ""
            cells = (
                f"`{name}`",
                kind,
                "required" if setting.required else default,
                setting.description,
            )
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def fill(match: re.Match[str]) -> str:
    return match[1] + "".join(rows(pkgutil.resolve_name(match[2]))) + match[3]


def main() -> None:
    for page in (*ROOT.glob("docs/*.md"), *ROOT.glob("connectors/*/README.md")):
        text = page.read_text()
        if (current := _TABLE.sub(fill, text)) != text:
            if "--check" in sys.argv:
                sys.exit(f"The settings table in {page} is out of date: run `make format`.")
            page.write_text(current)


if __name__ == "__main__":
    main()
