"""A file of users to Keycloak, beside a bare loop."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import hosts
from benchmarks.race import Contender, Finish, race
from tests.services.keycloak import CLIENT, SECRET, Keycloak

USERS = 1200


def users(count: int) -> Iterator[dict[str, str]]:
    for number in range(count):
        name = f"user{number:06}"
        yield {"username": name, "email": f"{name}@example.test", "firstName": "A", "lastName": "B"}


class Realm(Finish):
    """A new one for each run. A user counts once it has its role."""

    poll_seconds = 0.1

    def __init__(self, keycloak: Keycloak) -> None:
        self._keycloak = keycloak

    def prepare(self, folder: Path, total: int) -> None:
        super().prepare(folder, total)
        self.name = self._keycloak.new_realm(["user"])
        self.role_id = self._get("/roles/user")["id"]

    def count(self) -> int:
        """Users are cheap to count, and the holders of a role are not."""
        count: int = self._get("/users/count")
        if count < self.total:
            return count
        return self.total - 1 + len(self._get("/roles/user/users", first=self.total - 1, max=1))

    def verify(self) -> None:
        found = self._get("/roles/user/users", max=self.total + 1, briefRepresentation=True)
        found.sort(key=lambda user: user["username"])
        for user, wanted in zip(found, users(self.total), strict=True):
            assert user == user | wanted | {"enabled": True}
        self._keycloak.admin("DELETE", f"/{self.name}")

    def _get(self, path: str, **query: object) -> Any:
        return self._keycloak.admin("GET", f"/{self.name}{path}", **query)


def install() -> None:
    Keycloak.install()


def run(scratch: Path) -> None:
    file = scratch / "users.jsonl"
    file.write_text("".join(f"{json.dumps(user)}\n" for user in users(USERS)))
    with Keycloak(for_speed=True) as keycloak:
        realm = Realm(keycloak)

        def ours(folder: Path) -> list[str]:
            target = "builtin:keycloak", keycloak.login(realm.name) | {"roles": "user"}
            return hosts.headrace(
                folder, ("builtin:file", {"path": file, "format": "jsonl"}), target
            )

        def bare(mode: str, folder: Path) -> list[str]:
            login = keycloak.address, realm.name, CLIENT, SECRET
            return hosts.program("jsonl_to_keycloak", file, *login, realm.role_id, mode)

        contenders: dict[str, Contender] = {
            "Headrace": ours,
            "Bare upserts": partial(bare, "upsert"),
            "Bare inserts": partial(bare, "insert"),
        }
        race("JSON Lines to Keycloak", USERS, realm, contenders, scratch, warm_up=True)
