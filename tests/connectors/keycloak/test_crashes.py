import json
import threading
from operator import methodcaller

import pytest

from headrace import Record
from headrace.testing import eventually
from tests.support import host

pytestmark = [pytest.mark.integration, pytest.mark.xdist_group("keycloak")]

ANN = [Record(b"", after={"username": "ann"})]


def once(tap, is_meant, fate):
    """Returns an event that is set when the request has come."""
    seen = threading.Event()

    def watch(data):
        if not seen.is_set() and is_meant(data.partition(b" HTTP/")[0]):
            seen.set()
            return fate
        return None

    tap.on_request = watch
    return seen


def gives_roles(line):
    return line.endswith(b"/role-mappings/realm")


def creates(line):
    return line.startswith(b"POST") and line.endswith(b"/users")


def test_a_kill_between_the_creation_and_the_roles(realm, destination, tap):
    held = once(tap, gives_roles, "hold")
    running = destination(realm, authServerUrl=tap.address)
    running.send(ANN)
    assert held.wait(60)
    running.kill()
    assert realm.roles("ann") == set()
    assert destination(realm).write(ANN) == [""]
    assert realm.roles("ann") == {"user"}


@pytest.mark.parametrize(
    ("is_meant", "fate", "retries"),
    [(creates, "no answer", 2), (creates, "no answer", 0), (gives_roles, "cut", 0)],
)
def test_a_broken_connection(realm, destination, tap, is_meant, fate, retries):
    broken = once(tap, is_meant, fate)
    assert destination(realm, authServerUrl=tap.address, requestRetries=retries).write(ANN) == [""]
    assert broken.is_set()
    assert realm.roles("ann") == {"user"}


def test_stored_newcomers(realm, destination, tmp_path):
    note = tmp_path / "newcomers.json"
    note.write_text(f'{{"version":1,"realm":"{realm.name}","usernames":["ann","bob"]}}')
    realm.admin("POST", "/users", {"username": "ann"})
    assert destination(realm).write(ANN) == [""]
    assert realm.roles("ann") == {"user"}
    assert json.loads(note.read_text())["usernames"] == ["bob"]


def test_a_pipeline_is_killed_in_a_creation_an_update_and_a_delete(realm, workspace, tap):
    def change(operation, number, **fields):
        key = {"username": f"user{number:02}"}
        after = None if operation == "delete" else key | fields
        payload = {"before": None, "after": after}
        return {
            "position": "MQ==",
            "operation": operation,
            "metadata": {},
            "key": key,
            "payload": payload,
        }

    changes = [change("create", n, firstName="First", team="a") for n in range(24)]
    changes += [change("update", n, team="b") for n in range(0, 24, 2)]
    changes += [change("delete", n) for n in range(0, 24, 3)]
    (workspace.folder / "in").write_text("".join(f"{json.dumps(c)}\n" for c in changes))
    settings = realm.login | {"authServerUrl": tap.address, "roles": "user, staff"}
    workspace.write(
        host.pipeline(
            host.source("builtin:file", path="in", format="jsonl"),
            host.destination("builtin:keycloak", **settings, **{"sdk.batch.size": 10}),
            processors=[host.processor("unwrap.opencdc")],
        )
    )
    for is_meant in (
        gives_roles,
        methodcaller("startswith", b"PUT"),
        methodcaller("startswith", b"DELETE"),
    ):
        held = once(tap, is_meant, "hold")
        running = workspace.start()
        assert held.wait(60), running.log
        plugins = running.plugins()
        running.end()
        eventually(lambda plugins=plugins: all(map(host.is_gone, plugins)))
    workspace.run("--until-idle=0.2")

    found = {
        name: (user["firstName"], user["attributes"]["team"], realm.roles(name))
        for name, user in realm.users().items()
    }
    left = [n for n in range(24) if n % 3]
    assert found == {f"user{n:02}": ("First", ["ba"[n % 2]], {"user", "staff"}) for n in left}
