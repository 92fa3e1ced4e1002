"""Reads the key out of an entity's id, which is all that a delete need have, and spells it."""

import re
from base64 import urlsafe_b64encode
from typing import Any
from urllib.parse import quote, unquote

from headrace.record import Fields
from headrace.values import from_json, to_text
from headrace_odata.model import Model

_LITERAL = r"[\w.]*'(?:[^']|'')*'|[^,()'=]+"
_PAIR = re.compile(rf"(?:(\w+)=)?({_LITERAL})")
_PREDICATE = re.compile(rf"\w+\(({_PAIR.pattern}(?:,{_PAIR.pattern})*)\)(?:/[\w.]+\.\w+)?")
_SEGMENT_START = re.compile(r"(?:^|/)(?=\w+\()")
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_PREFIXES = {"Edm.String": "", "Edm.Binary": "binary", "Edm.Duration": "duration"}
_NUMERIC = {f"Edm.{name}" for name in ("Byte", "SByte", "Int16", "Int32", "Int64", "Decimal")}


def key_of(entity_id: str, model: Model, entity_set: str) -> Fields:
    """With values as JSON has them. Raises ValueError.

    The id may be as in `Orders(7)`, `Lines(Order=7,Sku='a')` or `Orders/7`, or the bare key.
    """
    text = unquote(entity_id, errors="strict")
    # From the left, since a quoted value may itself look like a later segment.
    for start in _SEGMENT_START.finditer(text):
        if match := _PREDICATE.fullmatch(text, start.end()):
            pairs = _PAIR.findall(match[1])
            literals = {name or model.key[0]: literal for name, literal in pairs}
            if len(pairs) != len(model.key) or literals.keys() != set(model.key):
                break
            return {name: _literal(literals[name], model.types.get(name)) for name in model.key}
    else:
        parts = entity_id.split("/")
        texts = parts[-len(model.key) :]
        if parts[-len(model.key) - 1 : -len(model.key)] == [entity_set]:
            texts = [unquote(part, errors="strict") for part in texts]
        elif len(parts) > 1 or "(" in text or not text:
            texts = []
        if len(texts) == len(model.key):
            return {n: _bare(t, model.types.get(n)) for n, t in zip(model.key, texts, strict=True)}
    raise ValueError(f"its id does not hold the key, {', '.join(model.key)}")


def predicate_of(key: Fields, model: Model) -> str:
    """As in `(Order=7,Sku='a')`, fit for an address."""
    pairs = (f"{name}={_spelled(value, model.types[name])}" for name, value in key.items())
    return quote(f"({','.join(pairs)})", safe="()=,'")


def _spelled(value: Any, type_name: str) -> str:
    text = urlsafe_b64encode(value).decode() if isinstance(value, bytes) else to_text(value)
    prefix = _PREFIXES.get(type_name, None if type_name.startswith("Edm.") else type_name)
    if prefix is None and re.fullmatch(r"[\w.:+-]+", text):
        return text
    return f"{prefix or ''}'" + text.replace("'", "''") + "'"


def _literal(text: str, type_name: str | None) -> Any:
    if text.endswith("'"):
        return text[text.index("'") + 1 : -1].replace("''", "'")
    if type_name is None:
        type_name = "Edm.Decimal" if _NUMBER.fullmatch(text) else "Edm.Guid"
        type_name = "Edm.Boolean" if text in ("true", "false") else type_name
    return _bare(text, type_name)


def _bare(text: str, type_name: str | None) -> Any:
    if type_name in _NUMERIC and _NUMBER.fullmatch(text):
        return from_json(text.removeprefix("+"))
    if type_name == "Edm.Boolean" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if type_name in _NUMERIC or type_name == "Edm.Boolean":
        raise ValueError(f"its id has a key that is no {type_name}")
    if type_name is None and _NUMBER.fullmatch(text):
        raise ValueError('its id does not show whether the key is text; leave out "keyFields"')
    return text
