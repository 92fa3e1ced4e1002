"""Config classes: declaring settings, and reading them from a host's flat map of text."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import MISSING, dataclass
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import (
    Any,
    ClassVar,
    Self,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from headrace.config.kinds import Kind, kind_of, to_setting_text
from headrace.errors import ConfigError
from headrace.secrets import Secret
from headrace.suggest import did_you_mean

type Problems = Iterator[tuple[str, str]]
"""Pairs of a setting's name and what is wrong with it."""


def setting(
    description: str,
    *,
    default: Any = MISSING,
    name: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    secret_keys: str | None = None,
) -> Any:
    """Declares a setting. It is required unless it has a default.

    Users know it as `name`, or else as the attribute's name in camelCase. An attribute of type
    `dict[str, T]` collects the settings `name.*`; if T is a Config, those of the form `name.*.x`.
    `secret_keys` is a regular expression for those of its keys whose values are secrets. An
    attribute of type `C | None`, for a Config C, has the settings `name.x` if any is given.
    """
    declared = {
        "description": description,
        "name": name,
        "minimum": minimum,
        "maximum": maximum,
        "secret_keys": secret_keys,
    }
    if default is MISSING:
        return dataclasses.field(metadata=declared)
    return dataclasses.field(metadata=declared, default_factory=lambda: copy(default))


@dataclass(frozen=True)
class Setting:
    """One declared setting."""

    name: str
    description: str
    minimum: float | None
    maximum: float | None
    secret_keys: str | None
    default: Any
    wildcard: bool
    kind: Kind | type[Config]

    @property
    def required(self) -> bool:
        return self.default is MISSING and not self.wildcard

    @property
    def default_text(self) -> str:
        return "" if self.default is MISSING else to_setting_text(self.default)

    def parse(self, name: str, text: str) -> Any:
        assert isinstance(self.kind, Kind)
        if self.secret_keys and re.search(self.secret_keys, name):
            return Secret(text)
        try:
            value = self.kind.parse(text)
            if value == [] and self.required:
                raise ValueError("is an empty list")
            if isinstance(value, timedelta) and value < timedelta(0):
                raise ValueError("is negative")
            if self.minimum is not None and value < self.minimum:
                raise ValueError(f"is less than {self.minimum}")
            if self.maximum is not None and value > self.maximum:
                raise ValueError(f"is more than {self.maximum}")
        except ValueError as error:
            shown = "the value" if self.kind.secret or len(text) > 200 else f'"{text}"'
            raise ValueError(f"{shown} {error}") from None
        return value


@dataclass_transform(kw_only_default=True, field_specifiers=(setting,))
class Config:
    """A group of settings: annotated attributes, each assigned `setting(...)`."""

    aliases: ClassVar[Mapping[str, str]] = {}
    """Other spellings of names, or of the beginnings of names."""
    refused: ClassVar[Mapping[str, str]] = {}
    """Names that users may bring from other tools, `*` allowed, with what to use instead."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False)

    def check(self) -> Problems:
        """Override to check settings against each other. Runs once each is valid by itself."""
        return iter(())

    @classmethod
    def parse(cls, settings: Mapping[str, str]) -> Self:
        """Reads settings as typed. Raises ConfigError, with every problem at once."""
        unread: dict[str, str] = {}
        problems: dict[str, str] = {}
        for typed, text in settings.items():
            name = typed.strip()
            for alias, official in cls.aliases.items():
                name = official + name.removeprefix(alias) if name.startswith(alias) else name
            if unread.setdefault(name, text) != text:
                problems[typed] = f'is also given, with another value, as "{name}"'
        config = cls._take(unread, "", problems)
        for name in unread:
            advice = next((a for like, a in cls.refused.items() if fnmatchcase(name, like)), None)
            hint = f"is not supported; {advice}" if advice else None
            problems[name] = hint or "is not known" + did_you_mean(name, _spelled_like(name, cls))
        if problems:
            raise ConfigError(problems)
        assert config is not None
        return config

    @classmethod
    def describe(cls) -> dict[str, Setting]:
        """Every setting by its full name, wildcards included."""
        described = {}
        for declared in _declared(cls).values():
            if isinstance(declared.kind, Kind):
                described[declared.name + ".*" * declared.wildcard] = declared
            else:
                for name, inner in declared.kind.describe().items():
                    if not declared.wildcard and inner.required:  # only once the group is used
                        inner = dataclasses.replace(inner, default=None)
                    described[f"{declared.name}{'.*' * declared.wildcard}.{name}"] = inner
        return described

    @classmethod
    def _take(cls, unread: dict[str, str], prefix: str, problems: dict[str, str]) -> Self | None:
        """Builds the config from the settings under `prefix`, which it removes from `unread`."""
        problems_before = len(problems)

        def take(declared: Setting, name: str) -> Any:
            if not isinstance(declared.kind, Kind):
                given = any(key.startswith(f"{name}.") for key in unread)
                return declared.kind._take(unread, f"{name}.", problems) if given else None
            try:
                text = unread.pop(name, "")
                # Trimmed as in Conduit, except where the spaces are surely meant.
                if text := text if declared.kind.secret or text == "\t" else text.strip():
                    return declared.parse(name, text)
                if declared.required:
                    raise ValueError("is required")
            except ValueError as error:
                problems[name] = str(error)
            return copy(declared.default)

        values = {}
        # Exact names go first, so that a wildcard gets only what is left.
        for attribute, declared in sorted(_declared(cls).items(), key=lambda d: d[1].wildcard):
            name = prefix + declared.name
            if declared.wildcard:
                keys = _wildcard_keys(unread, f"{name}.", declared)
                values[attribute] = {key: take(declared, f"{name}.{key}") for key in keys}
            else:
                values[attribute] = take(declared, name)
        if len(problems) > problems_before:
            return None
        config = cls(**values)
        problems.update((prefix + name, why) for name, why in config.check())
        return config


def _declared(cls: type) -> dict[str, Setting]:
    """By attribute."""
    hints = get_type_hints(cls)
    settings = {}
    for field in dataclasses.fields(cls):
        if not field.metadata:
            raise TypeError(f"{cls.__name__}.{field.name} must be declared with setting(...)")
        hint = hints[field.name]
        if wildcard := get_origin(hint) is dict:
            hint = get_args(hint)[1]
        groups = [
            t for t in (hint, *get_args(hint)) if isinstance(t, type) and issubclass(t, Config)
        ]
        settings[field.name] = Setting(
            **{**field.metadata, "name": field.metadata["name"] or _camel_case(field.name)},
            default=MISSING if field.default_factory is MISSING else field.default_factory(),
            wildcard=wildcard,
            kind=groups[0] if groups else kind_of(hint),
        )
    return settings


def _camel_case(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


def _wildcard_keys(unread: dict[str, str], prefix: str, declared: Setting) -> list[str]:
    """What `*` stands for in the given settings. Sorted, because a host's map has no order."""
    keys = {name.removeprefix(prefix) for name in unread if name.startswith(prefix)} - {""}
    if not isinstance(declared.kind, Kind):
        return sorted({key.split(".")[0] for key in keys})
    blank = {key for key in keys if not unread[prefix + key].strip()}
    for key in blank:
        del unread[prefix + key]
    return sorted(keys - blank)


def _spelled_like(name: str, cls: type[Config]) -> Iterator[str]:
    """The known names, with each `*` filled in from the same place in `name`."""
    typed = dict(enumerate(name.split(".")))
    for known in cls.describe():
        parts = enumerate(known.split("."))
        yield ".".join(typed.get(index, "*") if part == "*" else part for index, part in parts)
