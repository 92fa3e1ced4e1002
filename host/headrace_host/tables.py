"""Writes the settings tables of Markdown pages from the config classes.

Usage: python -m headrace_host.tables [--check] PAGE ...

A table stands between `<!-- settings: module.Class -->` and `<!-- end -->`. Further classes after
`except` have their settings left out, for a page that links to their tables.
"""

import pkgutil
import re
from collections.abc import Iterator
from pathlib import Path

import click

from headrace import Config
from headrace.config.kinds import Kind

_TABLE = re.compile(
    r"(<!-- settings: ([\w.]+)(?: except ([\w. ]+))? -->\n).*?(<!-- end -->)", re.DOTALL
)


@click.command()
@click.argument("pages", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Change nothing, and fail if a table is out of date.")
def main(pages: tuple[Path, ...], check: bool) -> None:
    """Write the settings tables in PAGES from their config classes."""
    for page in pages:
        text = page.read_text()
        if (current := _TABLE.sub(_fill, text)) != text:
            if check:
                raise click.ClickException(f"a table in {page} is out of date: run `make format`")
            page.write_text(current)


def _fill(match: re.Match[str]) -> str:
    shared = {name for base in (match[3] or "").split() for name in _load(base).describe()}
    return match[1] + "".join(_rows(_load(match[2]), shared)) + match[4]


def _load(name: str) -> type[Config]:
    try:
        config = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise click.ClickException(f"cannot load {name}: {error}") from None
    if not (isinstance(config, type) and issubclass(config, Config)):
        raise click.ClickException(f"{name} is not a config class")
    return config


def _rows(config: type[Config], shared: set[str]) -> Iterator[str]:
    yield "| Setting | Type | Default | Meaning |\n|---|---|---|---|\n"
    is_the_sdks = config.__module__.startswith("headrace.config")
    for name, setting in config.describe().items():
        assert isinstance(setting.kind, Kind)
        if name not in shared and (is_the_sdks or not name.startswith("sdk.")):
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


if __name__ == "__main__":
    main()
