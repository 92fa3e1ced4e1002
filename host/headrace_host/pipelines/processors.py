"""From a processor's entry in a pipeline file to a step that is ready to run."""

import logging
from collections.abc import Mapping

from headrace import ConfigError
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines.nodes import Node
from headrace_host.processors import Condition, Step, find

log = logging.getLogger("headrace")

FIELDS = ("id", "plugin", "type", "condition", "settings", "workers")


def build_step(
    step_id: str,
    node: Node,
    fields: Mapping[str, Node],
    settings: Mapping[str, str],
    origins: Mapping[str, str],
) -> Step:
    names = [fields[name] for name in ("plugin", "type") if name in fields]
    if len({name.text() for name in names}) != 1:
        node.fail(f'processor "{step_id}" needs one "plugin" (or "type", its older name)')
    try:
        processor = find(names[0].text().strip()).parse(settings)
    except LookupError as error:
        names[0].fail(str(error))
    except ConfigError as error:
        raise InvalidPipeline(
            *(
                f'{origins.get(name, node.origin)}: processor "{step_id}": setting "{name}": {why}'
                for name, why in error.problems.items()
            )
        ) from None

    # Both only tune Conduit, so a file that has them still runs.
    if (workers := fields.get("workers")) and workers.text() and workers.count() > 1:
        log.warning(
            '%s: "workers" has no effect, as a processor takes whole batches in order; '
            "for more cores, run more pipelines",
            workers.origin,
        )
    for name in [f"sdk.schema.{name}" for name, on in processor.schema_switches.items() if not on]:
        log.warning(
            '%s: "%s" has no effect and can be left out: processors always get decoded values, '
            "and keep their types",
            origins.get(name, node.origin),
            name,
        )
    return Step(step_id, processor, _condition(fields.get("condition")))


def _condition(node: Node | None) -> Condition | None:
    if not node or not node.text().strip():
        return None
    try:
        return Condition(node.text())
    except ValueError as error:
        node.fail(f'"condition": {error}')
