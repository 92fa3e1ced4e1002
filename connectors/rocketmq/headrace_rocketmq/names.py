"""The names of members: headrace@<random>@<topic>@<tags>, of which the last two are digests.

A broker lists a group's members without saying what each reads, so the names do.
"""

import secrets
from collections.abc import Iterable
from pathlib import Path

from headrace.cdc.place import digest
from headrace.folder import Note
from headrace_rocketmq.config import RocketSourceConfig

_OURS = "headrace@"


def random_name() -> str:
    return _OURS + secrets.token_hex(8)


def member_name(folder: Path, config: RocketSourceConfig) -> str:
    """It outlasts a crash, so that the next process need not wait for this one's locks."""
    note = Note(folder, "member")
    match note.load():
        case {"version": 1, "name": str(name)}:
            pass
        case _:
            name = random_name()
            note.save({"version": 1, "name": name})
    return f"{name}@{digest(config.topic)}@{digest('||'.join(sorted(config.tags)))}"


def on_same_topic(name: str, members: Iterable[str]) -> list[str]:
    """In order. Queues that fell to a member with another topic would never be read."""
    topic = name.split("@")[2:3]
    # A killed process can still be listed, under the same name as this one.
    return sorted({m for m in members if not m.startswith(_OURS) or m.split("@")[2:3] == topic})


def differ_in_tags(members: Iterable[str]) -> bool:
    return len({m.rpartition("@")[2] for m in members if m.startswith(_OURS)}) > 1
