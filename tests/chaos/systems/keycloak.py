from urllib.parse import urlsplit

from tests.chaos.checker import Change, Promise
from tests.chaos.systems.base import Target
from tests.services.keycloak import Keycloak
from tests.support.host import destination


class Users(Target):
    promise, has_deletes, batch = Promise.LATEST_STATE, True, 3

    def __init__(self, site):
        self.server = Keycloak()
        self.server.keeps_data = True
        site.enter_context(self.server)
        self._port = site.proxy(urlsplit(self.server.address).port)
        self._realm = self.server.new_realm()
        self.server.allow_attributes(self._realm, "value")

    def connector(self):
        login = self.server.login(self._realm) | {"authServerUrl": f"http://127.0.0.1:{self._port}"}
        # The workload's rows have no other name than their id.
        return destination("keycloak", **login, usernameField="id")

    def changes(self):
        users = self.server.admin("GET", f"/{self._realm}/users", max=10**6)
        return [
            Change(int(user["username"]), value)
            for user in users
            for value in user.get("attributes", {}).get("value", [""])
        ]


CAMPAIGNS = {"to-keycloak": Users}
