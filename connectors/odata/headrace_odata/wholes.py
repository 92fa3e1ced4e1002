"""A change may hold a part of a complex property. Downstream, that would replace the whole."""

from typing import Any

from headrace import Batch
from headrace_odata.keys import predicate_of
from headrace_odata.model import Model
from headrace_odata.service import Service


def with_wholes(records: Batch, model: Model, service: Service) -> Batch:
    """Asks for the entities that have such a part. What it gets may be newer than the change."""
    if not model.complex_types or not records:
        return records
    completed = list(records)
    for record in completed:
        if not (isinstance(after := record.after, dict) and isinstance(record.key, dict)):
            continue
        if partial := [n for n, v in after.items() if _is_partial(v, model.types.get(n), model)]:
            entity = service.entity(predicate_of(record.key, model))
            # One that is gone by now has nothing to give, and its delete follows.
            record.after = {
                name: entity[name] if name in partial else value
                for name, value in after.items()
                if name in entity or name not in partial
            }
    return Batch.of(completed)


def _is_partial(value: Any, type_name: str | None, model: Model) -> bool:
    return isinstance(value, dict) and any(
        name not in value or _is_partial(value[name], inner, model)
        for name, inner in model.complex_types.get(type_name or "", {}).items()
    )
