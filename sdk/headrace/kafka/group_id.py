"""Which consumer group a source belongs to."""

import uuid
from datetime import UTC, datetime

from headrace import Fatal
from headrace.component import Context
from headrace.folder import Note

UNIQUE = "@UniqueWithPrefix."


def resolve_group(configured: str, stored: str | None, context: Context) -> str:
    """`stored` is the group that the position names."""
    if configured.startswith(UNIQUE):
        prefix = configured.removeprefix(UNIQUE)
        group = stored if stored and stored.startswith(f"{prefix}.") else _unique(prefix, context)
    else:
        group = configured or stored or f"headrace.{context.connector_id}"
    if stored not in (None, group):
        raise Fatal(
            f'the stored position belongs to the group "{stored}", not to "{configured}"; '
            "to start afresh in another group, give the connector a new id"
        )
    return group


def _unique(prefix: str, context: Context) -> str:
    """It is on disk before it is used, or a crash would start another group further on."""
    note = Note(context.state_dir, "group")
    if (known := str(note.load() or "")).startswith(f"{prefix}."):
        return known
    group = f"{prefix}.{uuid.uuid4().hex[:12]}.{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    note.save(group)
    return group
