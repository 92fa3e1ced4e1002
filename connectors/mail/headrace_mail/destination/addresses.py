"""Lists of addresses in settings. They are taken apart before any record is seen.

So a record can fill in a name or an address, but never add one.
"""

import re
from typing import NamedTuple

from headrace import Template
from headrace.config.kinds import parse_template

# Without % and !, by which servers still route a message on to another domain.
_ATOM = r"[A-Za-z0-9#$&'*+/=?^_`{|}~-]+"
_ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*")
_LONGEST_ADDRESS = 254
_ACTION = r"\{\{.*?\}\}"
_ENTRY = re.compile(rf'(?:{_ACTION}|"(?>{_ACTION}|[^"])*+"|[^,])++', re.DOTALL)
_NAMED = re.compile(rf"(.*)<((?>{_ACTION}|[^<>])*+)>", re.DOTALL)


class Party(NamedTuple):
    name: Template | None
    address: Template


def is_address(text: str) -> bool:
    """Whether it is one plain address, which means the same in a command and in a header."""
    return len(text) <= _LONGEST_ADDRESS and bool(_ADDRESS.fullmatch(text)) and "=?" not in text


def parse_parties(text: str) -> list[Party]:
    """Reads `address, Name <address>, "Last, First" <address>`. Raises ValueError."""
    parties = []
    for entry in filter(None, map(str.strip, _ENTRY.findall(text))):
        named = _NAMED.fullmatch(entry)
        name, address = map(str.strip, named.groups()) if named else ("", entry)
        if name.startswith('"') and name.endswith('"'):
            name = name[1:-1]
        party = Party(parse_template(name) if name else None, parse_template(address))
        if party.address.constant is not None and not is_address(party.address.constant):
            raise ValueError(f'has "{address}", which is not an address in ASCII')
        parties.append(party)
    return parties
