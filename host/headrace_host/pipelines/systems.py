"""The `systems` block of a pipeline file."""

from headrace_host.pipelines.configuration import (
    DEFAULTS,
    NAME_RULE,
    PLUGIN,
    START,
    STARTS,
    STREAMS,
    SYSTEM_NAME,
    Entry,
    Rank,
)
from headrace_host.pipelines.nodes import Node

_FIELDS = ("plugin", "settings", "stream-defaults", "start", "streams")


def parse_system(name: str, node: Node) -> list[Entry]:
    if not SYSTEM_NAME.fullmatch(name):
        node.fail(NAME_RULE)
    fields = node.fields(_FIELDS)
    entries = []

    def add(key: str, text: str, place: Node, stream: str = "") -> None:
        entries.append(Entry(name, key, text, place.origin, Rank.PIPELINE_FILE, stream))

    if plugin := fields.get("plugin"):
        add(PLUGIN, plugin.text(), plugin)
    if start := fields.get("start"):
        add(DEFAULTS + START, start.choice(STARTS), start)
    for field, prefix in (("settings", ""), ("stream-defaults", DEFAULTS)):
        for key, value in _entries(fields, field).items():
            add(prefix + key, value.text(), value)
    for stream, settings in _entries(fields, "streams").items():
        for key, value in settings.entries().items():
            add(f"{STREAMS}{stream}.{key}", value.text(), value, stream)
    return entries


def _entries(fields: dict[str, Node], name: str) -> dict[str, Node]:
    return fields[name].entries() if name in fields else {}
