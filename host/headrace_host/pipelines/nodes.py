"""YAML as it was typed: every scalar is text, and every value knows its line."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NoReturn

import yaml

from headrace.suggest import did_you_mean
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines.variables import expand

_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"


@dataclass(frozen=True)
class Node:
    """A value, with the name that messages call it by. Asking for another shape fails."""

    value: yaml.Node
    name: str
    origin: str

    @classmethod
    def at(cls, value: yaml.Node, name: str, place: yaml.Node) -> Node:
        return cls(value, name, f"{place.start_mark.name}:{place.start_mark.line + 1}")

    @property
    def is_null(self) -> bool:
        return bool(self.value.tag == _NULL)

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, yaml.SequenceNode)

    @property
    def is_text(self) -> bool:
        return isinstance(self.value, yaml.ScalarNode)

    def fail(self, problem: str) -> NoReturn:
        raise InvalidPipeline(f"{self.origin}: {problem}")

    def text(self) -> str:
        if self.is_list:
            self.fail(f"{self.name} must be text; write a list as a,b,c, and quote a leading [")
        if not self.is_text:
            self.fail(
                f"{self.name} must be text; write nested names as a.b, and quote a leading {{"
            )
        if self.value.tag.startswith("!"):
            self.fail(f"{self.name} starts with !, which YAML takes for a tag; put it in quotes")
        try:
            text = "" if self.is_null else expand(self.value.value, os.environ)
            text.encode()
        except UnicodeEncodeError:
            self.fail(f"{self.name} is not valid Unicode")
        except ValueError as error:
            self.fail(f"{self.name}: {error}")
        return text

    def choice[ChoiceT: str](self, choices: Sequence[ChoiceT]) -> ChoiceT:
        text = self.text()
        if text.strip().lower() not in choices:
            self.fail(f'{self.name} must be {" or ".join(choices)}, not "{text}"')
        return choices[choices.index(text.strip().lower())]

    def count(self) -> int:
        text = self.text()
        if not text.isdecimal() or len(text) > 18:
            self.fail(f'{self.name} must be a whole number from 0 up, not "{text}"')
        return int(text)

    def items(self, name: str) -> list[Node]:
        return [Node.at(item, name, item) for item in self.value.value]

    def entries(self) -> dict[str, Node]:
        if self.is_null:
            return {}
        if not isinstance(self.value, yaml.MappingNode):
            self.fail(f"{self.name} must be made of `name: value` lines")
        return _entries(self.value, set())

    def fields(self, known: Collection[str], required: Collection[str] = ()) -> dict[str, Node]:
        """Entries with known names. Those that start with `x-` are the user's own, for anchors."""
        fields = self.entries()
        problems = [
            f'{node.origin}: "{name}" is not a field of {self.name}'
            + (did_you_mean(name, known) or "; is its indentation right?")
            for name, node in fields.items()
            if name not in known and not name.startswith("x-")
        ] or [
            f'{self.origin}: {self.name} has no "{name}"'
            for name in required
            if name not in fields or fields[name].is_null
        ]
        if problems:
            raise InvalidPipeline(*problems)
        return fields


def _entries(mapping: yaml.MappingNode, merged: set[int]) -> dict[str, Node]:
    """`merged` holds the mappings already taken in, since `<<` can repeat or form a loop."""
    merged.add(id(mapping))
    own: dict[str, Node] = {}
    inherited: dict[str, Node] = {}
    for key, value in mapping.value:
        node = Node.at(value, f'"{key.value}"' if isinstance(key.value, str) else "a name", key)
        if key.tag == _MERGE:
            for parent in value.value if node.is_list else [value]:
                if not isinstance(parent, yaml.MappingNode):
                    node.fail("<< takes a mapping, or a list of them")
                if id(parent) not in merged:
                    inherited = _entries(parent, merged) | inherited
            continue
        name = Node.at(key, "a name", key).text()
        if name in own:
            node.fail(f'"{name}" is already given at {own[name].origin}')
        own[name] = node
    return inherited | own
