"""From one YAML document to pipelines. Version 1 keys things by id, and version 2 lists them."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from headrace.client import Role
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines.model import ConnectorSpec, DeadLetterSpec, PipelineSpec, Window
from headrace_host.pipelines.nodes import Node
from headrace_host.pipelines.processors import FIELDS, build_step
from headrace_host.processors import Step

DEAD_LETTER_ID = "dead-letter-queue"

_PIPELINE_FIELDS = (
    "id",
    "status",
    "name",
    "description",
    "connectors",
    "processors",
    DEAD_LETTER_ID,
)
_CONNECTOR_FIELDS = ("id", "type", "plugin", "name", "settings", "processors")
_DEAD_LETTER_FIELDS = ("plugin", "settings", "window-size", "window-nack-threshold")
_ROLES: tuple[Role, ...] = ("source", "destination")
_DEFAULT_DEAD_LETTER_SETTINGS = {"level": "warn", "message": "record delivery failed"}
_PLUGIN = {"type", "plugin"}
_ID = re.compile(r"[A-Za-z0-9_:.-]{1,128}")

Member = tuple[str | None, Node]
"""A pipeline, connector or processor, and its id if it was keyed by that."""


def pipeline_members(document: Node) -> list[Member]:
    fields = document.fields(("version", "pipelines"), required=["pipelines"])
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
    connectors = _connectors(fields["connectors"])
    steps = _processors(fields, "")
    dead_letters = _dead_letters(fields[DEAD_LETTER_ID]) if DEAD_LETTER_ID in fields else None
    sources, destinations = ([c for c in connectors if c.role == role] for role in _ROLES)
    if not sources or not destinations:
        node.fail(f'pipeline "{pipeline_id}" needs a source and a destination')
    return PipelineSpec(
        pipeline_id, stopped, sources, destinations, dead_letters, node.origin, steps
    )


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
    if not _ID.fullmatch(given):
        node.fail(f'the id "{given}" must be at most 128 letters, digits and marks from "-_:."')
    return given


def _connectors(node: Node) -> list[ConnectorSpec]:
    members = _members(node, "a connector")
    connectors = _all_or_every_problem(partial(_connector, member) for member in members)
    taken = {DEAD_LETTER_ID}
    for connector in connectors:
        if connector.id in taken:
            raise InvalidPipeline(f'{connector.origin}: the connector id "{connector.id}" is taken')
        taken.add(connector.id)
    return connectors


def _connector(member: Member) -> ConnectorSpec:
    node = member[1]
    fields = node.fields(_CONNECTOR_FIELDS, required=["type", "plugin"])
    connector_id = _id(member, fields)
    return ConnectorSpec(
        connector_id,
        fields["type"].choice(_ROLES),
        fields["plugin"].text().strip(),
        *_settings(node, fields),
        _processors(fields, f"{connector_id}:"),
    )


def _settings(owner: Node, fields: dict[str, Node]) -> tuple[dict[str, str], str, dict[str, str]]:
    """The settings, the owner's origin, and the origin of each setting."""
    nodes = fields["settings"].entries() if "settings" in fields else {}
    texts = _all_or_every_problem(node.text for node in nodes.values())
    origins = {name: node.origin for name, node in nodes.items()}
    return dict(zip(nodes, texts, strict=True)), owner.origin, origins


def _dead_letters(node: Node) -> DeadLetterSpec:
    fields = node.fields(_DEAD_LETTER_FIELDS)
    plugin = fields["plugin"].text().strip() if "plugin" in fields else ""
    settings, origin, origins = _settings(node, fields)
    if not plugin:
        plugin, settings = "builtin:log", _DEFAULT_DEAD_LETTER_SETTINGS | settings
    connector = ConnectorSpec(DEAD_LETTER_ID, "destination", plugin, settings, origin, origins)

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
