"""What a realm can hold. Keycloak answers "done" to much that it then leaves out."""

from functools import cached_property

from headrace.changes import BadRecord
from headrace.record import Fields
from headrace_keycloak.admin import Admin

_OPEN_POLICIES = ("ENABLED", "ADMIN_EDIT")


class Rules:
    """Each part is asked for when it is first needed. Make a new one to see changes."""

    def __init__(self, admin: Admin) -> None:
        self._admin = admin
        self._groups: dict[str, Fields | None] = {}

    @cached_property
    def roles(self) -> dict[str, Fields]:
        """The realm's, by name."""
        return {role["name"]: role for role in self._admin.realm_roles()}

    @cached_property
    def names_users_by_email(self) -> bool:
        return bool(self._admin.get("").get("registrationEmailAsUsername"))

    def can_write(self, attribute: str) -> bool:
        declared, takes_others = self._profile
        return declared.get(attribute, takes_others)

    def role(self, name: str) -> Fields:
        if name not in self.roles:
            raise BadRecord(f'field "realmRoles" has "{name}", which is no role of the realm')
        return self.roles[name]

    def group_id(self, path: str) -> str:
        path = "/" + path.removeprefix("/")
        if path not in self._groups:
            self._groups[path] = self._admin.find_group(path)
        if not (group := self._groups[path]):
            raise BadRecord(f'field "groups" has "{path}", which is no group of the realm')
        return str(group["id"])

    @cached_property
    def _profile(self) -> tuple[dict[str, bool], bool]:
        profile = self._admin.get("/users/profile")
        declared = {
            attribute["name"]: "admin" in (attribute.get("permissions") or {}).get("edit", ())
            for attribute in profile["attributes"]
        }
        return declared, profile.get("unmanagedAttributePolicy") in _OPEN_POLICIES
