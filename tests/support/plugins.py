"""Commands that start plugins, and the journal that the puppet keeps."""

import json
import sys
from pathlib import Path

PUPPET = [sys.executable, str(Path(__file__).with_name("puppet.py"))]


def builtin(name):
    return [sys.executable, "-m", f"headrace_{name}"]


def as_text(settings):
    return {name: str(value) for name, value in settings.items()}


class Journal:
    def __init__(self, path):
        self.path = path

    def __str__(self):
        return str(self.path)

    def events(self, *kinds):
        text = self.path.read_text() if self.path.exists() else ""
        events = map(json.loads, text[: text.rfind("\n") + 1].splitlines())
        return [event for event in events if event[0] in kinds]

    def items(self, kind):
        """The arguments of all events of one kind, as one list."""
        return [item for event in self.events(kind) for item in event[1:]]
