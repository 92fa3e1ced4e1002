"""Makes one user what a record asks for. Doing that twice does no harm."""

from collections.abc import Container
from typing import NamedTuple

from headrace import Fatal
from headrace.changes import BadRecord
from headrace.record import Fields
from headrace_keycloak.admin import Admin, Forbidden, user_path
from headrace_keycloak.rules import Rules
from headrace_keycloak.wishes import BUILT_IN, Wish


class Found(NamedTuple):
    user: Fields | None
    under_old_name: Fields | None

    @property
    def is_new(self) -> bool:
        return not (self.user or self.under_old_name)


class Users:
    """Threads may share it."""

    def __init__(self, admin: Admin, default_roles: list[str], newcomers: Container[str]) -> None:
        self._admin, self._newcomers = admin, newcomers
        self._proven: set[str] = set()
        """The attributes and actions that Keycloak has been seen to keep."""
        rules = Rules(admin)
        if missing := [name for name in default_roles if name not in rules.roles]:
            raise Fatal(f'the realm "{admin.realm}" has no role "{missing[0]}"; see "roles"')
        self._default_roles = [rules.roles[name] for name in default_roles]
        self._lasting_roles = {*default_roles, f"default-roles-{admin.realm.lower()}"}

    def find(self, wish: Wish) -> Found:
        old = self._admin.find_user(wish.old_username) if wish.old_username else None
        return Found(self._admin.find_user(wish.username), old)

    def password_date(self, found: Found) -> int:
        """When the user's password was set, by Keycloak's clock. 0 if there is none."""
        user = found.user or found.under_old_name
        held = self._admin.get(f"{user_path(user['id'])}/credentials") if user else []
        return max((c.get("createdDate", 0) for c in held if c["type"] == "password"), default=0)

    def apply(self, wish: Wish, found: Found) -> None:
        """Raises BadRecord."""
        user = found.user or found.under_old_name
        if wish.deletes:
            if user:
                self._admin.change("DELETE", user_path(user["id"]))
            return
        if user:
            path = user_path(user["id"])
        else:
            new = {"enabled": True} | _profile(wish.username, wish.attributes) | wish.account
            path = user_path(self._admin.create_user(new))
        # They come first, so that a user has them whatever is refused after.
        if self._default_roles and any(name in self._newcomers for name in wish.names):
            self._give_default_roles(path)
        if user:
            self._update(path, user, wish)
        if wish.roles is not None:
            self._set_roles(path, wish.roles)
        if wish.group_ids is not None:
            self._set_groups(path, wish.group_ids)
        if found.user and found.under_old_name:  # a replay has brought the old name back
            self._admin.change("DELETE", user_path(found.under_old_name["id"]))
        self._prove(path, wish)

    def _update(self, path: str, user: Fields, wish: Wish) -> None:
        """Keycloak clears the attributes that an update lacks, so the old ones go along."""
        old = _attributes_of(user)
        kept = {name: values for name, values in old.items() if not wish.clears(name)}
        new = kept | wish.attributes
        account = {name: value for name, value in wish.account.items() if user.get(name) != value}
        if account or wish.username != user["username"] or _filled(new) != old:
            self._admin.change("PUT", path, _profile(wish.username, new) | account)

    def _give_default_roles(self, path: str) -> None:
        try:
            self._admin.change("POST", f"{path}/role-mappings/realm", self._default_roles)
        except (BadRecord, Forbidden) as refusal:
            raise Fatal(f'the roles in "roles" cannot be given: {refusal}') from None

    def _set_roles(self, path: str, wanted: list[Fields]) -> None:
        path += "/role-mappings/realm"
        held = {role["name"]: role for role in self._admin.get(path)}
        staying = self._lasting_roles | {role["name"] for role in wanted}
        changes = {
            "DELETE": [role for name, role in held.items() if name not in staying],
            "POST": [role for role in wanted if role["name"] not in held],
        }
        for method, roles in changes.items():
            if roles:
                self._change_rights("realmRoles", method, path, roles)

    def _set_groups(self, path: str, wanted: set[str]) -> None:
        held = {group["id"] for group in self._admin.get_all(f"{path}/groups")}
        for method, groups in (("DELETE", held - wanted), ("PUT", wanted - held)):
            for group in groups:
                self._change_rights("groups", method, f"{path}/groups/{group}", None)

    def _change_rights(self, field: str, method: str, path: str, body: object) -> None:
        try:
            self._admin.change(method, path, body)
        except Forbidden:
            raise BadRecord(f'field "{field}" changes rights that the login lacks itself') from None

    def _prove(self, path: str, wish: Wish) -> None:
        """Reads the user back, the first time that an attribute or an action is written."""
        if unproven := _parts(wish.attributes, wish.account) - self._proven:
            user = self._admin.get(path)
            if dropped := unproven - _parts(_attributes_of(user), user):
                raise BadRecord(f"Keycloak has written the user without {min(dropped)}")
            self._proven |= unproven


def _profile(username: str, attributes: dict[str, list[str]]) -> Fields:
    built_in = {name: "".join(attributes.get(name, ())) for name in BUILT_IN}
    others = {name: values for name, values in _filled(attributes).items() if name not in BUILT_IN}
    return {"username": username, **built_in, "attributes": others}


def _attributes_of(user: Fields) -> dict[str, list[str]]:
    built_in = {name: [user[name]] for name in BUILT_IN if user.get(name)}
    return _filled(user.get("attributes") or {}) | built_in


def _filled(attributes: dict[str, list[str]]) -> dict[str, list[str]]:
    return {name: values for name, values in attributes.items() if values}


def _parts(attributes: dict[str, list[str]], account: Fields) -> set[str]:
    actions = (
        f'"{name}" of the field "requiredActions"' for name in account.get("requiredActions", ())
    )
    return {*(f'the field "{name}"' for name in _filled(attributes)), *actions}
