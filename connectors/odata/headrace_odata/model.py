"""What the service's `$metadata` says about the entities that are read."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


class Model(NamedTuple):
    key: Sequence[str]
    types: Mapping[str, str]
    """Of the properties, as in `Edm.Int32`."""
    complex_types: Mapping[str, Mapping[str, str]] = {}
    """Those that the properties have, at any depth, each with the types of its own."""


def read_model(document: bytes, segments: Sequence[str]) -> Model:
    """Follows a path through entity sets, casts and navigation properties. Raises ValueError."""
    try:
        root = ElementTree.fromstring(document)
    except ElementTree.ParseError, LookupError:
        raise ValueError("it is not XML") from None
    schemas = _Schemas(root)
    type_name = schemas.type_of_set(segments[0])
    for segment in segments[1:]:
        type_name = schemas.type_after(type_name, segment)
    lineage = list(schemas.lineage(type_name))
    key = [ref.get("Name", "") for own in lineage for ref in own.iterfind("{*}Key/{*}PropertyRef")]
    types = schemas.properties(type_name)
    if not key or not types.keys() >= set(key):
        raise ValueError(f"{type_name} has no key among its own properties")
    return Model(key, types, schemas.complex_types(types.values()))


class _Schemas:
    def __init__(self, root: Element) -> None:
        self._root = root
        self._named = {
            f"{schema.get(prefix)}.{member.get('Name')}": member
            for schema in root.iterfind(".//{*}Schema")
            for prefix in ("Namespace", "Alias")
            if schema.get(prefix)
            for member in schema
        }

    def type_of_set(self, name: str) -> str:
        for member in self._root.iterfind(".//{*}EntityContainer/*"):
            if member.get("Name") == name and (
                kind := member.get("EntityType", member.get("Type"))
            ):
                return kind
        raise ValueError(f'it has no entity set "{name}"')

    def type_after(self, type_name: str, segment: str) -> str:
        if segment in self._named and self._named[segment].tag.endswith("}EntityType"):
            return segment
        for own in self.lineage(type_name):
            for member in own.iterfind("{*}NavigationProperty"):
                if member.get("Name") == segment:
                    return member.get("Type", "").removeprefix("Collection(").removesuffix(")")
        raise ValueError(f'"{segment}" is neither a type nor a navigation property of {type_name}')

    def lineage(self, type_name: str | None) -> Iterator[Element]:
        """The type, and then its bases."""
        passed = set()
        while type_name and type_name not in passed:
            passed.add(type_name)
            if (own := self._named.get(type_name)) is None:
                raise ValueError(f"it does not describe {type_name}")
            yield own
            type_name = own.get("BaseType")

    def properties(self, type_name: str) -> dict[str, str]:
        return {
            member.get("Name", ""): self.underlying(member.get("Type", ""))
            for own in self.lineage(type_name)
            for member in own.iterfind("{*}Property")
        }

    def complex_types(self, type_names: Iterable[str]) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        waiting = list(type_names)
        while waiting:
            own = self._named.get(name := waiting.pop())
            if name not in found and own is not None and own.tag.endswith("}ComplexType"):
                with contextlib.suppress(ValueError):  # its base may be in another document
                    found[name] = self.properties(name)
                    waiting += found[name].values()
        return found

    def underlying(self, type_name: str) -> str:
        definition = self._named.get(type_name)
        if definition is None or not definition.tag.endswith("}TypeDefinition"):
            return type_name
        return definition.get("UnderlyingType", type_name)
