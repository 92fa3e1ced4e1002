"""From one YAML document to pipelines. Version 1 keys things by id, and version 2 lists them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from headrace.client import Role
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines.configuration import START, STARTS
from headrace_host.pipelines.model import (
    DEAD_LETTER_ID,
    ID,
    ID_RULE,
    ConnectorSpec,
    DeadLetterSpec,
    PipelineSpec,
    Window,
)
from headrace_host.pipelines.nodes import Node
from headrace_host.pipelines.processors import FIELDS, build_step
from headrace_host.processors import Step

_PIPELINE_FIELDS = (
    "id",
    "status",
    "name",
    "description",
    "connectors",
    "processors",
    DEAD_LETTER_ID,
)
_CONNECTOR_FIELDS = (
    "id",
    "type",
    "plugin",
    "system",
    "stream",
    "start",
    "name",
    "settings",
    "processors",
)
_DEAD_LETTER_FIELDS = (
    "plugin",
    "system",
    "stream",
    "settings",
    "window-size",
    "window-nack-threshold",
)
_ROLES: tuple[Role, ...] = ("source", "destination")
_DEFAULT_DEAD_LETTER_SETTINGS = {"level": "warn", "message": "record delivery failed"}
_PLUGIN = {"type", "plugin", "system"}

Member = tuple[str | None, Node]
"""A pipeline, connector or processor, and its id if it was keyed by that."""


def document_fields(document: Node) -> dict[str, Node]:
    required = [] if "systems" in document.entries() else ["pipelines"]
    return document.fields(("version", "systems", "pipelines"), required)


def pipeline_members(fields: dict[str, Node]) -> list[Member]:
    if "pipelines" not in fields:
        return []
    pipelines = fields["pipelines"]
    if (version := fields.get("version")) and (text := version.text()):
        major = re.fullmatch(r"v?([12])(\.\d+)*", text.strip())
        if not major:
            version.fail(
                f'version "{text}" is not known; use 2.2, or 1.1 for pipelines keyed by id'
            )
        if pipelines.is_list != (major[1] == "2"):
            shape = "listed, each as `- id: ...`" if major[1] == "2" else "keyed by their id"
            pipelines.fail(f"in version {text}, pipelines are {shape}")
    return _members(pipelines, "a pipeline")


def parse_pipeline(member: Member) -> PipelineSpec:
    node = member[1]
    fields = node.fields(_PIPELINE_FIELDS, required=["connectors"])
    pipeline_id = _id(member, fields)
    stopped = False
    if (status := fields.get("status")) and status.text():
        stopped = status.choice(("running", "stopped")) == "stopped"
    members = _members(fields["connectors"], "a connector")
    connectors = _all_or_every_problem(partial(_connector, one) for one in members)
    steps = _processors(fields, "")
    dead_letters = _dead_letters(fields[DEAD_LETTER_ID]) if DEAD_LETTER_ID in fields else None
    sources, destinations = ([c for c in connectors if c.role == role] for role in _ROLES)
    if not sources or not destinations:
        node.fail(f'pipeline "{pipeline_id}" needs a source and a destination')
    pipeline = PipelineSpec(
        pipeline_id, stopped, sources, destinations, dead_letters, node.origin, steps
    )
    pipeline.check_ids()
    return pipeline


def _all_or_every_problem[T](steps: Iterable[Callable[[], T]]) -> list[T]:
    results = []
    problems: list[str] = []
    for step in steps:
        try:
            results.append(step())
        except InvalidPipeline as error:
            problems.extend(error.problems)
    if problems:
        raise InvalidPipeline(*problems)
    return results


def _members(node: Node, name: str) -> list[Member]:
    if node.is_list:
        return [(None, item) for item in node.items(name)]
    entries = node.entries()
    if "connectors" in entries or any(entries[key].is_text for key in _PLUGIN & entries.keys()):
        node.fail(f"start {name} with a dash, as in `- id: ...`")
    return [(key, Node(entry.value, name, entry.origin)) for key, entry in entries.items()]


def _id(member: Member, fields: dict[str, Node]) -> str:
    key, node = member
    given = fields["id"].text() if "id" in fields else key
    if not given:
        node.fail(f'{node.name} has no "id"')
    if key is not None and given != key:
        node.fail(f'{node.name} is keyed "{key}" but has the id "{given}"')
    if not ID.fullmatch(given):
        node.fail(f'the id "{given}" {ID_RULE}')
    return given


def _connector(member: Member) -> ConnectorSpec:
    node = member[1]
    required = ["type", "system" if "system" in node.entries() else "plugin"]
    fields = node.fields(_CONNECTOR_FIELDS, required)
    connector_id, role = _id(member, fields), fields["type"].choice(_ROLES)
    connector = _placed(connector_id, role, node, fields)
    return replace(connector, processors=_processors(fields, f"{connector_id}:"))


def _placed(connector_id: str, role: Role, node: Node, fields: dict[str, Node]) -> ConnectorSpec:
    """With its plugin or its system, and its own settings."""
    plugin, system, stream = (
        fields[name].text().strip() if name in fields else ""
        for name in ("plugin", "system", "stream")
    )
    if plugin and system:
        fields["plugin"].fail('give "plugin" or "system", not both: a system has its plugin')
    settings, origin, origins = _settings(node, fields)
    if start := fields.get("start"):
        if role != "source":
            start.fail('only a source has a "start"')
        settings[START], origins[START] = start.choice(STARTS), start.origin
    return ConnectorSpec(
        connector_id, role, plugin, settings, origin, origins, system=system, stream=stream
    )


def _settings(owner: Node, fields: dict[str, Node]) -> tuple[dict[str, str], str, dict[str, str]]:
    """The settings, the owner's origin, and the origin of each setting."""
    nodes = fields["settings"].entries() if "settings" in fields else {}
    texts = _all_or_every_problem(node.text for node in nodes.values())
    origins = {name: node.origin for name, node in nodes.items()}
    return dict(zip(nodes, texts, strict=True)), owner.origin, origins


def _dead_letters(node: Node) -> DeadLetterSpec:
    fields = node.fields(_DEAD_LETTER_FIELDS)
    connector = _placed(DEAD_LETTER_ID, "destination", node, fields)
    if not (connector.plugin or connector.system):
        settings = {**_DEFAULT_DEAD_LETTER_SETTINGS, **connector.settings}
        connector = replace(connector, plugin="builtin:log", settings=settings)

    keys = {"size": "window-size", "threshold": "window-nack-threshold"}
    given = {name: fields[key].count() for name, key in keys.items() if key in fields}
    window = Window(**given) if given else None
    if window and 0 < window.size <= window.threshold:
        node.fail('"window-nack-threshold" must be less than "window-size", unless that is 0')
    return DeadLetterSpec(connector, window)


def _processors(owner: dict[str, Node], prefix: str) -> list[Step]:
    members = _members(owner["processors"], "a processor") if "processors" in owner else []
    steps = _all_or_every_problem(partial(_processor, member, prefix) for member in members)
    for number, step in enumerate(steps):
        if step.id in (earlier.id for earlier in steps[:number]):
            members[number][1].fail(f'the processor id "{step.id}" is taken')
    return steps


def _processor(member: Member, prefix: str) -> Step:
    node = member[1]
    fields = node.fields(FIELDS)
    settings, _, origins = _settings(node, fields)
    return build_step(prefix + _id(member, fields), node, fields, settings, origins)
