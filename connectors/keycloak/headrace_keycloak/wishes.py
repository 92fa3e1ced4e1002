"""What a record asks for, in Keycloak's terms. All is checked here, before anything is written."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from headrace import Operation, Record
from headrace.changes import BadRecord, is_full_image, resolve_keys
from headrace.record import Data, Fields
from headrace.values import convert
from headrace_keycloak.config import KeycloakConfig
from headrace_keycloak.rules import Rules

BUILT_IN = ("email", "firstName", "lastName")
"""Attributes of the profile that have a field of their own in the API."""

_FLAGS = ("enabled", "emailVerified")
_NOT_SUPPORTED = {
    "credentials": 'give the password as text, in "password"',
    "clientRoles": 'put them in a realm role or a group, for "realmRoles" or "groups"',
    "clientConsents": "users give them when they log in",
    "federatedIdentities": "users link them when they log in",
}
_LEAVE_OUT = "leave it out with the processor field.exclude"
_LONGEST_NAME = 255


@dataclass(slots=True)
class Wish:
    username: str
    deletes: bool = False
    old_username: str | None = None
    clears: Callable[[str], bool] = field(default=lambda name: False)
    """Whether an attribute that it lacks is to go."""
    attributes: dict[str, list[str]] = field(default_factory=dict)
    """With the built-in ones. No values clear one."""
    account: Fields = field(default_factory=dict)
    """Further fields of the user, as the API takes them."""
    roles: list[Fields] | None = None
    group_ids: set[str] | None = None
    position: bytes = b""

    @property
    def names(self) -> set[str]:
        return {self.username, self.old_username or self.username}

    @property
    def claims(self) -> set[str]:
        """The names and the address that it is about."""
        return self.names.union(map(str.lower, self.attributes.get("email", ())))

    @property
    def sets_address(self) -> bool:
        return bool(self.attributes.get("email"))

    @property
    def sets_password(self) -> bool:
        return "credentials" in self.account

    def without_address(self) -> Self:
        return replace(self, attributes={n: v for n, v in self.attributes.items() if n != "email"})

    def without_password(self) -> Self:
        return replace(self, account={n: v for n, v in self.account.items() if n != "credentials"})


def wish_of(record: Record, config: KeycloakConfig, rules: Rules) -> Wish:
    """Raises BadRecord."""
    name_field = config.username_field
    deletes = record.operation is Operation.DELETE
    if not deletes and not isinstance(record.after, dict):
        raise BadRecord("the payload is neither structured nor a JSON object")
    named = [_name_in(data, name_field) for data in (record.key, record.before, record.after)]
    if config.raw_key_is_username and isinstance(record.key, bytes):
        named[0] = _name_in({name_field: record.key}, name_field)
    key, old_key = resolve_keys(record.operation, named[0], named[1], named[2], [name_field])
    wish = Wish(key[name_field], deletes, old_key[name_field] if old_key else None)
    wish.position = record.position
    if not deletes:
        assert isinstance(record.after, dict)
        if is_full_image(record.metadata):
            wish.clears = rules.can_write
        for name, value in record.after.items():
            if name != name_field or name in BUILT_IN:
                _take(wish, name, value, rules)
        if rules.names_users_by_email:
            _require_email_as_name(wish)
    return wish


def _name_in(data: Data, name_field: str) -> Fields:
    """Keycloak keeps usernames in lower case."""
    if not isinstance(data, dict) or data.get(name_field) is None:
        return {}
    name = _converted(name_field, _text, data[name_field]).lower()
    if not _fits(name) or name != name.strip():
        raise BadRecord(f'field "{name_field}" is empty, too long, or has spaces around it')
    if name.startswith("service-account-"):
        raise BadRecord(f'field "{name_field}" names a service account, which is its client\'s')
    return {name_field: name}


def _take(wish: Wish, name: str, value: Any, rules: Rules) -> None:
    if name in _NOT_SUPPORTED:
        if value:
            raise BadRecord(f'field "{name}" is not supported; {_NOT_SUPPORTED[name]}')
    elif name in _FLAGS:
        wish.account[name] = value is not None and _converted(name, convert.to_bool, value)
    elif name == "requiredActions":
        wish.account[name] = _converted(name, _texts, value)
    elif name == "password":
        if value not in (None, ""):
            password = _converted(name, _text, value)
            wish.account["credentials"] = [{"type": "password", "value": password}]
    elif name == "realmRoles":
        wish.roles = list(map(rules.role, _converted(name, _texts, value)))
    elif name == "groups":
        wish.group_ids = set(map(rules.group_id, _converted(name, _texts, value)))
    elif name == "attributes":
        inner = {} if value is None else _converted(name, convert.to_dict, value)
        for attribute, values in inner.items():
            _take_attribute(wish, attribute, values, rules)
    else:
        _take_attribute(wish, name, value, rules)


def _take_attribute(wish: Wish, name: str, value: Any, rules: Rules) -> None:
    values = _converted(name, _texts, value)
    if name == "username":
        if list(map(str.lower, values)) != [wish.username]:
            raise BadRecord('field "username" differs from the one in "usernameField"')
        return
    if not _fits(name) or "\0" in name:
        raise BadRecord("a field has a name that no attribute can have")
    if wish.attributes.get(name, values) != values:
        raise BadRecord(f'field "{name}" is also in "attributes", with another value')
    if name in BUILT_IN and len(values) > 1:
        raise BadRecord(f'field "{name}" has several values')
    if rules.can_write(name):
        wish.attributes[name] = values
    elif values:
        advice = f"let admins edit it in the realm's user profile, or {_LEAVE_OUT}"
        raise BadRecord(f'Keycloak would drop the field "{name}"; {advice}')


def _fits(name: str) -> bool:
    """As Java counts. Keycloak answers a longer name with 500, which would pass for an outage."""
    return 0 < len(name.encode("utf-16-le")) // 2 <= _LONGEST_NAME


def _require_email_as_name(wish: Wish) -> None:
    """Keycloak would put the address in place of the name, and the user could not be found."""
    given = wish.attributes.setdefault("email", [wish.username])
    if list(map(str.lower, given)) != [wish.username]:
        advice = 'set "usernameField" to email'
        raise BadRecord(f'field "email" is the username in this realm, but differs; {advice}')


def _converted[T](name: str, converter: Callable[[Any], T], value: Any) -> T:
    try:
        return converter(value)
    except ValueError as error:
        raise BadRecord(f'field "{name}" {error}') from None


def _text(value: Any) -> str:
    if "\0" in (text := convert.to_str(value)):
        raise ValueError("holds a NUL, which Keycloak's database may not take")
    return text


def _texts(value: Any) -> list[str]:
    """To Keycloak, empty text is no value."""
    items = value if isinstance(value, list) else [value]
    return [text for item in items if item is not None and (text := _text(item))]
