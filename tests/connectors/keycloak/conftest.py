import contextlib
from urllib.parse import urlsplit

import pytest

from headrace.testing import RunningDestination
from tests.services.keycloak import Keycloak
from tests.support.plugins import as_text, builtin
from tests.support.wiretap import Wiretap


class Realm:
    def __init__(self, keycloak, **more):
        self._keycloak = keycloak
        self.name = keycloak.new_realm(["user", "staff", "auditor"], more)
        self.login = keycloak.login(self.name)

    def admin(self, method, path, body=None, **query):
        return self._keycloak.admin(method, f"/{self.name}{path}", body, **query)

    def users(self):
        """By name."""
        return {user["username"]: user for user in self.admin("GET", "/users", max=10_000)}

    def roles(self, username):
        held = self.admin("GET", f"/users/{self._id(username)}/role-mappings/realm")
        return {role["name"] for role in held} - {f"default-roles-{self.name}"}

    def groups(self, username):
        return {group["path"] for group in self.admin("GET", f"/users/{self._id(username)}/groups")}

    def clear(self):
        for user in self.users().values():
            self.admin("DELETE", f"/users/{user['id']}")

    def _id(self, username):
        return self.admin("GET", "/users", username=username, exact=True)[0]["id"]


@pytest.fixture(scope="session")
def keycloak():
    with contextlib.ExitStack() as stack:
        yield Keycloak.existing() or stack.enter_context(Keycloak())


@pytest.fixture(scope="session")
def new_realm(keycloak):
    return lambda **more: Realm(keycloak, **more)


@pytest.fixture(scope="session")
def shared_realm(keycloak, new_realm):
    groups = [{"name": "sales", "subGroups": [{"name": "é u"}]}, {"name": "ops"}]
    realm = new_realm(editUsernameAllowed=True, groups=groups)
    keycloak.allow_attributes(realm.name, "team", "tags")
    return realm


@pytest.fixture
def realm(shared_realm):
    shared_realm.clear()
    return shared_realm


@pytest.fixture
def tap(keycloak):
    with Wiretap(urlsplit(keycloak.address).port) as tap:
        tap.address = f"http://127.0.0.1:{tap.port}"
        yield tap


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def destination(stack, tmp_path):
    def start(realm, /, **more):
        settings = as_text(realm.login | {"roles": "user", "stateDir": tmp_path} | more)
        return stack.enter_context(RunningDestination(builtin("keycloak"), settings)).start()

    return start
