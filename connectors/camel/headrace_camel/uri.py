"""Endpoint URIs, read without a JVM."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_plus

SECRET_NAME = r"(?i)pass(?!ive)|pwd|secret|token|key$|credential|authorization|signature|sig$|jaas"

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]*):\S.*", re.DOTALL)
# Camel takes what is inside RAW(...) or RAW{...} as it is, ampersands too.
_VALUE = r"(?:RAW\((.*?)\)(?=&|$)|RAW\{(.*?)\}(?=&|$)|([^&]*))"
_OPTION = re.compile(rf"([^&=]+)={_VALUE}", re.DOTALL)
_NAME = re.compile(r"([\w.-]+)=")
_LOGIN = re.compile(r"[^:/@?]:([^/?]+)@")


@dataclass(frozen=True, repr=False)
class Uri:
    text: str
    scheme: str
    options: Mapping[str, str] = field(default_factory=dict)
    """By name in lower case and without hyphens, since Camel is as lenient."""

    @classmethod
    def parse(cls, text: str) -> Uri:
        if not (found := _SCHEME.fullmatch(text := text.strip())):
            raise ValueError("is not an endpoint URI, such as file:inbox or jms:queue:orders")
        options = {
            plain_name(name): round_raw or curly_raw or unquote_plus(value)
            for name, round_raw, curly_raw, value in _OPTION.findall(text.partition("?")[2])
        }
        return cls(text, found[1], options)

    def with_defaults(self, defaults: Mapping[str, str]) -> str:
        missing = [f"{k}={v}" for k, v in defaults.items() if plain_name(k) not in self.options]
        if not missing:
            return self.text
        return self.text.rstrip("?&") + ("&" if "?" in self.text[:-1] else "?") + "&".join(missing)


def plain_name(option: str) -> str:
    return option.lower().replace("-", "")


def passwords_in(text: str) -> Iterator[str]:
    """Those of a URI, and of the URIs in its options, in each way that Camel may print them."""
    for spelling in {text, unquote(text)}:
        found = [login.rpartition("//")[2] for login in _LOGIN.findall(spelling)]
        found += [login.partition(":")[2] for login in found]
        for name in _NAME.finditer(spelling):
            if re.search(SECRET_NAME, name[1]) and (
                option := _OPTION.match(spelling, name.start())
            ):
                found += [*option.groups("")[1:], (option[4] or "").partition(";")[0]]
        for password in set(found) - {"", "true", "false"}:
            yield from (password, unquote(password), unquote_plus(password))
