"""The part of Keycloak's admin API that is about users."""

from typing import Any
from urllib.parse import quote

from headrace import Fatal, Retry
from headrace.changes import BadRecord
from headrace.http.client import Client
from headrace.http.response import Response
from headrace.http.tokens import TokenSource
from headrace.record import Fields
from headrace_keycloak.config import KeycloakConfig

_RECORDS_FAULT = (400, 413, 422)
_PAGE = 1000


class Conflict(BadRecord):
    """Another user has the name or the address."""


class Forbidden(Fatal):
    """The login lacks a right."""


class Admin:
    """Threads may share it. Its methods raise Retry for an outage."""

    def __init__(self, config: KeycloakConfig, tokens: TokenSource) -> None:
        self.realm = config.target_realm or config.realm
        self.url = f"{config.auth_server_url}/admin/realms/{quote(self.realm, safe='')}"
        self._client = Client(self.url, config, tokens=tokens, connections=config.concurrency)

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, **query: str) -> Any:
        response = self._client.request("GET", self.url + path, params=query)
        if response.status == 404 and path.startswith("/users/") and path != "/users/profile":
            raise Retry(f"a user went away while it was read: {response}")
        return self._checked(response).json()

    def get_all(self, path: str) -> list[Fields]:
        found: list[Fields] = []
        while True:
            found += (page := self.get(path, first=str(len(found)), max=str(_PAGE)))
            if len(page) < _PAGE:
                return found

    def find_user(self, username: str) -> Fields | None:
        found = self.get("/users", username=username, exact="true")
        return next((user for user in found if user["username"].lower() == username), None)

    def realm_roles(self) -> list[Fields]:
        """The right to manage users does not list roles, but shows those that a user could have."""
        for query in ({}, {"username": "service-account-"}):
            for user in self.get("/users", max="1", **query):
                path = f"{user_path(user['id'])}/role-mappings/realm"
                roles: list[Fields] = self.get(f"{path}/available") + self.get(f"{path}/composite")
                return roles
        try:
            return self.get_all("/roles")
        except Forbidden:
            advice = "give the login the role view-realm, or add a user"
            raise Fatal(f'the roles of the realm "{self.realm}" are hidden; {advice}') from None

    def find_group(self, path: str) -> Fields | None:
        if {"", ".", ".."} & set(path.split("/")[1:]):
            return None
        response = self._client.request("GET", f"{self.url}/group-by-path{quote(path)}")
        return None if response.status in (400, 404) else self._checked(response).json()

    def create_user(self, user: Fields) -> str:
        """Returns its id."""
        location = self.change("POST", "/users", user).headers.get("location", "")
        if "/users/" not in location:
            raise Fatal("the answer to a new user is not Keycloak's: it has no location")
        return location.rpartition("/")[2]

    def change(self, method: str, path: str, body: Any = None) -> Response:
        """Raises BadRecord if Keycloak finds fault with the change."""
        response = self._client.request(method, self.url + path, json=body)
        if response.status == 409:
            raise Conflict(f"another user has the username or the email: {_complaint(response)}")
        if response.status in _RECORDS_FAULT:
            raise BadRecord(f"Keycloak refuses the user: {_complaint(response)}")
        if response.status == 404 and method == "DELETE" and body is None:
            return response
        if response.status == 404:
            raise Retry(f"a user, role or group went away while it was written: {response}")
        return self._checked(response)

    def _checked(self, response: Response) -> Response:
        if response.status == 403:
            right = f'the role manage-users of the realm "{self.realm}"'
            raise Forbidden(f"{response}; the login needs {right}")
        return response.require_ok()


def user_path(user_id: str) -> str:
    return f"/users/{quote(user_id, safe='')}"


def _complaint(response: Response) -> str:
    """Names the fields, without the values that Keycloak repeats."""
    try:
        answer = response.json()
        return "; ".join(map(_wording, answer.get("errors") or [answer]))
    except Fatal, AttributeError, TypeError:
        return f"status {response.status}"


def _wording(error: Fields) -> str:
    text = str(error.get("errorMessage") or error.get("error_description") or error.get("error"))
    return f'field "{error["field"]}": {text}' if "field" in error else text
